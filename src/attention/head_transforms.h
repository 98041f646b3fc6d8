// Converts fp32 heads between the caller's form and the one that the kernels use.
#ifndef SIMDROPE_ATTENTION_HEAD_TRANSFORMS_H_
#define SIMDROPE_ATTENTION_HEAD_TRANSFORMS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "attention/workspace.h"
#include "simdrope/attention.h"

namespace simdrope::attention {

// Heads as the rotation's kernels take them. `stride` counts floats.
inline TileView MakeHeadView(const void* src, void* dst, size_t head_count = 1, size_t stride = 0) {
  const auto stride_bytes = static_cast<ptrdiff_t>(stride * sizeof(float));
  return {static_cast<const char*>(src),
          static_cast<char*>(dst),
          0,
          stride_bytes,
          0,
          stride_bytes,
          1,
          head_count,
          0};
}

// Applies the cache's transform in place. It is its own inverse.
inline void ApplyHadamard(const Workspace& workspace, const simdrope_cache_descriptor& cache,
                          float* heads, size_t head_count, size_t stride) {
  if (cache.hadamard > 0)
    workspace.isa->kernels->hadamard(MakeHeadView(heads, heads, head_count, stride),
                                     static_cast<size_t>(cache.head_dim),
                                     static_cast<size_t>(cache.hadamard));
}

// Moves the elements after the last whole vector to where the kernels have them, or back. See
// CountRepeatedLanes.
inline void MoveLastElements(const Workspace& workspace, int64_t head_dim, float* heads,
                             size_t head_count, size_t stride, bool is_for_kernels) {
  const size_t lane_count = workspace.kernels->get_lane_count();
  const size_t repeated_count = CountRepeatedLanes(static_cast<size_t>(head_dim), lane_count);
  for (size_t head = 0; head < head_count && repeated_count != 0; ++head) {
    float* const vector_end =
        heads + head * stride + static_cast<size_t>(head_dim) + repeated_count;
    float* const last_vector = vector_end - lane_count;
    std::rotate(last_vector,
                is_for_kernels ? vector_end - repeated_count : last_vector + repeated_count,
                vector_end);
  }
}

// Writes the queries that score keys as if those had been shifted by `deltas`, in the form that
// the key cache needs. `originals` end in zeros, and may be `queries` only if the deltas are 0.
inline void TransformQueries(const Workspace& workspace, const simdrope_attention& layer,
                             const PositionDeltas& deltas, float* originals, float* queries,
                             size_t row_count) {
  const size_t stride = workspace.shape.GetQueryStride();
  if (deltas != PositionDeltas()) {
    simdrope_tensor tensor = simdrope_dense(
        originals, SIMDROPE_F32, 1, static_cast<int64_t>(row_count), static_cast<int64_t>(stride));
    tensor.dst = queries;
    tensor.rotary_offset = layer.rotary_offset;
    const simdrope_positions positions = simdrope_coordinates(deltas.data(), SIMDROPE_I32, 1, 1);
    simdrope_options options = simdrope_part(0, 1);
    options.direction = SIMDROPE_INVERSE;
    // This cannot fail: CheckLayer has checked the plan and the rotary slice.
    static_cast<void>(simdrope_shift(layer.plan, &tensor, 1, &positions, &options, nullptr));
  } else if (originals != queries) {
    std::copy_n(originals, row_count * stride, queries);
  }
  ApplyHadamard(workspace, layer.keys, queries, row_count, stride);
  MoveLastElements(workspace, layer.keys.head_dim, queries, row_count, stride,
                   /*is_for_kernels=*/true);
}

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_HEAD_TRANSFORMS_H_
