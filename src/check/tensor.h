// Checks on one tensor's fields, which must be valid even in a call with no tokens. The caller
// prepends "tensors[i]" to the error messages.
#ifndef SIMDROPE_CHECK_TENSOR_H_
#define SIMDROPE_CHECK_TENSOR_H_

#include <cstdint>

#include "check/call.h"
#include "check/counts.h"
#include "check/format.h"
#include "check/norm.h"
#include "check/slots.h"
#include "common/enum_checks.h"
#include "common/enum_name.h"
#include "kernels/kernel_table.h"

namespace simdrope {

// Checks the fields that request optional stages. Needed only if IsPlainRotation is false.
inline bool CheckStageFields(const Call& call, const simdrope_tensor& tensor,
                             ErrorContext& error_context) {
  const bool is_scaled = tensor.norm != nullptr || tensor.scale != 1;
  if (call.is_shift && (is_scaled || tensor.rotate == 0)) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, " has a norm, a scale (%g) or rotate = 0, which a shift does not take",
        double{tensor.scale});
  }
  if (!CheckScale(tensor.scale, error_context)) return false;
  if (tensor.head_dim < 1) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, ".head_dim is %" PRId64 "; it must be positive", tensor.head_dim);
  }
  if ((is_scaled || HasHadamard(tensor) || HasCacheFormat(tensor)) &&
      tensor.head_dim > SIMDROPE_MAX_NORM_HEAD_DIM) {
    return SIMDROPE_UNSUPPORTED_ERROR(
        error_context,
        ".head_dim is %" PRId64
        "; the maximum with a norm, a scale, a Hadamard transform, a cache type "
        "or an element stride is %d",
        tensor.head_dim, SIMDROPE_MAX_NORM_HEAD_DIM);
  }
  if (!CheckFormat(call, tensor, error_context)) return false;
  return (tensor.norm == nullptr || CheckNormFields(tensor, error_context)) &&
         (tensor.slots == nullptr || CheckSlotFields(*tensor.slots, error_context));
}

inline bool CheckTensorFields(const Call& call, const simdrope_tensor& tensor,
                              ErrorContext& error_context) {
  if (!CheckStruct(&tensor, "", "simdrope_dense", error_context)) return false;
  if (!CheckTensorType(".src_type", tensor.src_type, error_context) ||
      !CheckTensorType(".dst_type", tensor.dst_type, error_context)) {
    if (tensor.dst != nullptr || tensor.dst_type != simdrope_type{}) return false;
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        " was made from a cache descriptor that is null or not initialised. "
        "Make the descriptor with simdrope_describe_cache");
  }
  if (!HasRotateKernel(tensor.src_type, tensor.dst_type) && tensor.rotate != 0 &&
      tensor.head_dim > SIMDROPE_MAX_NORM_HEAD_DIM) {
    return SIMDROPE_UNSUPPORTED_ERROR(
        error_context, ".head_dim is %" PRId64 "; the maximum in a rotation from %s to %s is %d",
        tensor.head_dim, EnumName(tensor.src_type).c_str(), EnumName(tensor.dst_type).c_str(),
        SIMDROPE_MAX_NORM_HEAD_DIM);
  }
  if (tensor.heads < 0) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, ".heads is %" PRId64 ", which is negative", tensor.heads);
  }
  if (!IsPlainRotation(tensor) && !CheckStageFields(call, tensor, error_context)) return false;
  if (!CheckCounts(call, tensor, error_context)) return false;
  if (tensor.rotate == 0) return true;
  const auto rotary_dim = static_cast<int64_t>(2 * call.plan->pair_count);
  if (tensor.head_dim >= rotary_dim && tensor.rotary_offset >= 0 &&
      tensor.rotary_offset <= tensor.head_dim - rotary_dim) {
    return true;
  }
  return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                         ".head_dim is %" PRId64
                                         ", which does not hold the plan's %" PRId64
                                         " rotary elements at rotary_offset %" PRId64,
                                         tensor.head_dim, rotary_dim, tensor.rotary_offset);
}

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_TENSOR_H_
