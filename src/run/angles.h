// Splits a job's tokens into token blocks, and computes or reads the cos and sin of each block.
#ifndef SIMDROPE_RUN_ANGLES_H_
#define SIMDROPE_RUN_ANGLES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "run/coordinates.h"
#include "run/job.h"
#include "run/split.h"
#include "tuning.h"

namespace simdrope {

// The cos and sin of one token block, stored on the caller's stack.
class AngleBuffer {
 public:
  static constexpr size_t ComputeStorageBytes(size_t pair_count) {
    return 2 * (pair_count + kMaxLanes) * sizeof(float);
  }

  struct alignas(kCacheLineBytes) DefaultStorage {
    float floats[2 * (Tuning::kAnglePairs + kMaxLanes)];
  };

  // `storage` is aligned to a cache line, and has ComputeStorageBytes(job.angle_pair_capacity)
  // bytes.
  AngleBuffer(const Job& job, void* storage)
      : cos_(static_cast<float*>(storage)), sin_(cos_ + job.angle_pair_capacity + kMaxLanes) {}

  // Calls visit(block, angles) for each token block of `token_range`, which is indexed across all
  // sequences. The angles are uninitialised until Fill. If the plan has more than kAnglePairs
  // pairs, each block is visited once for each range of that many pairs.
  template <class Visit>
  void ForEachTokenBlock(const Job& job, IndexRange token_range, Visit visit) {
    const size_t pair_count = job.rotation.pair_count;
    const size_t stride = std::min((pair_count + 15) / 16 * 16, Tuning::kAnglePairs);
    uint64_t max_block_tokens = Coordinates::kMaxTokens;
    while (job.CountTokens() > 1 && max_block_tokens * stride > job.angle_pair_capacity)
      max_block_tokens /= 2;
    for (uint64_t next = token_range.begin; next < token_range.end;) {
      TokenBlock block = {0, static_cast<int64_t>(next),
                          static_cast<int64_t>(std::min(max_block_tokens, token_range.end - next))};
      if (job.sequence_count != 1) {
        block.sequence = block.first_token / job.token_count;
        block.first_token %= job.token_count;
        block.token_count = std::min(block.token_count, job.token_count - block.first_token);
      }
      kind_ = ReadCoordinates(job.positions, block, coordinates_);
      size_t pair = 0;
      do {
        visit(block, Angles{cos_, sin_, stride, static_cast<size_t>(block.token_count), pair,
                            std::min(Tuning::kAnglePairs, pair_count - pair)});
      } while ((pair += Tuning::kAnglePairs) < pair_count);
      next += static_cast<uint64_t>(block.token_count);
    }
  }

  void Fill(const Job& job, const TokenBlock& block, const Angles& angles) {
    const simdrope_plan& plan = *job.rotation.plan;
    const JobTable& table = job.table;
    if (table.kernels == nullptr)
      return plan.kernels->angles[kind_](plan.phase_increments, coordinates_, *job.angle_scale,
                                         angles);
    const float sin_sign = job.angle_scale->negates_sin ? -1.0F : 1.0F;
    for (size_t axis = 0; axis < static_cast<size_t>(job.positions.axis_count); ++axis) {
      table.kernels->read(TableColumns{table.columns}, ComputeRowOffsets(table, block, axis),
                          {sin_sign, axis == 0 ? nullptr : plan.phase_increments.selectors, axis},
                          angles);
    }
  }

  // Bit i is set if all coordinates of the block's token i are 0.
  uint64_t ComputeZeroDeltaMask(const Job& job, const TokenBlock& block) const {
    static_assert(Coordinates::kMaxTokens <= 64);
    uint64_t mask = 0;
    for (int64_t i = 0; i < block.token_count; ++i) {
      int32_t bits = 0;
      for (int64_t axis = 0; axis < job.positions.axis_count; ++axis) {
        bits |= coordinates_.integer[i][axis] |
                (kind_ == Coordinates::kFractions ? coordinates_.fraction[i][axis] : 0);
      }
      if (bits == 0) mask |= uint64_t{1} << i;
    }
    return mask;
  }

  // The offset in `table` of each token's row.
  const ptrdiff_t* ComputeRowOffsets(const JobTable& table, const TokenBlock& block, size_t axis) {
    const ptrdiff_t first = table.strides.GetOffset(block);
    for (int64_t i = 0; i < block.token_count; ++i)
      row_offsets_[i] =
          first + i * table.strides.token + coordinates_.integer[i][axis] * table.row_stride;
    return row_offsets_;
  }

 private:
  Coordinates::Kind kind_;
  Coordinates coordinates_;
  ptrdiff_t row_offsets_[Coordinates::kMaxTokens];
  float* cos_;
  float* sin_;
};

}  // namespace simdrope

#endif  // SIMDROPE_RUN_ANGLES_H_
