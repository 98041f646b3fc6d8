// A RoPE node's parameters, and the plan that computes the same rotation as ggml's kernel.
#ifndef SIMDROPE_GGML_ROPE_PARAMS_H_
#define SIMDROPE_GGML_ROPE_PARAMS_H_

#include <cstdint>
#include <cstring>

#include "ggml/node_error.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::ggml {

// ggml_tensor::op_params of a RoPE node. Older versions leave `untruncated` and `offset` at 0.
struct RopeParams {
  int32_t unused;
  int32_t n_dims;
  int32_t mode;
  int32_t untruncated;
  int32_t n_ctx_orig;
  float freq_base, freq_scale, ext_factor, attn_factor, beta_fast, beta_slow;
  int32_t sections[4];
  int32_t offset;
};

inline RopeParams ReadRopeParams(const GgmlTensor& node) {
  static_assert(sizeof(RopeParams) == sizeof node.op_params);
  RopeParams params;
  std::memcpy(&params, node.op_params, sizeof params);
  return params;
}

// The values of GGML_ROPE_TYPE_*, which older versions of ggml.h do not all have.
enum RopeMode { kNormal = 0, kNeox = 2, kMrope = 8, kVision = 24, kImrope = 40 };

inline bool HasAxes(const RopeParams& params) { return (params.mode & kMrope) != 0; }

// In the vision mode, n_dims is half of the rotated width.
inline int64_t CountPairs(const RopeParams& params) {
  return params.mode == kVision ? params.n_dims : params.n_dims / 2;
}

// Returns false, and reports to `error`, if MakePlan cannot take `params`, which are those of
// `node`.
bool CheckRopeParams(const GgmlTensor& node, const RopeParams& params, NodeError& error);

// `factors` is null, or holds one frequency factor per pair.
Plan MakePlan(const RopeParams& params, const float* factors);

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_ROPE_PARAMS_H_
