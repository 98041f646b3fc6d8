#include "ggml/rope_params.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace simdrope::ggml {
namespace {

// The fraction of a pair's frequency that freq_scale does not apply to. ggml's YaRN differs from
// the library's: it has a weight, ext_factor, and it computes the ramp's bounds in fp32, whose
// rounding can change their floor.
class YarnRamp {
 public:
  explicit YarnRamp(const RopeParams& params) : weight_(params.ext_factor) {
    const auto compute_pair_index = [&](float rotation_count) {
      return static_cast<float>(params.n_dims) *
             std::log(static_cast<float>(params.n_ctx_orig) / (rotation_count * 2 * 3.14159265F)) /
             (2 * std::log(params.freq_base));
    };
    const bool truncate = params.untruncated == 0;
    low_ = std::max(0.0F, truncate ? std::floor(compute_pair_index(params.beta_fast))
                                   : compute_pair_index(params.beta_fast));
    high_ = std::min(static_cast<float>(params.n_dims - 1),
                     truncate ? std::ceil(compute_pair_index(params.beta_slow))
                              : compute_pair_index(params.beta_slow));
  }

  double ComputeMix(int64_t pair) const {
    if (weight_ == 0) return 0;
    return weight_ *
           (1 - std::clamp((static_cast<double>(pair) - low_) / std::max(0.001, high_ - low_), 0.0,
                           1.0));
  }

 private:
  double weight_;
  double low_;
  double high_;
};

// Maps pairs to position axes. The sections repeat along a head. kImrope assigns pairs to the first
// three axes in round-robin order, and to the fourth if that axis's section is already full.
class Sections {
 public:
  explicit Sections(const RopeParams& params) : params_(params) {
    std::partial_sum(params.sections, params.sections + 4, starts_ + 1);
  }

  int GetAxis(int64_t pair) const {
    const int64_t index = pair % starts_[4];
    if (params_.mode != kImrope)
      return static_cast<int>(std::upper_bound(starts_ + 1, starts_ + 4, index) - (starts_ + 1));
    return index / 3 < params_.sections[index % 3] ? static_cast<int>(index % 3) : 3;
  }

  // In the vision mode, the axis whose frequencies restart at `pair`. Otherwise 4, which is no
  // axis.
  int64_t FindRestartingAxis(int64_t pair) const {
    return params_.mode == kVision ? std::find(starts_, starts_ + 4, pair % starts_[4]) - starts_
                                   : 4;
  }

 private:
  const RopeParams& params_;
  int64_t starts_[5] = {};
};

}  // namespace

bool CheckRopeParams(const GgmlTensor& node, const RopeParams& params, NodeError& error) {
  const int mode = params.mode;
  if (mode != kNormal && mode != kNeox && mode != kMrope && mode != kVision && mode != kImrope)
    return SIMDROPE_NODE_ERROR(
        error, node, "mode (%d) is not 0, 2, 8, 24 or 40, the known values of GGML_ROPE_TYPE_*",
        mode);
  if (params.n_dims < 2 || params.n_dims % 2 != 0 ||
      2 * CountPairs(params) > SIMDROPE_MAX_ROTARY_DIM)
    return SIMDROPE_NODE_ERROR(
        error, node, "n_dims (%d) must be even and from 2 to %d", params.n_dims,
        mode == kVision ? SIMDROPE_MAX_ROTARY_DIM / 2 : SIMDROPE_MAX_ROTARY_DIM);
  // ik_llama.cpp stores an unrelated flag in the same element of op_params.
  if (params.offset % 2 != 0)
    return SIMDROPE_NODE_ERROR(error, node, "offset (%d) is odd", params.offset);
  if (!HasAxes(params)) return true;
  const auto [min_size, max_size] = std::minmax_element(params.sections, params.sections + 4);
  if (*min_size >= 0 && *max_size != 0 && *max_size <= SIMDROPE_MAX_ROTARY_DIM) return true;
  return SIMDROPE_NODE_ERROR(error, node,
                             "sections (%d, %d, %d, %d) must each be from 0 to %d, and not all 0",
                             params.sections[0], params.sections[1], params.sections[2],
                             params.sections[3], SIMDROPE_MAX_ROTARY_DIM);
}

Plan MakePlan(const RopeParams& params, const float* factors) {
  const YarnRamp yarn(params);
  std::vector<double> frequencies;
  std::vector<uint8_t> axis_of_pair;
  int64_t first_pair[5] = {};  // by axis: the pair at which its frequencies start
  for (int64_t pair = 0; pair < CountPairs(params); ++pair) {
    int axis = 0;
    if (HasAxes(params)) {
      const Sections sections(params);
      axis = sections.GetAxis(pair);
      first_pair[sections.FindRestartingAxis(pair)] = pair;
    }
    const double base_frequency =
        std::pow(double{params.freq_base},
                 -2.0 * static_cast<double>(pair - first_pair[axis]) / params.n_dims);
    const double mix = yarn.ComputeMix(pair);
    frequencies.push_back(base_frequency / (factors != nullptr ? factors[pair] : 1) *
                          (params.freq_scale * (1 - mix) + mix));
    axis_of_pair.push_back(static_cast<uint8_t>(axis));
  }
  Settings settings = simdrope_settings_of(2 * CountPairs(params),
                                           params.mode == kNormal ? kInterleaved : kHalf, 0);
  settings.frequencies = frequencies.data();
  settings.amplitude = params.attn_factor *
                       (params.ext_factor != 0 ? 1 - 0.1 * std::log(double{params.freq_scale}) : 1);
  const Axes axes = PerPairAxes(axis_of_pair.data(), 4);
  if (HasAxes(params)) settings.axes = &axes;
  return Plan(settings);
}

}  // namespace simdrope::ggml
