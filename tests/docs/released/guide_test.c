/* Runs the code of the released guide as a runtime would, and checks its queries and caches. */
#include <string.h>

#include "guide.inc"
#include "guide_support.h"

static const Layer* current_layer;
static Batch current_batch;

static LayerState GetLayerState(const Layer* layer) {
  return (LayerState){layer->rotates, layer->hadamard, layer->cache_type,
                      layer->keys,    layer->values,   NULL};
}

void project_qkv(const Layer* layer, float* qkv, const Batch* batch, int thread, int threads) {
  (void)layer;
  (void)threads;
  FillProjection(qkv, batch->slots, batch->positions.batch * batch->positions.tokens, thread);
}

void attend(const Layer* layer, const float* qkv, const Batch* batch, int thread, int threads) {
  const LayerState state = GetLayerState(layer);
  const simdrope_positions* positions = &batch->positions;
  for (int64_t token = 0; token < positions->batch * positions->tokens; ++token) {
    const int64_t position =
        positions->values ? ((const int64_t*)positions->values)[token] : positions->start + token;
    for (int64_t head = thread; head < HEAD_COUNT; head += threads)
      ExpectQuery(&state, batch->slots[token], position, head,
                  qkv + token * QKV_WIDTH + head * HEAD_DIM);
  }
}

void barrier(void) { WaitForAllThreads(); }

static void RunThread(int thread_index) {
  static float qkv[MAX_LENGTH * QKV_WIDTH];
  simdrope_error error;
  RequireOk(run_attention(current_layer, qkv, &current_batch, thread_index, THREAD_COUNT, &error),
            &error);
}

static void RunBatch(const Layer* layer, Batch batch) {
  current_layer = layer;
  current_batch = batch;
  RunOnThreads(RunThread);
}

int main(void) {
  static uint16_t caches[LAYER_COUNT][2][PAGE_COUNT * PAGE_SIZE * KV_WIDTH];
  Layer layers[LAYER_COUNT];
  simdrope_error error;
  RequireOk(init_layers(kConfigJson, strlen(kConfigJson), MAX_LENGTH, layers, LAYER_COUNT, &error),
            &error);
  Expect(layers[0].rotates && !layers[3].rotates);

  for (int i = 0; i < LAYER_COUNT; ++i) {
    Layer* layer = &layers[i];
    layer->q_norm_weights = layer->k_norm_weights = GetNormWeights();
    layer->norm_epsilon = NORM_EPSILON;
    layer->norm_add_one = 0;
    layer->cache_type = i % 2 == 0 ? SIMDROPE_F16 : SIMDROPE_Q8_0;
    layer->hadamard = i % 2 * HEAD_DIM;
    layer->keys = caches[i][0];
    layer->values = caches[i][1];
    layer->pages = PAGE_COUNT;
    const LayerState state = GetLayerState(layer);

    static int64_t slots[MAX_LENGTH];
    static int64_t lengths[2];
    const int64_t* tables[] = {kPageTables[0], kPageTables[1]};
    RunBatch(layer, prefill_chunk(tables[0], 0, 19, slots));
    RunBatch(layer, prefill_chunk(tables[0], 19, 11, slots));
    RunBatch(layer, prefill_chunk(tables[1], 0, 5, slots));
    for (lengths[0] = 30, lengths[1] = 5; lengths[0] < MAX_LENGTH; ++lengths[0], ++lengths[1])
      RunBatch(layer, decode_step(tables, lengths, 2, slots));
    ExpectCached(&state, tables[0], MAX_LENGTH);

    RequireOk(shift_keys(layer, tables[0] + 1, PAGE_SIZE, MAX_LENGTH - PAGE_SIZE, slots, &error),
              &error);
    ExpectCached(&state, tables[0] + 1, MAX_LENGTH - PAGE_SIZE);
    ExpectCached(&state, tables[1], lengths[1]);
    simdrope_plan_destroy(layer->plan);
  }
  return ReportFailures();
}
