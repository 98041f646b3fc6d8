/* Constructors for the structs of simdrope.h, which includes this file.
 *
 * They never fail. They record the sizes that they are given, and a call is rejected if those
 * disagree. */
#ifndef SIMDROPE_CONSTRUCTORS_H_
#define SIMDROPE_CONSTRUCTORS_H_

#include "simdrope/simdrope.h"

/* Inline for C and C++. The library also exports each one, for other languages. For a binding
 * generator such as bindgen, define this macro as nothing. */
#ifndef SIMDROPE_CONSTRUCTOR
#define SIMDROPE_CONSTRUCTOR static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Unsigned, so that an overflow is not undefined behaviour. The call rejects such sizes. */
#define SIMDROPE_TIMES(a, b) ((int64_t)((uint64_t)(a) * (uint64_t)(b)))
#ifdef __GNUC__
#define SIMDROPE_DETAIL static inline __attribute__((always_inline))
#else
#define SIMDROPE_DETAIL static inline
#endif

/* The size of that many elements of a tensor. For Q8_0 and Q4_0 they must be whole blocks. */
SIMDROPE_CONSTRUCTOR int64_t simdrope_bytes_of(simdrope_type type, int64_t elements) {
  if (type == SIMDROPE_Q8_0 || type == SIMDROPE_Q4_0)
    return SIMDROPE_TIMES(elements / 32, type == SIMDROPE_Q8_0 ? 34 : 18);
  if (type == SIMDROPE_F8_E4M3 || type == SIMDROPE_I8 || type == SIMDROPE_BOOL) return elements;
  if (type == SIMDROPE_F16 || type == SIMDROPE_BF16) return SIMDROPE_TIMES(elements, 2);
  return SIMDROPE_TIMES(elements, type == SIMDROPE_I64 || type == SIMDROPE_F64 ? 8 : 4);
}

/* These are not part of the interface. They assign field by field, because GCC 12 clears or copies
 * a struct this large as a block, which added 20 to 100 ns to a one-token call. */
SIMDROPE_DETAIL void simdrope_detail_set_dense(simdrope_tensor* tensor, void* data,
                                               simdrope_type type, int64_t batch, int64_t tokens,
                                               int64_t heads, int64_t head_dim) {
  const int64_t row = SIMDROPE_TIMES(heads, head_dim);
  tensor->size = sizeof *tensor;
  tensor->heads = heads;
  tensor->head_dim = head_dim;
  tensor->rotary_offset = 0;
  tensor->src = tensor->dst = data;
  tensor->src_type = tensor->dst_type = type;
  tensor->src_strides.batch = tensor->dst_strides.batch = SIMDROPE_TIMES(tokens, row);
  tensor->src_strides.token = tensor->dst_strides.token = row;
  tensor->src_strides.head = tensor->dst_strides.head = head_dim;
  tensor->norm = NULL;
  tensor->slots = NULL;
  tensor->scale = 1.0F;
  tensor->rotate = 1;
  tensor->hadamard = tensor->dst_format.hadamard = SIMDROPE_UNSTATED;
  tensor->cache_scale = tensor->dst_format.scale = SIMDROPE_UNSTATED;
  tensor->dst_element_stride = 1;
  tensor->batch = batch;
  tensor->tokens = tokens;
  tensor->first_head = 0;
  tensor->all_heads = SIMDROPE_UNSTATED;
  tensor->dst_format.page_count = tensor->dst_format.page_size = SIMDROPE_UNSTATED;
  tensor->dst_format.head_count = tensor->dst_format.head_dim = SIMDROPE_UNSTATED;
}

/* `source` with the destination that `cache` describes. Every destination is set here. A null
 * `cache` becomes one of type 0, which a call rejects. */
SIMDROPE_DETAIL simdrope_tensor simdrope_detail_set_destination(
    const simdrope_tensor* source, const simdrope_cache_descriptor* cache,
    const simdrope_slots* slots) {
  simdrope_tensor tensor;
  simdrope_detail_set_dense(&tensor, NULL, (simdrope_type)0, source->batch, source->tokens,
                            source->heads, source->head_dim);
  tensor.size = source->size;
  tensor.rotary_offset = source->rotary_offset;
  tensor.src = source->src;
  tensor.src_type = source->src_type;
  tensor.src_strides.batch = source->src_strides.batch;
  tensor.src_strides.token = source->src_strides.token;
  tensor.src_strides.head = source->src_strides.head;
  tensor.norm = source->norm;
  tensor.slots = slots;
  tensor.scale = source->scale;
  tensor.rotate = source->rotate;
  tensor.hadamard = source->hadamard;
  tensor.cache_scale = source->cache_scale;
  tensor.first_head = source->first_head;
  tensor.all_heads = source->all_heads;
  if (!cache || cache->size != sizeof *cache) return tensor;

  tensor.dst = cache->data;
  tensor.dst_type = cache->type;
  tensor.dst_strides.batch = cache->page_stride;
  tensor.dst_strides.token = cache->token_stride;
  tensor.dst_strides.head = cache->head_stride;
  tensor.dst_element_stride = cache->element_stride;
  tensor.dst_format.page_count = cache->page_count;
  tensor.dst_format.page_size = cache->page_size;
  tensor.dst_format.head_count = cache->head_count;
  tensor.dst_format.head_dim = cache->head_dim;
  tensor.dst_format.scale = cache->scale;
  tensor.dst_format.hadamard = cache->hadamard;
  return tensor;
}

/* ---- Plans ---- */

SIMDROPE_CONSTRUCTOR simdrope_settings simdrope_settings_of(int64_t rotary_dim,
                                                            simdrope_pairing pairing, double base) {
  const simdrope_settings settings = {
      sizeof settings, rotary_dim, pairing, base, NULL, 1.0, NULL, NULL, NULL, 0};
  return settings;
}

/* The other fields get the defaults of transformers, or for LLAMA3 the values of Llama 3.1. */
SIMDROPE_CONSTRUCTOR simdrope_scaling simdrope_scaling_of(simdrope_rule rule, double factor,
                                                          int64_t original_length) {
  const simdrope_scaling scaling = {
      sizeof scaling, rule, 1,   factor, original_length, 0, 0.0, 32.0, 1.0, 0.0, 0.0, NULL,
      NULL,           1.0,  4.0, 1.0};
  return scaling;
}

/* Pass 0 for the sections past the last axis. */
SIMDROPE_CONSTRUCTOR simdrope_axes simdrope_axes_of(simdrope_axis_layout layout, int first,
                                                    int second, int third, int fourth) {
  const int count = fourth ? 4 : third ? 3 : 2;
  const simdrope_axes axes = {sizeof axes, layout, count, {first, second, third, fourth}, NULL};
  return axes;
}

/* Pair i follows axis_of_pair[i], which is one of `count` axes. */
SIMDROPE_CONSTRUCTOR simdrope_axes simdrope_axes_per_pair(const uint8_t* axis_of_pair, int count) {
  const simdrope_axes axes = {sizeof axes, SIMDROPE_PER_PAIR, count, {0, 0, 0, 0}, axis_of_pair};
  return axes;
}

/* ---- Tensors. Each is rotated in place, unless it is given a destination below. ---- */

/* data[batch][tokens][heads][head_dim]. In batched decoding, `tokens` is 1. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_batched(void* data, simdrope_type type, int64_t batch,
                                                      int64_t tokens, int64_t heads,
                                                      int64_t head_dim) {
  simdrope_tensor tensor;
  simdrope_detail_set_dense(&tensor, data, type, batch, tokens, heads, head_dim);
  return tensor;
}

/* data[tokens][heads][head_dim]: one sequence. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_dense(void* data, simdrope_type type, int64_t tokens,
                                                    int64_t heads, int64_t head_dim) {
  return simdrope_batched(data, type, 1, tokens, heads, head_dim);
}

/* data[batch][heads][tokens][head_dim], as in PyTorch's attention. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_head_major(void* data, simdrope_type type,
                                                         int64_t batch, int64_t heads,
                                                         int64_t tokens, int64_t head_dim) {
  simdrope_tensor tensor = simdrope_batched(data, type, batch, tokens, heads, head_dim);
  tensor.src_strides.token = tensor.dst_strides.token = head_dim;
  tensor.src_strides.head = tensor.dst_strides.head = SIMDROPE_TIMES(tokens, head_dim);
  return tensor;
}

/* `heads` heads, from `first_head` on, of data[batch][tokens][all_heads][head_dim]: Q, K or V of a
 * packed projection. `data` is the start of the whole buffer. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_packed(void* data, simdrope_type type, int64_t batch,
                                                     int64_t tokens, int64_t all_heads,
                                                     int64_t head_dim, int64_t first_head,
                                                     int64_t heads) {
  simdrope_tensor tensor = simdrope_batched(data, type, batch, tokens, all_heads, head_dim);
  if (data && first_head > 0 && first_head < all_heads) {
    const int64_t before = SIMDROPE_TIMES(first_head, head_dim);
    tensor.src = tensor.dst = (char*)data + simdrope_bytes_of(type, before);
  }
  tensor.heads = heads;
  tensor.first_head = first_head;
  tensor.all_heads = all_heads;
  return tensor;
}

/* ---- Cache descriptors. `hadamard` is a group size, or 0 for no transform. For any other layout,
 * change the strides afterwards. ---- */

/* data[page_count][page_size][head_count][head_dim]. */
SIMDROPE_CONSTRUCTOR simdrope_cache_descriptor
simdrope_describe_cache(void* data, simdrope_type type, int64_t page_count, int64_t page_size,
                        int64_t head_count, int64_t head_dim, int hadamard) {
  simdrope_cache_descriptor cache;
  cache.size = sizeof cache;
  cache.data = data;
  cache.type = type;
  cache.page_count = page_count;
  cache.page_size = page_size;
  cache.head_count = head_count;
  cache.head_dim = head_dim;
  cache.element_stride = 1;
  cache.head_stride = head_dim;
  cache.token_stride = SIMDROPE_TIMES(head_count, head_dim);
  cache.page_stride = SIMDROPE_TIMES(page_size, cache.token_stride);
  cache.scale = SIMDROPE_UNSTATED;
  cache.hadamard = hadamard;
  return cache;
}

/* data[page_count][head_count][page_size][head_dim]. */
SIMDROPE_CONSTRUCTOR simdrope_cache_descriptor simdrope_describe_head_major_cache(
    void* data, simdrope_type type, int64_t page_count, int64_t page_size, int64_t head_count,
    int64_t head_dim, int hadamard) {
  simdrope_cache_descriptor cache =
      simdrope_describe_cache(data, type, page_count, page_size, head_count, head_dim, hadamard);
  cache.token_stride = head_dim;
  cache.head_stride = SIMDROPE_TIMES(page_size, head_dim);
  return cache;
}

/* data[page_count][head_count][head_dim][page_size]. With one page, that is llama.cpp's transposed
 * V. */
SIMDROPE_CONSTRUCTOR simdrope_cache_descriptor simdrope_describe_transposed_cache(
    void* data, simdrope_type type, int64_t page_count, int64_t page_size, int64_t head_count,
    int64_t head_dim, int hadamard) {
  simdrope_cache_descriptor cache = simdrope_describe_head_major_cache(
      data, type, page_count, page_size, head_count, head_dim, hadamard);
  cache.token_stride = 1;
  cache.element_stride = page_size;
  return cache;
}

/* ---- Stores and shifts. The tensor copies the descriptor. It points to the slots, which must
 * outlive it. With null slots, sequence b is page b, and the call covers the whole cache. ---- */

/* values[sequence_count][token_count]. */
SIMDROPE_CONSTRUCTOR simdrope_slots simdrope_make_slots(const void* values, simdrope_type type,
                                                        int64_t sequence_count,
                                                        int64_t token_count) {
  const simdrope_slots slots = {
      sizeof slots,      values,           type, token_count, 1, sequence_count, token_count,
      SIMDROPE_UNSTATED, SIMDROPE_UNSTATED};
  return slots;
}

/* For simdrope_apply: `tensor`, written to the rows of `cache` that `slots` selects. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_make_store(simdrope_tensor tensor,
                                                         const simdrope_cache_descriptor* cache,
                                                         const simdrope_slots* slots) {
  return simdrope_detail_set_destination(&tensor, cache, slots);
}

/* For simdrope_shift: the rows of `cache` that `slots` selects, in place. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_make_shift(const simdrope_cache_descriptor* cache,
                                                         const simdrope_slots* slots) {
  simdrope_tensor source = simdrope_batched(NULL, (simdrope_type)0, 0, 0, 0, 0);
  if (cache && cache->size == sizeof *cache) {
    simdrope_detail_set_dense(&source, cache->data, cache->type, cache->page_count,
                              cache->page_size, cache->head_count, cache->head_dim);
    source.src_strides.batch = cache->page_stride;
    source.src_strides.token = cache->token_stride;
    source.src_strides.head = cache->head_stride;
  }
  return simdrope_detail_set_destination(&source, cache, slots);
}

/* ---- Other destinations. Each holds only this tensor's heads, even if the source is packed. ----
 */

/* One of the three simdrope_describe functions. */
typedef simdrope_cache_descriptor (*simdrope_detail_describe)(void*, simdrope_type, int64_t,
                                                              int64_t, int64_t, int64_t, int);

SIMDROPE_DETAIL simdrope_tensor simdrope_detail_make_copy(simdrope_detail_describe describe,
                                                          const simdrope_tensor* source, void* dst,
                                                          simdrope_type type) {
  simdrope_cache_descriptor array = describe(dst, type, source->batch, source->tokens,
                                             source->heads, source->head_dim, SIMDROPE_UNSTATED);
  array.page_count = array.page_size = SIMDROPE_UNSTATED;
  return simdrope_detail_set_destination(source, &array, NULL);
}

/* `tensor`, written to dst[batch][tokens][heads][head_dim]. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_into(simdrope_tensor tensor, void* dst,
                                                   simdrope_type type) {
  return simdrope_detail_make_copy(simdrope_describe_cache, &tensor, dst, type);
}

/* `tensor`, written to dst[batch][heads][tokens][head_dim]. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_into_head_major(simdrope_tensor tensor, void* dst,
                                                              simdrope_type type) {
  return simdrope_detail_make_copy(simdrope_describe_head_major_cache, &tensor, dst, type);
}

/* ---- Short forms. Each describes a cache and makes its store or its shift. The page count and
 * size come from the slots; `hadamard` and `cache_scale` are left to the tensor. ---- */

/* values[batch][tokens], for a cache of `pages` pages of `page_size` rows. */
SIMDROPE_CONSTRUCTOR simdrope_slots simdrope_batched_slots(const void* values, simdrope_type type,
                                                           int64_t batch, int64_t tokens,
                                                           int64_t pages, int64_t page_size) {
  simdrope_slots slots = simdrope_make_slots(values, type, batch, tokens);
  slots.pages = pages;
  slots.page_size = page_size;
  return slots;
}

/* values[tokens]: the same for one sequence. */
SIMDROPE_CONSTRUCTOR simdrope_slots simdrope_slots_of(const void* values, simdrope_type type,
                                                      int64_t tokens, int64_t pages,
                                                      int64_t page_size) {
  return simdrope_batched_slots(values, type, 1, tokens, pages, page_size);
}

/* Null slots give a cache of no pages, which a call rejects. */
SIMDROPE_DETAIL simdrope_cache_descriptor simdrope_detail_describe_from_slots(
    simdrope_detail_describe describe, void* data, simdrope_type type, const simdrope_slots* slots,
    int64_t heads, int64_t head_dim) {
  return describe(data, type, slots ? slots->pages : 0, slots ? slots->page_size : 0, heads,
                  head_dim, SIMDROPE_UNSTATED);
}

/* A store into data[pages][page_size][heads][head_dim]. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_into_cache(simdrope_tensor tensor, void* data,
                                                         simdrope_type type,
                                                         const simdrope_slots* slots) {
  const simdrope_cache_descriptor cache = simdrope_detail_describe_from_slots(
      simdrope_describe_cache, data, type, slots, tensor.heads, tensor.head_dim);
  return simdrope_detail_set_destination(&tensor, &cache, slots);
}

/* A shift of that cache. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_cache(void* data, simdrope_type type,
                                                    const simdrope_slots* slots, int64_t heads,
                                                    int64_t head_dim) {
  const simdrope_cache_descriptor cache = simdrope_detail_describe_from_slots(
      simdrope_describe_cache, data, type, slots, heads, head_dim);
  return simdrope_make_shift(&cache, slots);
}

/* A store into data[pages][heads][page_size][head_dim]. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_into_head_major_cache(simdrope_tensor tensor,
                                                                    void* data, simdrope_type type,
                                                                    const simdrope_slots* slots) {
  const simdrope_cache_descriptor cache = simdrope_detail_describe_from_slots(
      simdrope_describe_head_major_cache, data, type, slots, tensor.heads, tensor.head_dim);
  return simdrope_detail_set_destination(&tensor, &cache, slots);
}

/* A shift of that cache. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_head_major_cache(void* data, simdrope_type type,
                                                               const simdrope_slots* slots,
                                                               int64_t heads, int64_t head_dim) {
  const simdrope_cache_descriptor cache = simdrope_detail_describe_from_slots(
      simdrope_describe_head_major_cache, data, type, slots, heads, head_dim);
  return simdrope_make_shift(&cache, slots);
}

/* A store into data[pages][heads][head_dim][page_size]. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_into_transposed_cache(simdrope_tensor tensor,
                                                                    void* data, simdrope_type type,
                                                                    const simdrope_slots* slots) {
  const simdrope_cache_descriptor cache = simdrope_detail_describe_from_slots(
      simdrope_describe_transposed_cache, data, type, slots, tensor.heads, tensor.head_dim);
  return simdrope_detail_set_destination(&tensor, &cache, slots);
}

/* A shift of that cache. */
SIMDROPE_CONSTRUCTOR simdrope_tensor simdrope_transposed_cache(void* data, simdrope_type type,
                                                               const simdrope_slots* slots,
                                                               int64_t heads, int64_t head_dim) {
  const simdrope_cache_descriptor cache = simdrope_detail_describe_from_slots(
      simdrope_describe_transposed_cache, data, type, slots, heads, head_dim);
  return simdrope_make_shift(&cache, slots);
}

/* ---- Norms ---- */

/* Over each head, with head_dim weights that the heads share. */
SIMDROPE_CONSTRUCTOR simdrope_norm simdrope_rms_norm(const void* weights, simdrope_type type,
                                                     double epsilon) {
  const simdrope_norm norm = {sizeof norm, epsilon,           weights,           type, 0,
                              NULL,        SIMDROPE_UNSTATED, SIMDROPE_RMS_NORM, 0};
  return norm;
}

/* Over all of a token's heads at once. `count` is the number of weights: heads * head_dim. */
SIMDROPE_CONSTRUCTOR simdrope_norm simdrope_token_rms_norm(const void* weights, simdrope_type type,
                                                           int64_t count, double epsilon) {
  simdrope_norm norm = simdrope_rms_norm(weights, type, epsilon);
  norm.count = count;
  norm.kind = SIMDROPE_TOKEN_RMS_NORM;
  return norm;
}

/* Over each head. `count` is the number of weights, and of biases: head_dim, or
 * heads * head_dim. */
SIMDROPE_CONSTRUCTOR simdrope_norm simdrope_layer_norm(const void* weights, const void* biases,
                                                       simdrope_type type, int64_t count,
                                                       double epsilon) {
  simdrope_norm norm = simdrope_rms_norm(weights, type, epsilon);
  norm.biases = biases;
  norm.count = count;
  norm.kind = SIMDROPE_LAYER_NORM;
  return norm;
}

/* ---- Positions ---- */

/* One sequence at start, start + 1, ... */
SIMDROPE_CONSTRUCTOR simdrope_positions simdrope_from(int64_t start, int64_t tokens) {
  const simdrope_positions positions = {
      sizeof positions, 1, tokens, SIMDROPE_START, SIMDROPE_I64, start, NULL, 0, 0, 0};
  return positions;
}

/* Every token of one sequence at `position`. For a shift, that is the delta. */
SIMDROPE_CONSTRUCTOR simdrope_positions simdrope_constant(int64_t position, int64_t tokens) {
  simdrope_positions positions = simdrope_from(position, tokens);
  positions.kind = SIMDROPE_CONSTANT;
  return positions;
}

/* Sequence b at starts[b], starts[b] + 1, ... */
SIMDROPE_CONSTRUCTOR simdrope_positions simdrope_from_each(const void* starts, simdrope_type type,
                                                           int64_t batch, int64_t tokens) {
  simdrope_positions positions = simdrope_from(0, tokens);
  positions.batch = batch;
  positions.kind = SIMDROPE_SEQUENCE_STARTS;
  positions.type = type;
  positions.values = starts;
  positions.batch_stride = 1;
  return positions;
}

/* ids[batch][tokens]. */
SIMDROPE_CONSTRUCTOR simdrope_positions simdrope_ids(const void* ids, simdrope_type type,
                                                     int64_t batch, int64_t tokens) {
  simdrope_positions positions = simdrope_from_each(ids, type, batch, tokens);
  positions.kind = SIMDROPE_IDS;
  positions.batch_stride = tokens;
  positions.token_stride = 1;
  return positions;
}

/* coordinates[axes][batch][tokens], with as many axes as the plan has. */
SIMDROPE_CONSTRUCTOR simdrope_positions simdrope_coordinates(const void* coordinates,
                                                             simdrope_type type, int64_t batch,
                                                             int64_t tokens) {
  simdrope_positions positions = simdrope_ids(coordinates, type, batch, tokens);
  positions.axis_stride = SIMDROPE_TIMES(batch, tokens);
  return positions;
}

/* ---- Tables. `pairs` is half of the plan's rotary_dim. ---- */

/* cos[rows][pairs] and sin[rows][pairs], as in ONNX. */
SIMDROPE_CONSTRUCTOR simdrope_table simdrope_table_planes(const void* cos, const void* sin,
                                                          simdrope_type type, int64_t rows,
                                                          int pairs) {
  const simdrope_table table = {sizeof table, cos, sin, type, rows, pairs, 0, pairs, 1, 0};
  return table;
}

/* cos[rows][2][pairs] and sin[rows][2][pairs], each value twice, as in Hugging Face. */
SIMDROPE_CONSTRUCTOR simdrope_table simdrope_table_doubled(const void* cos, const void* sin,
                                                           simdrope_type type, int64_t rows,
                                                           int pairs) {
  simdrope_table table = simdrope_table_planes(cos, sin, type, rows, pairs);
  table.row_stride *= 2;
  table.repeat_offset = pairs;
  return table;
}

/* data[rows][2][pairs]: a row's cos, then its sin, as in vLLM. */
SIMDROPE_CONSTRUCTOR simdrope_table simdrope_table_cos_sin(const void* data, simdrope_type type,
                                                           int64_t rows, int pairs) {
  simdrope_table table = simdrope_table_planes(data, NULL, type, rows, pairs);
  if (data) table.sin = (const char*)data + simdrope_bytes_of(type, pairs);
  table.row_stride *= 2;
  return table;
}

/* data[rows][pairs][2]: complex numbers. */
SIMDROPE_CONSTRUCTOR simdrope_table simdrope_table_complex(const void* data, simdrope_type type,
                                                           int64_t rows, int pairs) {
  simdrope_table table = simdrope_table_cos_sin(data, type, rows, 1);
  table.pairs = pairs;
  table.row_stride *= pairs;
  table.element_stride = 2;
  return table;
}

/* ---- Options and views ---- */

/* Options for one thread's part of a call. The other fields get their defaults. */
SIMDROPE_CONSTRUCTOR simdrope_options simdrope_part(int part, int parts) {
  const simdrope_options options = {sizeof options, part, parts, SIMDROPE_FORWARD,
                                    NULL,           0,    0,     NULL};
  return options;
}

/* `shape` and `strides` have `rank` values each, and must outlive the result. */
SIMDROPE_CONSTRUCTOR simdrope_view simdrope_view_of(const void* data, simdrope_type type, int rank,
                                                    const int64_t* shape, const int64_t* strides) {
  const simdrope_view view = {sizeof view, data, type, rank, shape, strides};
  return view;
}

#undef SIMDROPE_DETAIL
#undef SIMDROPE_TIMES

#ifdef __cplusplus
}
#endif

#endif /* SIMDROPE_CONSTRUCTORS_H_ */
