#include "guide_support.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

const char kConfigJson[] =
    "{\"model_type\": \"smollm3\", \"num_hidden_layers\": 4, \"hidden_size\": 128, "
    "\"num_attention_heads\": 4, \"num_key_value_heads\": 2, \"rope_theta\": 100}";
const int64_t kPageTables[2][3] = {{4, 0, 3}, {1, 5, 2}};

static atomic_int check_count = 0;
static atomic_int failure_count = 0;

static float ComputeNormWeight(int64_t index) { return 0.5F + (float)index / HEAD_DIM; }

const float* GetNormWeights(void) {
  static float weights[HEAD_DIM];
  for (int i = 0; i < HEAD_DIM; ++i) weights[i] = ComputeNormWeight(i);
  return weights;
}

static double ComputeProjection(int64_t slot, int64_t element) {
  return sin((double)(slot * 1000 + element));
}

void FillProjection(float* qkv, const int64_t* slots, int64_t token_count, int thread_index) {
  for (int64_t i = thread_index; i < token_count * QKV_WIDTH; i += THREAD_COUNT)
    qkv[i] = (float)ComputeProjection(slots[i / QKV_WIDTH], i % QKV_WIDTH);
}

static double ComputeAngle(const LayerState* layer, int64_t position, int64_t pair) {
  return layer->rotates * (double)position * pow(100, -2.0 * (double)pair / HEAD_DIM);
}

/* One element of a token's Q or K, normalised and rotated in double precision. */
static double ComputeRotated(const LayerState* layer, int64_t slot, int64_t position,
                             int64_t element) {
  const int64_t i = element % HEAD_DIM, head = element - i, partner = (i + HEAD_DIM / 2) % HEAD_DIM;
  double squares = 0;
  for (int64_t j = 0; j < HEAD_DIM; ++j) squares += pow(ComputeProjection(slot, head + j), 2);
  const double angle = ComputeAngle(layer, position, i % (HEAD_DIM / 2));
  return (ComputeProjection(slot, element) * ComputeNormWeight(i) * cos(angle) +
          ComputeProjection(slot, head + partner) * ComputeNormWeight(partner) *
              sin(i < partner ? -angle : angle)) /
         sqrt(squares / HEAD_DIM + NORM_EPSILON);
}

static int GetHadamardSign(int64_t row, int64_t column) {
  int sign = 1;
  for (int64_t bits = row & column; bits != 0; bits &= bits - 1) sign = -sign;
  return sign;
}

static double ComputeExpected(const LayerState* layer, int64_t slot, int64_t position,
                              int64_t element) {
  if (!layer->hadamard) return ComputeRotated(layer, slot, position, element);
  double sum = 0;
  for (int64_t i = element % HEAD_DIM, j = 0; j < HEAD_DIM; ++j)
    sum += GetHadamardSign(i, j) * ComputeRotated(layer, slot, position, element - i + j);
  return sum / sqrt(HEAD_DIM);
}

static double DecodeF16(uint16_t bits) {
  const int exponent = bits / 1024 % 32;
  return (bits >= 0x8000 ? -1 : 1) *
         ldexp(bits % 1024 + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25);
}

static double ReadCache(simdrope_type type, const void* cache, int64_t index) {
  if (type == SIMDROPE_F16) return DecodeF16(((const uint16_t*)cache)[index]);
  const int64_t block = index / 32;
  return DecodeF16(((const uint16_t*)cache)[block * 17]) *
         ((const int8_t*)cache)[block * 34 + 2 + index % 32];
}

void Expect(int condition) {
  ++check_count;
  failure_count += !condition;
}

void ExpectQuery(const LayerState* layer, int64_t slot, int64_t position, int64_t head,
                 const float* query) {
  for (int64_t i = 0; i < HEAD_DIM; ++i)
    Expect(fabs(query[i] - ComputeExpected(layer, slot, position, head * HEAD_DIM + i)) < 1e-5);
}

void ExpectCached(const LayerState* layer, const int64_t* page_table, int64_t length) {
  const double rounding = layer->cache_type == SIMDROPE_F16 ? 1 : 16;
  for (int64_t position = 0; position < length; ++position) {
    const int64_t slot = page_table[position / 16] * 16 + position % 16;
    for (int64_t i = 0; i < KV_WIDTH; ++i) {
      const double key = ReadCache(layer->cache_type, layer->keys, slot * KV_WIDTH + i);
      const double value = ReadCache(layer->cache_type, layer->values, slot * KV_WIDTH + i);
      Expect(fabs(key - ComputeExpected(layer, slot, position, HEAD_COUNT * HEAD_DIM + i)) <
             4e-3 * rounding);
      Expect(fabs(value - ComputeProjection(slot, QKV_WIDTH - KV_WIDTH + i)) < 5e-4 * rounding);
    }
  }
}

/* The dot product of a query with a stored key that has moved by `delta`. */
static double ComputeScore(const LayerState* layer, const float* query, int64_t first,
                           int64_t delta) {
  double key[HEAD_DIM];
  for (int i = 0; i < HEAD_DIM; ++i) {
    key[i] = layer->hadamard ? 0 : ReadCache(layer->cache_type, layer->keys, first + i);
    for (int j = 0; j < layer->hadamard; ++j)
      key[i] += GetHadamardSign(i, j) * ReadCache(layer->cache_type, layer->keys, first + j) /
                sqrt(HEAD_DIM);
  }
  double score = 0;
  for (int i = 0, j = HEAD_DIM / 2; j < HEAD_DIM; ++i, ++j) {
    const double angle = ComputeAngle(layer, delta, i);
    score += query[i] * (key[i] * cos(angle) - key[j] * sin(angle)) +
             query[j] * (key[i] * sin(angle) + key[j] * cos(angle));
  }
  return score;
}

void ExpectAttention(const LayerState* layer, const int64_t* page_table, int64_t key_count,
                     int64_t head, const float* query, double scale, const float* output) {
  double expected[HEAD_DIM] = {0};
  double sum = 0;
  for (int64_t key = 0; key < key_count; ++key) {
    const int64_t first = (page_table[key / 16] * 16 + key % 16) * KV_WIDTH +
                          head / (HEAD_COUNT / KV_HEAD_COUNT) * HEAD_DIM;
    const int64_t delta = layer->page_deltas ? layer->page_deltas[key / 16] : 0;
    const double weight = exp(scale * ComputeScore(layer, query, first, delta));
    sum += weight;
    for (int i = 0; i < HEAD_DIM; ++i)
      expected[i] += weight * ReadCache(layer->cache_type, layer->values, first + i);
  }
  for (int i = 0; i < HEAD_DIM; ++i) Expect(fabs(output[i] - expected[i] / sum) < 1e-3);
}

int ReportFailures(void) {
  printf("%d of %d values are wrong\n", failure_count, check_count);
  return failure_count != 0;
}

typedef struct {
  void (*run)(int thread_index);
  int thread_index;
  pthread_t handle;
} Worker;

static void* RunWorker(void* argument) {
  const Worker* worker = argument;
  worker->run(worker->thread_index);
  return NULL;
}

void RunOnThreads(void (*run)(int thread_index)) {
  Worker workers[THREAD_COUNT];
  for (int i = 0; i < THREAD_COUNT; ++i) {
    workers[i] = (Worker){.run = run, .thread_index = i};
    if (pthread_create(&workers[i].handle, NULL, RunWorker, &workers[i]) != 0) exit(1);
  }
  for (int i = 0; i < THREAD_COUNT; ++i) pthread_join(workers[i].handle, NULL);
}

/* macOS has no pthread_barrier_t. */
void WaitForAllThreads(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t has_arrived = PTHREAD_COND_INITIALIZER;
  static int arrival_count = 0;
  pthread_mutex_lock(&mutex);
  const int release_count = (arrival_count++ / THREAD_COUNT + 1) * THREAD_COUNT;
  pthread_cond_broadcast(&has_arrived);
  /* NOLINTNEXTLINE(bugprone-infinite-loop): other threads arrive meanwhile */
  while (arrival_count < release_count) pthread_cond_wait(&has_arrived, &mutex);
  pthread_mutex_unlock(&mutex);
}
