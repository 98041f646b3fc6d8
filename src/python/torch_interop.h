// Reads and allocates PyTorch tensors, without linking PyTorch. Only IsTorchTensor may be called
// before the program has imported torch.
#ifndef SIMDROPE_PYTHON_TORCH_INTEROP_H_
#define SIMDROPE_PYTHON_TORCH_INTEROP_H_

#include <nanobind/nanobind.h>

#include "python/array_view.h"

namespace simdrope::python {

namespace nb = nanobind;

bool IsTorchTensor(nb::handle object);

// Calls check_plain_tensor in simdrope/_torch.py.
void CheckPlainTensor(nb::handle tensor, const char* parameter_name);

// Fills `view`, whose type stays 0 unless the dtype is a supported one of 2 bytes or more.
void ReadTorchTensor(nb::handle tensor, ArrayView& view);

// Returns an uninitialised tensor. If `dtype_name` is null, it has the dtype of `prototype`.
nb::object AllocateTorchTensor(nb::handle prototype, nb::handle sizes, const char* dtype_name);

// Tells autograd that the tensor's values have changed.
void IncrementTensorVersion(nb::handle tensor);

int GetTorchThreadCount();

// The address of GOMP_parallel in PyTorch's OpenMP runtime, or null if it has none.
void* FindTorchOpenmpEntry();

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_TORCH_INTEROP_H_
