/* Runs the code of docs/runtime-guide.md as a runtime would, and checks its queries, caches and
 * outputs. */
#include <string.h>

#include "guide.inc"
#include "guide_support.h"

static const Layer* current_layer;
static const int64_t* expected_page_deltas;
static Batch current_batch;
static Workspace current_workspace;
static float projections[MAX_LENGTH][QKV_WIDTH];
static float outputs[MAX_LENGTH][HEAD_COUNT][HEAD_DIM];

static LayerState GetLayerState(const Layer* layer) {
  return (LayerState){layer->config->rotates, layer->keys.hadamard, layer->keys.type,
                      layer->keys.data,       layer->values.data,   expected_page_deltas};
}

void project_qkv(const Layer* layer, float* qkv, const Batch* batch, int thread_index,
                 int thread_count) {
  (void)layer;
  (void)thread_count;
  FillProjection(qkv, batch->slots, batch->token_count, thread_index);
}

void wait_at_barrier(void) { WaitForAllThreads(); }

static void RunThread(int thread_index) {
  simdrope_error error;
  RequireOk(run_attention(current_layer, (float*)projections, (float*)outputs, &current_batch,
                          &current_workspace, thread_index, THREAD_COUNT, &error),
            &error);
}

/* Runs and then empties the batch. Its scores must be multiplied by `expected_scale`. */
static void RunBatch(const Layer* layer, double expected_scale) {
  Batch* batch = &current_batch;
  simdrope_error error;
  RequireOk(schedule_attention(layer, batch, THREAD_COUNT, &current_workspace, &error), &error);
  current_layer = layer;
  RunOnThreads(RunThread);
  const LayerState state = GetLayerState(layer);
  LayerState query_state = state;
  query_state.hadamard = 0;
  for (int64_t sequence = 0, token = 0; sequence < batch->sequence_count; ++sequence) {
    for (int64_t remaining_count = batch->query_counts[sequence] - 1; remaining_count >= 0;
         --remaining_count, ++token) {
      for (int64_t head = 0; head < HEAD_COUNT; ++head) {
        const float* query = projections[token] + head * HEAD_DIM;
        if (layer->q_norm_weights)
          ExpectQuery(&query_state, batch->slots[token], batch->positions[token], head, query);
        ExpectAttention(&state, batch->page_tables[sequence],
                        batch->key_counts[sequence] - remaining_count, head, query, expected_scale,
                        outputs[token][head]);
      }
    }
  }
  batch->sequence_count = batch->token_count = batch->segment_count = 0;
}

static void TestPrefillDecodeAndShift(Layer* layer, simdrope_type cache_type, int hadamard) {
  const double scale = 1 / sqrt(HEAD_DIM);
  layer->q_norm_weights = layer->k_norm_weights = GetNormWeights();
  layer->norm_epsilon = NORM_EPSILON;
  Expect(allocate_caches(layer, cache_type, PAGE_COUNT, hadamard));
  const LayerState state = GetLayerState(layer);

  add_tokens(&current_batch, kPageTables[0], 0, 19);
  RunBatch(layer, scale);
  add_tokens(&current_batch, kPageTables[0], 19, 11);
  add_tokens(&current_batch, kPageTables[1], 0, 5);
  RunBatch(layer, scale);
  int64_t lengths[] = {30, 5};
  while (lengths[0] < MAX_LENGTH) {
    for (int i = 0; i < 2; ++i) add_tokens(&current_batch, kPageTables[i], lengths[i]++, 1);
    RunBatch(layer, scale);
  }
  ExpectCached(&state, kPageTables[0], MAX_LENGTH);

  ExpectCached(&state, kPageTables[1], lengths[1]);

  /* Fills four pages, and then twice drops the second and refills the last. */
  int64_t page_table[] = {kPageTables[0][0], kPageTables[0][1], kPageTables[0][2],
                          kPageTables[1][0]};
  int64_t page_deltas[4] = {0};
  add_tokens(&current_batch, page_table, MAX_LENGTH, 4 * PAGE_SIZE - MAX_LENGTH);
  RunBatch(layer, scale);
  static const int64_t kExpectedDeltas[2][4] = {{0, -16, -16, 0}, {0, -32, -16, 0}};
  for (int i = 0; i < 2; ++i) {
    const int64_t free_page = page_table[1];
    drop_pages(page_table, page_deltas, 4, 1);
    Expect(page_table[3] == free_page);
    add_tokens(&current_batch, page_table, 3 * (int64_t)PAGE_SIZE, PAGE_SIZE);
    Expect(add_segments(&current_batch, page_deltas));
    Expect(current_batch.segment_count == i + 1);
    expected_page_deltas = kExpectedDeltas[i];
    RunBatch(layer, scale);
  }
  expected_page_deltas = NULL;
}

/* `expected_factor` multiplies 1/sqrt(head_dim) for a token at `position` in the last layer. */
static void TestScoreScale(const char* json, int64_t position, double expected_factor) {
  Layer layers[LAYER_COUNT] = {0};
  Layer* last_layer = &layers[LAYER_COUNT - 1];
  simdrope_error error;
  RequireOk(init_layers(json, strlen(json), position + 1, layers, LAYER_COUNT, &error), &error);
  Expect(allocate_caches(last_layer, SIMDROPE_F16, PAGE_COUNT, 0));
  add_tokens(&current_batch, kPageTables[0], 0, 8);
  for (int i = 0; i < 8; ++i) current_batch.positions[i] = position;
  RunBatch(last_layer, expected_factor / sqrt(HEAD_DIM));
  for (int i = 0; i < LAYER_COUNT; ++i) destroy_layer(&layers[i]);
}

#define SHAPE_KEYS \
  "\"num_hidden_layers\": 4, \"num_attention_heads\": 4, \"num_key_value_heads\": 2"

int main(void) {
  Layer layers[LAYER_COUNT] = {0};
  simdrope_error error;
  RequireOk(init_layers(kConfigJson, strlen(kConfigJson), MAX_LENGTH, layers, LAYER_COUNT, &error),
            &error);
  Expect(layers[0].plan && !layers[3].plan);
  for (int i = 0; i < LAYER_COUNT; ++i) {
    TestPrefillDecodeAndShift(&layers[i], i % 2 == 0 ? SIMDROPE_F16 : SIMDROPE_Q8_0,
                              i % 2 * HEAD_DIM);
    destroy_layer(&layers[i]);
  }
  Expect(!add_tokens(&current_batch, kPageTables[0], 0, MAX_BATCH_TOKENS + 1));

  TestScoreScale(
      "{\"model_type\": \"deepseek_v3\", " SHAPE_KEYS
      ", \"qk_nope_head_dim\": 16, \"qk_rope_head_dim\": 16, \"rope_scaling\": {\"type\": "
      "\"yarn\", \"factor\": 40, \"original_max_position_embeddings\": 4096, \"mscale\": 1, "
      "\"mscale_all_dim\": 1}}",
      5, 1.873854);
  const char* llama4_json = "{\"model_type\": \"llama4_text\", " SHAPE_KEYS ", \"head_dim\": 32}";
  TestScoreScale(llama4_json, 8190, 1);
  TestScoreScale(llama4_json, 16383, 1 + 0.1 * log(3));
  free(current_workspace.data);
  return ReportFailures();
}
