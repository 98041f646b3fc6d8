// One thread's buffers in the workspace.
#ifndef SIMDROPE_ATTENTION_SCRATCH_H_
#define SIMDROPE_ATTENTION_SCRATCH_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "attention/tuning.h"
#include "attention/workspace.h"

namespace simdrope::attention {

// One query head of one token.
struct QueryRow {
  int64_t token;  // within its sequence
  int64_t head;
  KeyRange keys;     // that the band allows
  const char* mask;  // its value for key 0; null if there is no mask
  // For the current tile, relative to its first key:
  size_t first_visible, visible_end;
  bool has_bias;
};

inline constexpr size_t kPackedKeyStride = kTileKeyCount + kLineFloatCount;

struct Scratch {
  Scratch(const LayerShape& shape, size_t row_count, bool has_segments, BumpAllocator& allocator)
      : tile_stride(std::max(shape.GetQueryStride(), shape.GetOutputStride()) + kLineFloatCount),
        rows(allocator.Allocate<QueryRow>(row_count)),
        queries(allocator.Allocate<float>(row_count * shape.GetQueryStride())),
        original_queries(
            has_segments ? allocator.Allocate<float>(row_count * shape.GetQueryStride()) : queries),
        states(allocator.Allocate<float>(row_count * shape.GetStateStride())),
        scores(allocator.Allocate<float>(row_count * kTileKeyCount)),
        tile_outputs(allocator.Allocate<float>(row_count * shape.GetOutputStride())),
        staged_rows(allocator.Allocate<char>(kTileKeyCount * tile_stride * sizeof(float))),
        float_tile(allocator.Allocate<float>(kTileKeyCount * tile_stride)),
        packed_keys(allocator.Allocate<int32_t>(shape.GetQueryStride() * kPackedKeyStride)),
        packed_values(allocator.Allocate<int32_t>(kTileKeyCount / 2 * tile_stride)),
        packed_queries(allocator.Allocate<int32_t>(row_count * shape.GetQueryStride() / 2)),
        packed_weights(allocator.Allocate<int32_t>(kPackedRowBlock * kTileKeyCount / 2)),
        key_scales(allocator.Allocate<float>(kTileKeyCount)),
        value_scales(allocator.Allocate<float>(tile_stride)),
        query_scales(allocator.Allocate<float>(row_count + kLineFloatCount)),
        weight_scales(allocator.Allocate<float>(kPackedRowBlock)) {}

  size_t tile_stride;  // in words, of staged_rows, float_tile and packed_values
  QueryRow* rows;
  float* queries;
  float* original_queries;  // the same buffer, unless the batch has segments
  float* states;            // of an item whose keys are not split
  float* scores;
  float* tile_outputs;  // of a direct product
  char* staged_rows;    // copies of cache rows that the kernels cannot read directly
  float* float_tile;
  int32_t* packed_keys;  // transposed
  // Only for int16 products:
  int32_t *packed_values, *packed_queries, *packed_weights;
  float *key_scales, *value_scales, *query_scales, *weight_scales;
};

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_SCRATCH_H_
