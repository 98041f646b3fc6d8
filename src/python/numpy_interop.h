// Reads and allocates NumPy arrays.
#ifndef SIMDROPE_PYTHON_NUMPY_INTEROP_H_
#define SIMDROPE_PYTHON_NUMPY_INTEROP_H_

#include <nanobind/nanobind.h>

#include "python/array_view.h"

namespace simdrope::python {

namespace nb = nanobind;

// A buffer-protocol export, which keeps an array's memory valid until it is destroyed.
struct ScopedBuffer : Py_buffer {
  ScopedBuffer() : Py_buffer{} {}
  ~ScopedBuffer() { PyBuffer_Release(this); }
};

// Makes a missing NumPy fail the import of this module, and not its first call.
void ImportNumpy();

bool IsNumpyArray(nb::handle object);

// Returns false if `object` is not a NumPy array. Otherwise fills `view`, whose type stays 0 unless
// the dtype is a supported one of 2 bytes or more.
bool TryReadNumpyArray(nb::handle object, bool must_be_writable, ScopedBuffer& buffer,
                       ArrayView& view);

// Returns an uninitialised array. If `dtype_name` is null, it has the dtype of `prototype`.
nb::object AllocateNumpyArray(nb::handle prototype, const char* prototype_name, nb::handle sizes,
                              const char* dtype_name);

// Converts a list, a range or a number.
nb::object ConvertToNumpyArray(nb::handle values);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_NUMPY_INTEROP_H_
