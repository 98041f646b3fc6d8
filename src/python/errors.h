// Python exceptions, and the conversion of a library status to one.
#ifndef SIMDROPE_PYTHON_ERRORS_H_
#define SIMDROPE_PYTHON_ERRORS_H_

#include <nanobind/nanobind.h>

#include <stdexcept>
#include <string>

#include "simdrope/simdrope.hpp"

namespace simdrope::python {

namespace nb = nanobind;

// Becomes simdrope.NoRope in Python.
struct NoRope : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] void ThrowValueError(const std::string& message);
[[noreturn]] void ThrowTypeError(const std::string& message);

// Raises MemoryError, NoRope or ValueError unless `status` is OK.
void ThrowIfError(const Status& status);

// Python's repr(object). Requires the GIL.
std::string FormatRepr(nb::handle object);

// Returns `name` in backticks, as error messages spell a parameter.
std::string QuoteName(const std::string& name);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_ERRORS_H_
