#include "common/error.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace simdrope {

void SetErrorMessage(ErrorContext& error_context, const char* format, ...) {
  simdrope_error* error = error_context.error;
  if (error == nullptr) return;
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
}

void PrependErrorMessage(ErrorContext& error_context, const char* format, ...) {
  simdrope_error* error = error_context.error;
  if (error == nullptr) return;
  const simdrope_error previous = *error;
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  const size_t length = std::strlen(error->message);
  const size_t capacity = sizeof error->message - length;
  std::snprintf(error->message + length, capacity, "%.*s", static_cast<int>(capacity - 1),
                previous.message);
}

}  // namespace simdrope
