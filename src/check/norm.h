// Checks on a tensor's norm and scale. The caller prepends "tensors[i]" to the error messages.
#ifndef SIMDROPE_CHECK_NORM_H_
#define SIMDROPE_CHECK_NORM_H_

#include <cfloat>
#include <cmath>

#include "check/call.h"
#include "check/counts.h"
#include "common/enum_checks.h"
#include "common/error.h"

namespace simdrope {

inline bool CheckScale(float scale, ErrorContext& error_context) {
  return (std::isfinite(scale) && scale != 0) ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, ".scale is %g; it must be finite and not 0",
                                         double{scale});
}

inline bool CheckParameterCount(const simdrope_tensor& tensor, ErrorContext& error_context) {
  const simdrope_norm& norm = *tensor.norm;
  const int64_t count = CountNormParameters(tensor);
  // A model whose norm covers the token has a weight for each element. Fewer weights would be the
  // caller's mistake.
  const bool allows_shared_weights = norm.kind != SIMDROPE_TOKEN_RMS_NORM;
  if ((allows_shared_weights && count == tensor.head_dim) ||
      IsProduct(count, tensor.heads, tensor.head_dim))
    return true;
  return SIMDROPE_INVALID_ARGUMENT_ERROR(
      error_context,
      ".norm.count is %" PRId64 ", but the tensor has %" PRId64 " heads of %" PRId64
      ". It takes a weight for each element of %s",
      norm.count, tensor.heads, tensor.head_dim,
      allows_shared_weights ? "one head, or of all" : "all the heads");
}

inline bool CheckNormFields(const simdrope_tensor& tensor, ErrorContext& error_context) {
  const simdrope_norm& norm = *tensor.norm;
  if (!CheckStruct(&norm, ".norm", "simdrope_rms_norm", error_context)) return false;
  if (std::isnan(norm.epsilon) || norm.epsilon < 0 || norm.epsilon > FLT_MAX) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, ".norm.epsilon is %g; it must be a finite float, and not negative",
        norm.epsilon);
  }
  if (!CheckEnum<SIMDROPE_RMS_NORM, SIMDROPE_TOKEN_RMS_NORM, SIMDROPE_LAYER_NORM>(
          ".norm.kind", norm.kind, error_context))
    return false;
  if (norm.kind == SIMDROPE_TOKEN_RMS_NORM && norm.after_rotation != 0) {
    return SIMDROPE_UNSUPPORTED_ERROR(
        error_context,
        ".norm.after_rotation is set, which SIMDROPE_TOKEN_RMS_NORM does not support. "
        "Make a second call for the norm, with rotate = 0");
  }
  return !HasParameters(norm) || (CheckElementType(".norm.type", norm.type, error_context) &&
                                  CheckParameterCount(tensor, error_context));
}

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_NORM_H_
