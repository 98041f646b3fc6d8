// Checks on enum fields. Each error message names the actual value and the allowed values.
#ifndef SIMDROPE_COMMON_ENUM_CHECKS_H_
#define SIMDROPE_COMMON_ENUM_CHECKS_H_

#include <initializer_list>

#include "common/error.h"
#include "common/types.h"
#include "compiler.h"

namespace simdrope {

SIMDROPE_COLD void DescribeInvalidEnum(const char* name, int value,
                                       std::initializer_list<int> allowed,
                                       ErrorContext& error_context);

template <int... kAllowed>
bool CheckEnum(const char* name, int value, ErrorContext& error_context) {
  if (((value == kAllowed) || ...)) return true;
  DescribeInvalidEnum(name, value, {kAllowed...}, error_context);
  return false;
}

inline bool CheckElementType(const char* name, simdrope_type type, ErrorContext& error_context) {
  return CheckEnum<SIMDROPE_F32, SIMDROPE_F16, SIMDROPE_BF16>(name, type, error_context);
}

inline bool CheckTensorType(const char* name, simdrope_type type, ErrorContext& error_context) {
  return CheckEnum<SIMDROPE_F32, SIMDROPE_F16, SIMDROPE_BF16, SIMDROPE_Q8_0, SIMDROPE_Q4_0,
                   SIMDROPE_F8_E4M3, SIMDROPE_I8>(name, type, error_context);
}

}  // namespace simdrope

#endif  // SIMDROPE_COMMON_ENUM_CHECKS_H_
