// The arguments of a call, with defaults for those that the caller omitted.
#ifndef SIMDROPE_CHECK_CALL_H_
#define SIMDROPE_CHECK_CALL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/types.h"
#include "plan/plan.h"
#include "simdrope/simdrope.h"

namespace simdrope {

// Pass it only to inline functions. If its address escapes, the compiler keeps it in memory and
// stops treating its fields as constants.
struct Call {
  const simdrope_plan* plan;
  const simdrope_tensor* tensors;
  size_t tensor_count;
  const simdrope_positions* positions;
  int64_t batch_size;
  int64_t token_count;
  int part;
  int part_count;
  simdrope_direction direction;
  const simdrope_table* table;
  bool is_shift;
  bool check_only;
  bool keep_in_cache;

  bool HasTokens() const { return batch_size != 0 && token_count != 0; }
  bool IsEmpty() const {
    for (size_t i = 0; i < tensor_count; ++i) {
      if (tensors[i].heads != 0) return !HasTokens();
    }
    return true;
  }
};

// The arguments must have passed CheckCommonArguments. The result has no tensors yet.
inline Call MakeCall(const simdrope_plan* plan, const simdrope_positions* positions,
                     const simdrope_options* options) {
  Call call = {plan,
               nullptr,
               0,
               positions,
               positions->batch,
               positions->tokens,
               0,
               1,
               SIMDROPE_FORWARD,
               nullptr,
               false,
               false,
               false};
  if (options == nullptr) return call;
  call.part = options->part;
  call.part_count = options->parts;
  call.direction = options->direction;
  call.table = options->table;
  call.check_only = options->check_only != 0;
  call.keep_in_cache = options->keep_in_cache != 0;
  return call;
}

inline bool HasValues(const simdrope_positions& positions) {
  return positions.kind == SIMDROPE_SEQUENCE_STARTS || positions.kind == SIMDROPE_IDS;
}

// The number of distinct coordinates of a token: 1 if all axes share a value.
inline int64_t CountAxes(const Call& call) {
  return !HasValues(*call.positions) || call.positions->axis_stride == 0 ? 1
                                                                         : call.plan->axis_count;
}

// Whether a tensor's heads are quantised or have an element stride.
inline bool HasCacheFormat(const simdrope_tensor& tensor) {
  return IsCacheType(tensor.src_type) || IsCacheType(tensor.dst_type) ||
         tensor.dst_element_stride != 1;
}

// The Hadamard group size that the tensor or its cache's descriptor states, else SIMDROPE_UNSTATED.
// The two agree once they are checked.
inline int GetStatedHadamard(const simdrope_tensor& tensor) {
  return std::max(tensor.hadamard, tensor.dst_format.hadamard);
}

inline bool HasHadamard(const simdrope_tensor& tensor) { return GetStatedHadamard(tensor) > 0; }

// The fp8 or int8 scale that the tensor or its cache's descriptor states, else SIMDROPE_UNSTATED.
inline float GetStatedCacheScale(const simdrope_tensor& tensor) {
  return std::max(tensor.cache_scale, tensor.dst_format.scale);
}

// Whether the tensor and its cache's descriptor both leave the Hadamard size and the scale
// unstated.
inline bool HasDefaultFormat(const simdrope_tensor& tensor) {
  return (tensor.hadamard & tensor.dst_format.hadamard) == SIMDROPE_UNSTATED &&
         tensor.cache_scale == SIMDROPE_UNSTATED && tensor.dst_format.scale == SIMDROPE_UNSTATED;
}

// Whether a tensor requests only a rotation, a type conversion, and optionally slots.
inline bool IsRotationOnly(const simdrope_tensor& tensor) {
  return tensor.norm == nullptr && tensor.scale == 1 && tensor.rotate != 0 &&
         !HasHadamard(tensor) && !HasCacheFormat(tensor);
}

inline bool IsPlainRotation(const simdrope_tensor& tensor) {
  return HasDefaultFormat(tensor) && IsRotationOnly(tensor) && tensor.slots == nullptr;
}

// The number of weights in a tensor's norm, which is also the number of biases.
inline int64_t CountNormParameters(const simdrope_tensor& tensor) {
  return tensor.norm->count == SIMDROPE_UNSTATED ? tensor.head_dim : tensor.norm->count;
}

inline bool HasParameters(const simdrope_norm& norm) {
  return norm.weights != nullptr || norm.biases != nullptr;
}

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_CALL_H_
