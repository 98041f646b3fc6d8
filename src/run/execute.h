// Executes a job. The loops are, from the outermost: token blocks, pipelines, groups of heads.
#ifndef SIMDROPE_RUN_EXECUTE_H_
#define SIMDROPE_RUN_EXECUTE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "compiler.h"
#include "run/angles.h"
#include "run/job.h"
#include "run/select_kernels.h"
#include "run/slot_offsets.h"
#include "run/split.h"
#include "run/stages.h"

namespace simdrope {

// Prefetches the cache row that is `distance` bytes after tile.dst. No hardware prefetcher can
// predict the next slot.
inline void PrefetchRow(const TileView& tile, ptrdiff_t distance, size_t head_bytes) {
  const char* head = tile.dst + distance;
  for (size_t remaining_count = tile.head_count; remaining_count != 0;
       --remaining_count, head += tile.dst_head_stride) {
    for (size_t offset = 0; offset < head_bytes; offset += kCacheLineBytes)
      SIMDROPE_PREFETCH_TO_WRITE(head + offset);
  }
}

inline TileView MakeTileView(const Pipeline& pipeline, const TokenBlock& block,
                             ptrdiff_t dst_offset, IndexRange head_range) {
  const auto head = static_cast<ptrdiff_t>(head_range.begin);
  const bool source_is_cache = pipeline.slots.values != nullptr && pipeline.IsInPlace();
  return {pipeline.src + (source_is_cache ? dst_offset : pipeline.src_strides.GetOffset(block)) +
              head * pipeline.src_head_stride,
          pipeline.dst + dst_offset + head * pipeline.dst_head_stride,
          pipeline.src_strides.token,
          pipeline.src_head_stride,
          pipeline.dst_strides.token,
          pipeline.dst_head_stride,
          static_cast<size_t>(block.token_count),
          static_cast<size_t>(head_range.end - head_range.begin),
          pipeline.schedule.prefetch_distance};
}

inline void RunPipeline(const Rotation& rotation, const Pipeline& pipeline, const TileView& tile,
                        size_t first_head, const Angles& angles) {
  if (pipeline.is_one_kernel) return pipeline.kernel(tile, angles, rotation.plan->pair_count);
  RunStages(rotation, pipeline, tile, first_head, angles);
}

// For a token block that has slots, or in which some deltas are zero.
inline void ExecuteSpans(const Job& job, const Pipeline& pipeline, const TokenBlock& block,
                         IndexRange head_range, uint64_t zero_delta_mask, const Angles& angles) {
  ForEachSpan(pipeline, block, job.token_count, zero_delta_mask, [&](const Span& span) {
    const bool has_nonzero_delta = (zero_delta_mask >> span.first_token) % 2 == 0;
    if (!has_nonzero_delta && pipeline.IsInPlace()) return;
    TileView tile = MakeTileView(
        pipeline, {block.sequence, block.first_token + span.first_token, span.token_count},
        span.dst_offset, head_range);
    if (pipeline.slots.values != nullptr && span.next_dst_offset != kInvalidOffset &&
        pipeline.schedule.store_mode == StoreMode::kCached) {
      if (pipeline.IsInPlace()) {
        tile.prefetch_distance = span.next_dst_offset - span.dst_offset;
      } else {
        PrefetchRow(tile, span.next_dst_offset - span.dst_offset, GetDstHeadBytes(pipeline));
      }
    }
    if (has_nonzero_delta)
      return RunPipeline(job.rotation, pipeline, tile, head_range.begin,
                         angles.SkipTokens(static_cast<size_t>(span.first_token)));
    SelectTensorKernels(*job.rotation.plan, StoreMode::kCached, pipeline.src_type,
                        pipeline.dst_type)
        .convert(tile, pipeline.head_dim);
  });
}

inline bool AreAllDeltasZero(const TokenBlock& block, uint64_t zero_delta_mask) {
  return zero_delta_mask != 0 && zero_delta_mask == ~uint64_t{0} >> (64 - block.token_count);
}

inline void ExecuteTokenBlock(const Job& job, const Pipeline& pipeline, const TokenBlock& block,
                              IndexRange head_range, uint64_t zero_delta_mask,
                              const Angles& angles) {
  if (pipeline.IsInPlace() && AreAllDeltasZero(block, zero_delta_mask)) return;
  for (uint64_t head = head_range.begin; head < head_range.end;
       head += pipeline.schedule.group_head_count) {
    const IndexRange group_range = {
        head, std::min<uint64_t>(head + pipeline.schedule.group_head_count, head_range.end)};
    if (pipeline.slots.values != nullptr || zero_delta_mask != 0) {
      ExecuteSpans(job, pipeline, block, group_range, zero_delta_mask, angles);
    } else {
      RunPipeline(job.rotation, pipeline,
                  MakeTileView(pipeline, block, pipeline.dst_strides.GetOffset(block), group_range),
                  head, angles);
    }
    // One token is always one group, which the compiler cannot infer.
    if (job.CountTokens() == 1) break;
  }
}

// pipelines.ForEach(visit) must call visit(pipeline) for each pipeline of the job. `storage` is for
// the AngleBuffer.
template <class Pipelines>
void ExecuteJob(const Job& job, const Pipelines& pipelines, void* storage) {
  const bool has_constant_angles = job.CountTokens() != 1 && job.positions.values == nullptr &&
                                   job.positions.step == 0 && job.table.kernels == nullptr;
  AngleBuffer buffer(job, storage);
  ForEachWorkRange(job, [&](IndexRange token_range, IndexRange head_range) {
    buffer.ForEachTokenBlock(job, token_range, [&](const TokenBlock& block, Angles angles) {
      if (has_constant_angles) {
        angles.token_count = 1;
        angles.stride = 0;
      }
      const uint64_t zero_delta_mask =
          job.skips_zero_deltas ? buffer.ComputeZeroDeltaMask(job, block) : 0;
      if (!AreAllDeltasZero(block, zero_delta_mask)) buffer.Fill(job, block, angles);
      uint64_t preceding_head_count = 0;
      pipelines.ForEach([&](const Pipeline& pipeline) {
        ExecuteTokenBlock(job, pipeline, block,
                          job.part_count == 1 ? IndexRange{0, pipeline.head_count}
                                              : ComputePipelineHeadRange(pipeline, head_range,
                                                                         preceding_head_count),
                          zero_delta_mask, angles);
        preceding_head_count += pipeline.head_count;
      });
    });
  });
  if (job.allows_non_temporal) job.rotation.plan->kernels->fence_stores();
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_EXECUTE_H_
