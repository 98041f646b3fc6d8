// Errors about a Cache's scale and Hadamard transform, with advice in Python's spelling.
#ifndef SIMDROPE_PYTHON_FORMAT_ERRORS_H_
#define SIMDROPE_PYTHON_FORMAT_ERRORS_H_

#include <cstddef>

#include "python/operand.h"

namespace simdrope::python {

// For a call that the library has refused, and whose message names C functions. Raises ValueError
// if the operands have such an error, and otherwise returns.
void ThrowIfFormatError(const Operand* const* operands, size_t count, bool is_shift,
                        simdrope_direction direction);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_FORMAT_ERRORS_H_
