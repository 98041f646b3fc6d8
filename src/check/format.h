// Checks on a tensor's Hadamard transform, cache type, cache scale and element stride.
#ifndef SIMDROPE_CHECK_FORMAT_H_
#define SIMDROPE_CHECK_FORMAT_H_

#include <cstddef>

#include "check/call.h"
#include "common/error.h"
#include "simdrope/simdrope.h"

namespace simdrope {

// The caller prepends "tensors[i]" to the error messages of these three. head_dim must be positive.
bool CheckHadamard(const simdrope_tensor& tensor, simdrope_direction direction, bool is_shift,
                   ErrorContext& error_context);
bool CheckCacheScale(const simdrope_tensor& tensor, ErrorContext& error_context);
bool CheckCacheFormat(const simdrope_tensor& tensor, bool is_shift, ErrorContext& error_context);

inline bool CheckFormat(const Call& call, const simdrope_tensor& tensor,
                        ErrorContext& error_context) {
  const auto is_none = [](int size) { return size == 0 || size == SIMDROPE_UNSTATED; };
  const bool has_no_hadamard = is_none(tensor.hadamard) && is_none(tensor.dst_format.hadamard);
  const bool has_no_scale =
      tensor.cache_scale == SIMDROPE_UNSTATED && tensor.dst_format.scale == SIMDROPE_UNSTATED;
  return (has_no_hadamard || CheckHadamard(tensor, call.direction, call.is_shift, error_context)) &&
         (has_no_scale || CheckCacheScale(tensor, error_context)) &&
         (!HasCacheFormat(tensor) || CheckCacheFormat(tensor, call.is_shift, error_context));
}

// Rejects a call in which a rotated tensor lacks, by default, the Hadamard transform that another
// one states: the attention scores of such a query and key would be wrong. Each tensor's fields
// must have been checked.
bool CheckHadamardAgreement(const simdrope_tensor* tensors, size_t tensor_count,
                            ErrorContext& error_context);

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_FORMAT_H_
