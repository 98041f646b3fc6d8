/* The inputs, oracle and threads that the tests of the current and the released guide share. */
#ifndef SIMDROPE_TESTS_DOCS_GUIDE_SUPPORT_H_
#define SIMDROPE_TESTS_DOCS_GUIDE_SUPPORT_H_

#include <simdrope/simdrope.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAYER_COUNT = 4, HEAD_COUNT = 4, KV_HEAD_COUNT = 2, HEAD_DIM = 32 };
enum { PAGE_COUNT = 6, THREAD_COUNT = 3, MAX_LENGTH = 40 };
enum { KV_WIDTH = KV_HEAD_COUNT * HEAD_DIM, QKV_WIDTH = HEAD_COUNT * HEAD_DIM + 2 * KV_WIDTH };
#define NORM_EPSILON 1e-2

/* A model of that shape, whose last layer has no RoPE. */
extern const char kConfigJson[];
/* The page tables of two sequences, with pages of 16 tokens. */
extern const int64_t kPageTables[2][3];

/* The properties of a layer that the oracle reads. */
typedef struct {
  int rotates;
  int hadamard;
  simdrope_type cache_type; /* F16 or Q8_0 */
  const void *keys, *values;
  const int64_t* page_deltas; /* for ExpectAttention; null if no page has moved */
} LayerState;

const float* GetNormWeights(void);
/* Fills one thread's part of qkv[token_count][QKV_WIDTH], with values that depend on each slot. */
void FillProjection(float* qkv, const int64_t* slots, int64_t token_count, int thread_index);

/* Each of these counts a failure for a wrong value. They may run on several threads. */
void Expect(int condition);
void ExpectQuery(const LayerState* layer, int64_t slot, int64_t position, int64_t head,
                 const float* query);
void ExpectCached(const LayerState* layer, const int64_t* page_table, int64_t length);
/* `output` is one head's attention over a sequence's first `key_count` keys, with `query` from qkv.
 */
void ExpectAttention(const LayerState* layer, const int64_t* page_table, int64_t key_count,
                     int64_t head, const float* query, double scale, const float* output);
/* Prints the number of failures, and returns the exit status. */
int ReportFailures(void);

static inline void RequireOk(simdrope_status status, const simdrope_error* error) {
  if (status == SIMDROPE_OK) return;
  puts(error->message);
  exit(1);
}

/* Calls run(thread_index) on THREAD_COUNT threads, and joins them. */
void RunOnThreads(void (*run)(int thread_index));
void WaitForAllThreads(void);

#endif /* SIMDROPE_TESTS_DOCS_GUIDE_SUPPORT_H_ */
