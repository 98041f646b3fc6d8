#include "python/errors.h"

#include <new>

namespace simdrope::python {

void ThrowValueError(const std::string& message) { throw nb::value_error(message.c_str()); }

void ThrowTypeError(const std::string& message) { throw nb::type_error(message.c_str()); }

void ThrowIfError(const Status& status) {
  if (status.code() == SIMDROPE_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status.code() == SIMDROPE_NO_ROPE) throw NoRope(status.message());
  if (!status.ok()) ThrowValueError(status.message());
}

std::string FormatRepr(nb::handle object) { return nb::repr(object).c_str(); }

std::string QuoteName(const std::string& name) { return '`' + name + '`'; }

}  // namespace simdrope::python
