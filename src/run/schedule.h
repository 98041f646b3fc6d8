// Selects each pipeline's traversal order, prefetch distance, tile size and store mode.
#ifndef SIMDROPE_RUN_SCHEDULE_H_
#define SIMDROPE_RUN_SCHEDULE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "common/types.h"
#include "run/job.h"
#include "run/line_writer.h"
#include "run/pipeline.h"
#include "tuning.h"

namespace simdrope {

// Whether each head's tokens are adjacent in the destination, and not each token's heads.
inline bool IsDstHeadMajor(const Pipeline& pipeline) {
  return pipeline.head_count > 1 &&
         pipeline.dst_strides.token == static_cast<ptrdiff_t>(GetDstHeadBytes(pipeline));
}

// Whether the pipeline is a single kernel that has a version with non-temporal stores, and writes
// whole cache lines.
inline bool CanUseNonTemporalKernel(const Job& job, const Pipeline& pipeline) {
  const size_t element_multiple = job.rotation.plan->kernels->non_temporal_element_multiple;
  const Stage stage = pipeline.stages[0];
  const bool rotates_whole_heads = (stage == Stage::kRotate || stage == Stage::kNormAndRotate) &&
                                   pipeline.head_dim == 2 * job.rotation.pair_count;
  const auto offsets =
      reinterpret_cast<uintptr_t>(pipeline.dst) |
      static_cast<uintptr_t>(pipeline.dst_strides.sequence | pipeline.dst_strides.token |
                             pipeline.dst_head_stride);
  return pipeline.stage_count == 1 && (stage == Stage::kConvert || rotates_whole_heads) &&
         element_multiple != 0 && pipeline.head_dim % element_multiple == 0 &&
         offsets % kCacheLineBytes == 0;
}

// Whether the destination has long contiguous byte ranges, and a head fits in a LineWriter's
// buffer.
inline bool CanWriteCombine(const Pipeline& pipeline) {
  const auto head_bytes = static_cast<ptrdiff_t>(GetDstHeadBytes(pipeline));
  if (head_bytes > ptrdiff_t{LineWriter::kMaxHeadBytes}) return false;
  if (IsDstHeadMajor(pipeline)) return !pipeline.HasTokenNorm() && pipeline.slots.values == nullptr;
  const ptrdiff_t token_bytes = head_bytes * static_cast<ptrdiff_t>(pipeline.head_count);
  return (pipeline.head_count == 1 || pipeline.dst_head_stride == head_bytes) &&
         (token_bytes >= ptrdiff_t{Tuning::kMinWriteCombinedBytes} ||
          (pipeline.dst_strides.token == token_bytes && pipeline.slots.values == nullptr));
}

inline StoreMode SelectStoreMode(const Job& job, const Pipeline& pipeline) {
  if (!pipeline.is_one_kernel && pipeline.dst_element_stride != 0) return StoreMode::kStrided;
  if (!job.allows_non_temporal || pipeline.IsInPlace()) return StoreMode::kCached;
  if (CanUseNonTemporalKernel(job, pipeline)) return StoreMode::kNonTemporal;
  return CanWriteCombine(pipeline) ? StoreMode::kWriteCombined : StoreMode::kCached;
}

inline size_t SelectTileCapacity(const Job& job, const Pipeline& pipeline, StoreMode store_mode) {
  if (store_mode == StoreMode::kWriteCombined)
    return std::min(Tuning::kTileFloats,
                    CountElements(Tuning::kWriteCombinedTileBytes, pipeline.dst_type));
  if (pipeline.is_one_kernel) return 0;
  const size_t element_count =
      store_mode == StoreMode::kStrided
          ? CountElements(Tuning::kTransposedBytes, pipeline.dst_type)
          : CountElements(job.is_large ? Tuning::kLargeRereadBytes : Tuning::kRereadBytes,
                          pipeline.src_type);
  const bool is_buffered = pipeline.stage_count != 1 || pipeline.norm.per_head;
  return is_buffered ? std::min(element_count, Tuning::kTileFloats) : element_count;
}

// The prefetch distance, in heads.
inline size_t CountPrefetchHeads(const Job& job, const Pipeline& pipeline, StoreMode store_mode) {
  if (pipeline.HasTokenNorm()) return pipeline.head_count;
  if (!pipeline.IsRotationOnly() && !pipeline.IsConversionOnly())
    return Tuning::kRereadBytes / GetSrcHeadBytes(pipeline) + 1;
  if (store_mode != StoreMode::kCached || !pipeline.IsRotationOnly())
    return Tuning::kCopyPrefetchBytes / GetSrcHeadBytes(pipeline) + 1;
  const size_t slice_bytes =
      2 * job.rotation.pair_count * static_cast<size_t>(GetElementBytes(pipeline.src_type));
  return Tuning::kPrefetchBytes /
             (pipeline.IsInPlace() ? std::max<size_t>(slice_bytes, 1) : GetSrcHeadBytes(pipeline)) +
         1;
}

inline Schedule SelectSchedule(const Job& job, const Pipeline& pipeline) {
  const StoreMode store_mode = SelectStoreMode(job, pipeline);
  const size_t head_count = pipeline.head_count;
  Schedule schedule = {head_count, 0, SelectTileCapacity(job, pipeline, store_mode), store_mode};
  if (job.CountTokens() == 1) return schedule;

  const ptrdiff_t head_stride = pipeline.src_head_stride;
  const ptrdiff_t token_stride = pipeline.src_strides.token;
  // A Transposer processes one head of many tokens, and then the next head.
  if (store_mode == StoreMode::kStrided)
    return {head_count, head_stride, schedule.tile_capacity, store_mode};
  // A LineWriter needs the destination to be written in address order.
  if (store_mode == StoreMode::kWriteCombined && IsDstHeadMajor(pipeline))
    return {1, head_stride, schedule.tile_capacity, store_mode};
  if (store_mode != StoreMode::kWriteCombined && !pipeline.HasTokenNorm() &&
      std::abs(head_stride) > std::abs(token_stride))
    schedule.group_head_count =
        std::min(head_stride % Tuning::kAliasingStride == 0 ? Tuning::kAliasedHeadsPerGroup
                                                            : Tuning::kHeadsPerGroup,
                 head_count);

  const bool is_dense =
      head_count > 1 && token_stride == head_stride * static_cast<ptrdiff_t>(head_count);
  // The hardware prefetchers keep up with a dense fp32 copy that stays in the CPU's caches.
  // Software prefetches would cost 10%.
  if (is_dense && pipeline.is_one_kernel && store_mode == StoreMode::kCached &&
      !pipeline.IsInPlace() && pipeline.dst_type == SIMDROPE_F32 &&
      head_stride == static_cast<ptrdiff_t>(GetSrcHeadBytes(pipeline)))
    return schedule;
  const size_t prefetch_head_count = CountPrefetchHeads(job, pipeline, store_mode);
  const auto token_count = static_cast<size_t>(job.token_count);
  schedule.prefetch_distance =
      is_dense
          ? head_stride *
                static_cast<ptrdiff_t>(std::min(prefetch_head_count, head_count * token_count))
          : token_stride * static_cast<ptrdiff_t>(std::min(
                               prefetch_head_count / schedule.group_head_count + 1, token_count));
  return schedule;
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_SCHEDULE_H_
