// Converts a norm's multipliers, weights and biases to the RescaleParams that the kernels take.
#ifndef SIMDROPE_RUN_NORMALIZER_H_
#define SIMDROPE_RUN_NORMALIZER_H_

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "common/types.h"
#include "run/pipeline.h"

namespace simdrope {

class Normalizer {
 public:
  Normalizer(const KernelTable& kernels, const Pipeline& pipeline)
      : kernels_(kernels), norm_(pipeline.norm), head_dim_(pipeline.head_dim) {}

  // For a norm over the whole token. Call it before any of the token's heads is written.
  // `token_index` is the token's index in the tiles that are then passed to PrepareRescaleParams.
  void ComputeTokenMultiplier(const TileView& token_view, simdrope_type type, size_t token_index) {
    double sum_of_squares = 0;
    for (size_t head = 0; head < token_view.head_count; head += kMaxTileHeads) {
      const size_t count = std::min(kMaxTileHeads, token_view.head_count - head);
      kernels_.norm[GetElementTypeIndex(type)].compute_statistics(
          token_view.MakeSubtile(0, 1, head, count), head_dim_, nullptr, multipliers_);
      for (size_t i = 0; i < count; ++i) sum_of_squares += multipliers_[i];
    }
    const double mean = sum_of_squares / static_cast<double>(token_view.head_count * head_dim_);
    token_multipliers_[token_index] =
        static_cast<float>(norm_.rms.scale / std::sqrt(mean + norm_.rms.epsilon));
  }

  // `first_head` is the index, in the pipeline, of the tile's first head.
  const RescaleParams& PrepareRescaleParams(const TileView& tile, simdrope_type type,
                                            size_t first_head) {
    if (norm_.scope == JobNorm::kHead) {
      kernels_.norm[GetElementTypeIndex(type)].compute_statistics(tile, head_dim_, &norm_.rms,
                                                                  multipliers_);
    } else {
      for (size_t token = 0; token < tile.token_count; ++token) {
        std::fill_n(multipliers_ + token * tile.head_count, tile.head_count,
                    norm_.scope == JobNorm::kToken ? token_multipliers_[token] : norm_.rms.scale);
      }
    }
    if (norm_.per_head) {
      LoadParameters(first_head * head_dim_, tile.head_count * head_dim_);
    } else if (!loaded_) {
      LoadParameters(0, head_dim_);
      loaded_ = true;
    }
    return params_;
  }

 private:
  void LoadParameters(size_t first, size_t count) {
    const float addend = norm_.weights == nullptr || norm_.add_one ? 1 : 0;
    params_ = {
        multipliers_, ConvertToFloats(norm_.weights, first, count, addend, weights_),
        norm_.biases != nullptr ? ConvertToFloats(norm_.biases, first, count, 0, biases_) : nullptr,
        norm_.rms.scale, norm_.per_head ? head_dim_ : 0};
  }

  const float* ConvertToFloats(const void* values, size_t first, size_t count, float addend,
                               float* storage) const {
    const simdrope_type type = values != nullptr ? norm_.type : SIMDROPE_F32;
    if (values != nullptr)
      values =
          static_cast<const char*>(values) + static_cast<int64_t>(first) * GetElementBytes(type);
    if (type == SIMDROPE_F32 && addend == 0) return static_cast<const float*>(values);
    kernels_.norm[GetElementTypeIndex(type)].convert_parameters(values, count, addend, storage);
    return storage;
  }

  const KernelTable& kernels_;
  const JobNorm& norm_;
  size_t head_dim_;
  bool loaded_ = false;
  RescaleParams params_;
  float token_multipliers_[kMaxTileHeads];
  alignas(kCacheLineBytes) float multipliers_[kMaxTileHeads];
  alignas(kCacheLineBytes) float weights_[kMaxTileFloats + kMaxLanes];
  alignas(kCacheLineBytes) float biases_[kMaxTileFloats + kMaxLanes];
};

}  // namespace simdrope

#endif  // SIMDROPE_RUN_NORMALIZER_H_
