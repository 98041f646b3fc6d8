// Error reporting. A check returns false on failure, and records the status and the message in an
// ErrorContext.
#ifndef SIMDROPE_COMMON_ERROR_H_
#define SIMDROPE_COMMON_ERROR_H_

#include <cinttypes>
#include <cstddef>

#include "compiler.h"
#include "simdrope/simdrope.h"

namespace simdrope {

struct ErrorContext {
  simdrope_error* error;  // the caller's; may be null
  simdrope_status status = SIMDROPE_INVALID_ARGUMENT;
};

SIMDROPE_COLD SIMDROPE_PRINTF(2) void SetErrorMessage(ErrorContext& error_context,
                                                      const char* format, ...);

// Prepends text to the message of a failed check, usually the name of the enclosing argument.
SIMDROPE_COLD SIMDROPE_PRINTF(2) void PrependErrorMessage(ErrorContext& error_context,
                                                          const char* format, ...);

// Each macro records an error and evaluates to false. They are macros so that the compiler both
// checks the format and sees that result.
#define SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, ...) \
  (::simdrope::SetErrorMessage(error_context, __VA_ARGS__), false)
#define SIMDROPE_PREPEND_ERROR(error_context, ...) \
  (::simdrope::PrependErrorMessage(error_context, __VA_ARGS__), false)
// For a request that is valid, but exceeds one of the library's limits.
#define SIMDROPE_UNSUPPORTED_ERROR(error_context, ...) \
  ((error_context).status = SIMDROPE_UNSUPPORTED,      \
   ::simdrope::SetErrorMessage(error_context, __VA_ARGS__), false)

// Checks a public struct's pointer and its `size` field. The message omits the expected size on
// purpose: a caller who set it by hand would also miss the other fields' defaults.
template <class Struct>
bool CheckStruct(const Struct* value, const char* name, const char* constructor,
                 ErrorContext& error_context) {
  if (value == nullptr) return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "%s is null", name);
  if (value->size == sizeof(Struct)) return true;
  return SIMDROPE_INVALID_ARGUMENT_ERROR(
      error_context,
      "%s.size is %zu, which is not this library's. Make the struct with a "
      "constructor such as %s, which the library exports too, and use the "
      "header of version %d.%d",
      name, value->size, constructor, SIMDROPE_VERSION_MAJOR, SIMDROPE_VERSION_MINOR);
}

}  // namespace simdrope

#endif  // SIMDROPE_COMMON_ERROR_H_
