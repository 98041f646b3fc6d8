#include "common/cache_checks.h"

#include <cmath>

namespace simdrope {

bool CheckHadamardSize(const char* name, int size, int64_t head_dim, ErrorContext& error_context) {
  if (size == 0 || size == SIMDROPE_UNSTATED) return true;
  if (size < 2 || (size & (size - 1)) != 0) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        "%s is %d; it must be 0, or the size of a group: a power of two from %d to %d", name, size,
        kMinHadamardSize, kMaxHadamardSize);
  }
  if ((head_dim & (size - 1)) != 0) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           ".head_dim is %" PRId64
                                           ", which is not a whole number of Hadamard groups of %d",
                                           head_dim, size);
  }
  return (size >= kMinHadamardSize && size <= kMaxHadamardSize) ||
         SIMDROPE_UNSUPPORTED_ERROR(error_context, "%s is %d; a group has %d to %d elements", name,
                                    size, kMinHadamardSize, kMaxHadamardSize);
}

bool CheckScaleValue(const char* name, float scale, simdrope_type type,
                     ErrorContext& error_context) {
  if (scale == SIMDROPE_UNSTATED) return true;
  if (!std::isnormal(scale) || scale < 0) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "%s is %g; it must be finite, and at least 1.2e-38", name, double{scale});
  }
  return scale == 1 || (IsCacheType(type) && !HasBlocks(type)) ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                         "%s is %g, but the type is %s; only SIMDROPE_F8_E4M3 and "
                                         "SIMDROPE_I8 have one",
                                         name, double{scale}, EnumName(type).c_str());
}

}  // namespace simdrope
