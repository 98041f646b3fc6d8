// Checks on a cache's number format. The caller prepends the argument's name to a message.
#ifndef SIMDROPE_COMMON_CACHE_CHECKS_H_
#define SIMDROPE_COMMON_CACHE_CHECKS_H_

#include <cstdint>

#include "common/enum_name.h"
#include "common/error.h"
#include "common/types.h"

namespace simdrope {

inline constexpr int kMinHadamardSize = 32;
inline constexpr int kMaxHadamardSize = 512;

// Both accept SIMDROPE_UNSTATED.
bool CheckHadamardSize(const char* name, int size, int64_t head_dim, ErrorContext& error_context);
bool CheckScaleValue(const char* name, float scale, simdrope_type type,
                     ErrorContext& error_context);

// For a size or a stride of a q8_0 or q4_0 array.
inline bool CheckBlockMultiple(const char* name, int64_t element_count, simdrope_type type,
                               ErrorContext& error_context) {
  return element_count % int64_t{kBlockElements} == 0 ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(
             error_context,
             ".%s is %" PRId64
             ", which would split a block of %s; it must be a multiple of %zu elements",
             name, element_count, EnumName(type).c_str(), kBlockElements);
}

}  // namespace simdrope

#endif  // SIMDROPE_COMMON_CACHE_CHECKS_H_
