// Chooses the stages of a tensor's pipeline.
#ifndef SIMDROPE_RUN_LOWER_STAGES_H_
#define SIMDROPE_RUN_LOWER_STAGES_H_

#include <cstddef>

#include "check/call.h"
#include "common/types.h"
#include "kernels/kernel_table.h"
#include "run/pipeline.h"

namespace simdrope {

inline JobNorm LowerNorm(const simdrope_tensor& tensor) {
  const simdrope_norm* norm = tensor.norm;
  if (norm == nullptr)
    return {JobNorm::kNone, {tensor.scale, 0}, nullptr, nullptr, SIMDROPE_F32, false, false};
  return {norm->kind == SIMDROPE_TOKEN_RMS_NORM ? JobNorm::kToken : JobNorm::kHead,
          {tensor.scale, static_cast<float>(norm->epsilon)},
          norm->weights,
          norm->biases,
          norm->type,
          norm->add_one != 0,
          HasParameters(*norm) && CountNormParameters(tensor) != tensor.head_dim};
}

// Writes the stages between the load and the store to `stages`, and returns their count.
inline size_t LowerArithmetic(const Call& call, const simdrope_tensor& tensor,
                              const JobNorm& lowered_norm, Stage* stages) {
  const simdrope_norm* norm = tensor.norm;
  const bool has_norm = norm != nullptr || tensor.scale != 1;
  const bool has_rotation = tensor.rotate != 0;
  const bool is_norm_after_rotation = norm != nullptr && norm->after_rotation != 0 && has_rotation;
  const bool fuses_norm = has_norm && has_rotation && !is_norm_after_rotation &&
                          !lowered_norm.per_head && lowered_norm.biases == nullptr;
  const bool is_forward = call.direction == SIMDROPE_FORWARD;

  size_t stage_count = 0;
  const auto add_stage = [&](Stage stage) { stages[stage_count++] = stage; };
  const auto add_norm = [&] {
    if (norm != nullptr && norm->kind == SIMDROPE_LAYER_NORM) add_stage(Stage::kCenter);
    if (!fuses_norm) add_stage(Stage::kNorm);
  };
  if (HasHadamard(tensor) && (call.is_shift || !is_forward)) add_stage(Stage::kHadamard);
  if (has_norm && !is_norm_after_rotation) add_norm();
  if (has_rotation) add_stage(fuses_norm ? Stage::kNormAndRotate : Stage::kRotate);
  if (is_norm_after_rotation) add_norm();
  if (HasHadamard(tensor) && (call.is_shift || is_forward)) add_stage(Stage::kHadamard);
  return stage_count;
}

// Whether a stage has a kernel that reads the type `src` and writes the type `dst`.
inline bool SupportsTypes(Stage stage, simdrope_type src, simdrope_type dst) {
  if (stage == Stage::kQuantize) return src == SIMDROPE_F32;
  if (IsCacheType(src) || IsCacheType(dst)) return false;
  if (stage == Stage::kHadamard) return src == SIMDROPE_F32 && dst == SIMDROPE_F32;
  return (stage != Stage::kRotate && stage != Stage::kNormAndRotate) || HasRotateKernel(src, dst);
}

inline void LowerStages(const Call& call, const simdrope_tensor& tensor, Pipeline& pipeline) {
  pipeline.norm = LowerNorm(tensor);
  pipeline.hadamard = static_cast<size_t>(GetStatedHadamard(tensor));  // unused if there is none
  // A shift is linear, so it can work in the cache's own units.
  const float cache_scale = GetStatedCacheScale(tensor);
  pipeline.cache_scale = call.is_shift || cache_scale == SIMDROPE_UNSTATED ? 1 : cache_scale;
  Stage* stages = pipeline.stages;
  size_t stage_count = LowerArithmetic(call, tensor, pipeline.norm, stages);
  pipeline.stage_count = stage_count;
  // A fast path for the most common store, which is one stage. The tests below would add 10 ns to
  // it.
  if (stage_count == 1 && !HasHadamard(tensor) && !IsCacheType(tensor.dst_type) &&
      HasRotateKernel(tensor.src_type, tensor.dst_type))
    return;
  // If the last stage cannot write the destination's type, add one that does. Then the same for the
  // first stage and the source.
  if (stage_count == 0 || !SupportsTypes(stages[stage_count - 1], SIMDROPE_F32, tensor.dst_type))
    stages[stage_count++] = IsCacheType(tensor.dst_type) ? Stage::kQuantize : Stage::kConvert;
  if (!SupportsTypes(stages[0], tensor.src_type,
                     stage_count == 1 ? tensor.dst_type : SIMDROPE_F32)) {
    for (size_t i = stage_count++; i != 0; --i) stages[i] = stages[i - 1];
    stages[0] = IsCacheType(tensor.src_type) ? Stage::kDequantize : Stage::kConvert;
  }
  pipeline.stage_count = stage_count;
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_LOWER_STAGES_H_
