/* Attention over the caches that simdrope_apply writes:
 *
 *     output = softmax(softcap(scale * Q K^T) + mask, with an optional sink for each head) V
 *
 * One thread prepares a batch in a workspace. Every thread then runs it, once for each layer. Query
 * head h reads KV head h / (query.head_count / keys.head_count). docs/attention.md has the
 * contract.
 *
 * As in simdrope.h, a call never allocates, locks, prints or throws; a bad argument gives a status
 * and a message, and nothing is written; and strides count elements and may be negative. */
#ifndef SIMDROPE_ATTENTION_H_
#define SIMDROPE_ATTENTION_H_

#include "simdrope/simdrope.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SIMDROPE_MAX_ATTENTION_HEAD_DIM 2048
#define SIMDROPE_MAX_ATTENTION_HEADS 4096
#define SIMDROPE_MAX_ATTENTION_SEQUENCES (1 << 20)
#define SIMDROPE_MAX_ATTENTION_TOKENS (1 << 30) /* queries or keys of one sequence */
#define SIMDROPE_MAX_ATTENTION_PARTS 1024

/* ---- A batch: what all layers share ---- */

/* Entry i of sequence s, values[s * sequence_stride + i], is the page that holds its keys from
 * i * page_size on. Entries past a sequence's last key are not read. */
typedef struct simdrope_page_table {
  size_t size;
  const void* values;
  simdrope_type type; /* I32 or I64 */
  int64_t sequence_count, entry_count;
  int64_t sequence_stride;
} simdrope_page_table;

/* data[sequence][head][token][key], where `token` counts one sequence's queries from 0. A
 * sequence_count, head_count or token_count of 1 is broadcast. Keys are adjacent. */
typedef struct simdrope_mask {
  size_t size;
  const void* data;
  /* BOOL: a key is visible unless its byte is 0. F32, F16 or BF16: the value is added to the score,
   * and -infinity hides the key. */
  simdrope_type type;
  int64_t sequence_count, head_count, token_count, key_count;
  int64_t sequence_stride, head_stride, token_stride;
} simdrope_mask;

/* Keys [first_key, first_key + key_count) of a sequence score as if simdrope_shift had moved them.
 * The cache is not written. Masks, windows and ALiBi still go by key index. */
typedef struct simdrope_segment {
  size_t size;
  int64_t sequence;
  int64_t first_key, key_count;
  int64_t position_deltas[SIMDROPE_MAX_AXES]; /* for each axis of the plan; within int32 */
} simdrope_segment;

/* A sequence's queries are its last tokens: query t has the key index key_count - query_count + t.
 * A key is visible to it if `causal`, `window` and `mask` all allow that. */
typedef struct simdrope_batch {
  size_t size;
  int64_t sequence_count;
  /* Each array has an entry for each sequence, of count_type (I32 or I64). Where one is null, every
   * sequence has query_count or key_count. */
  const void *query_counts, *key_counts;
  simdrope_type count_type;
  int64_t query_count, key_count;
  /* Where each sequence's keys and values are: in the pages of a table, or in one slot each. With
   * neither, sequence s has page s. */
  const simdrope_page_table* page_table;
  const simdrope_slots* key_slots;
  int causal;     /* if not 0, a query sees no key after its own */
  int64_t window; /* if not 0, a query sees only keys whose index differs from its own by less */
  const simdrope_mask* mask; /* may be null */
  const char* isa;           /* as simdrope_options.isa */
  /* Ordered by sequence and then by first_key, with no overlap. Other keys stay where they are. */
  const simdrope_segment* segments;
  int64_t segment_count;
} simdrope_batch;

/* ---- A layer ---- */

/* Queries or outputs, in F32, F16 or BF16: data[sequence][token][head][head_dim], where a head's
 * elements are adjacent. With a sequence_count of 1, the batch's queries follow each other, and
 * token_count is their total. Otherwise each sequence's queries start its own row. With
 * query_counts, a row may end in padding, which is neither read nor written. */
typedef struct simdrope_head_array {
  size_t size;
  void* data;
  simdrope_type type;
  int64_t sequence_count, token_count, head_count, head_dim;
  int64_t sequence_stride, token_stride, head_stride;
} simdrope_head_array;

/* `query` is rotated, and has no Hadamard transform: attention gives it the key cache's, and undoes
 * the value cache's on the output. `output` has the query's shape with the values' head_dim. It may
 * be the query itself, and otherwise shares no byte with any other array. `values` may be a view of
 * `keys`, as in MLA. */
typedef struct simdrope_attention {
  size_t size;
  simdrope_head_array query;
  simdrope_cache_descriptor keys, values;
  simdrope_head_array output;
  float scale;   /* usually 1 / sqrt(head_dim) */
  float softcap; /* if not 0, a score s becomes softcap * tanh(s / softcap) */
  /* Each of these may be null. */
  const float* token_scales; /* [sequence][token] of `query`: multiplies `scale`, as in Llama 4 */
  const float* sinks;        /* [head]: the logit of a further key whose value is 0 */
  const float* alibi_slopes; /* [head]: slope * |query's index - key's index| is subtracted */
  const float* mask_scales;  /* [head]: multiplies the mask's values, as in ggml's ALiBi */
  float* log_sum_exp;        /* [sequence][token][head] of `query`, written; includes the sink */
  /* The plan and the rotary_offset with which the keys were rotated. Only segments need them. */
  const simdrope_plan* plan;
  int64_t rotary_offset;
} simdrope_attention;

/* ---- Calls ---- */

/* Sets *byte_count to the size of the workspace that simdrope_attention_prepare needs. It does not
 * grow with queries times keys. */
SIMDROPE_API simdrope_status simdrope_attention_get_workspace_size(const simdrope_batch* batch,
                                                                   const simdrope_attention* layer,
                                                                   int part_count,
                                                                   size_t* byte_count,
                                                                   simdrope_error* error);

/* Checks the batch, and writes its schedule for `part_count` threads into `workspace`, which needs
 * no alignment and must not move. It copies the counts, the page table, the slots and the segments.
 * The mask's data must stay valid until the last run. It reads only the sizes of `layer`, whose
 * data pointers may be null. */
SIMDROPE_API simdrope_status simdrope_attention_prepare(const simdrope_batch* batch,
                                                        const simdrope_attention* layer,
                                                        int part_count, void* workspace,
                                                        size_t byte_count, simdrope_error* error);

/* Computes one layer of the prepared batch. Call it once for each `part`, from 0 to part_count - 1,
 * on any threads and in any order. All get the same status, and none waits for another. The output
 * is complete, and the workspace ready for the next layer, when all have returned. */
SIMDROPE_API simdrope_status simdrope_attention_run(void* workspace,
                                                    const simdrope_attention* layer, int part,
                                                    simdrope_error* error);

/* ---- Constructors. As in constructors.h, they are inline and also exported. ---- */

#ifndef SIMDROPE_ATTENTION_CONSTRUCTOR
#define SIMDROPE_ATTENTION_CONSTRUCTOR SIMDROPE_CONSTRUCTOR
#endif

/* Every sequence has `query_count` queries and `key_count` keys. */
SIMDROPE_ATTENTION_CONSTRUCTOR simdrope_batch simdrope_make_batch(int64_t sequence_count,
                                                                  int64_t query_count,
                                                                  int64_t key_count, int causal) {
  const simdrope_batch batch = {sizeof batch,
                                sequence_count,
                                NULL,
                                NULL,
                                (simdrope_type)0,
                                query_count,
                                key_count,
                                NULL,
                                NULL,
                                causal,
                                0,
                                NULL,
                                NULL,
                                NULL,
                                0};
  return batch;
}

/* query_counts[sequence_count] and key_counts[sequence_count]. */
SIMDROPE_ATTENTION_CONSTRUCTOR simdrope_batch simdrope_make_ragged_batch(int64_t sequence_count,
                                                                         const void* query_counts,
                                                                         const void* key_counts,
                                                                         simdrope_type count_type,
                                                                         int causal) {
  simdrope_batch batch =
      simdrope_make_batch(sequence_count, SIMDROPE_UNSTATED, SIMDROPE_UNSTATED, causal);
  batch.query_counts = query_counts;
  batch.key_counts = key_counts;
  batch.count_type = count_type;
  return batch;
}

/* Moves every axis by `position_delta`. */
SIMDROPE_ATTENTION_CONSTRUCTOR simdrope_segment simdrope_make_segment(int64_t sequence,
                                                                      int64_t first_key,
                                                                      int64_t key_count,
                                                                      int64_t position_delta) {
  const simdrope_segment segment = {
      sizeof segment,
      sequence,
      first_key,
      key_count,
      {position_delta, position_delta, position_delta, position_delta}};
  return segment;
}

/* values[sequence_count][entry_count]. */
SIMDROPE_ATTENTION_CONSTRUCTOR simdrope_page_table simdrope_make_page_table(const void* values,
                                                                            simdrope_type type,
                                                                            int64_t sequence_count,
                                                                            int64_t entry_count) {
  const simdrope_page_table table = {sizeof table,   values,      type,
                                     sequence_count, entry_count, entry_count};
  return table;
}

/* data[sequence_count][token_count][head_count][head_dim]. */
SIMDROPE_ATTENTION_CONSTRUCTOR simdrope_head_array
simdrope_describe_heads(void* data, simdrope_type type, int64_t sequence_count, int64_t token_count,
                        int64_t head_count, int64_t head_dim) {
  /* Unsigned, so that an overflow is not undefined behaviour. A call rejects such sizes. */
  const uint64_t token_stride = (uint64_t)head_count * (uint64_t)head_dim;
  const simdrope_head_array array = {
      sizeof array,          data,       type,     sequence_count,
      token_count,           head_count, head_dim, (int64_t)((uint64_t)token_count * token_stride),
      (int64_t)token_stride, head_dim};
  return array;
}

/* data[sequence_count][head_count][token_count][key_count]. */
SIMDROPE_ATTENTION_CONSTRUCTOR simdrope_mask
simdrope_describe_mask(const void* data, simdrope_type type, int64_t sequence_count,
                       int64_t head_count, int64_t token_count, int64_t key_count) {
  const uint64_t head_stride = (uint64_t)token_count * (uint64_t)key_count;
  const simdrope_mask mask = {
      sizeof mask,          data,        type,      sequence_count,
      head_count,           token_count, key_count, (int64_t)((uint64_t)head_count * head_stride),
      (int64_t)head_stride, key_count};
  return mask;
}

SIMDROPE_ATTENTION_CONSTRUCTOR simdrope_attention
simdrope_make_attention(simdrope_head_array query, simdrope_cache_descriptor keys,
                        simdrope_cache_descriptor values, simdrope_head_array output, float scale) {
  const simdrope_attention layer = {sizeof layer, query, keys, values, output, scale, 0.0F,
                                    NULL,         NULL,  NULL, NULL,   NULL,   NULL,  0};
  return layer;
}

#ifdef __cplusplus
}
#endif

#endif /* SIMDROPE_ATTENTION_H_ */
