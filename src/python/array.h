// An array argument, which may come from NumPy or from PyTorch.
#ifndef SIMDROPE_PYTHON_ARRAY_H_
#define SIMDROPE_PYTHON_ARRAY_H_

#include <nanobind/nanobind.h>

#include <string>

#include "python/array_view.h"
#include "python/errors.h"
#include "python/numpy_interop.h"

namespace simdrope::python {

// The view is valid until this is destroyed. The caller keeps the Python object alive.
class Array : public ArrayView {
 public:
  // The cache usages also accept int8, fp8 and uint8, and kReadMask accepts bool.
  enum Usage { kRead, kWrite, kReadCache, kWriteCache, kReadMask };

  Array(nb::handle object, const char* parameter_name, Usage usage = kRead);

  // For a PyTorch tensor on which the caller has made the checks of _torch.check_plain_tensor.
  struct Prevalidated {};
  Array(nb::handle tensor, const char* parameter_name, Prevalidated);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  nb::handle object() const { return object_; }
  bool is_torch() const { return is_torch_; }
  std::string FormatDtype() const;

  // Returns a new contiguous array from the same library, NumPy or PyTorch. If `dtype_name` is
  // null, it has this array's dtype.
  nb::object AllocateLike(const Shape& result_shape, const char* dtype_name = nullptr) const;

  // Tells PyTorch's autograd that the values changed.
  void MarkWritten() const;

 private:
  // Raises TypeError unless `usage` accepts the array's one-byte dtype.
  void ReadSingleByteType(Usage usage);

  nb::handle object_;
  ScopedBuffer buffer_;
  bool is_torch_ = false;
};

// Returns an array or a tensor unchanged, and converts anything else to a NumPy array.
nb::object ConvertToArray(nb::handle values);

// An argument of positions or slots, which may also be a list or a range.
struct IndexArray {
  IndexArray(nb::handle values, const char* name)
      : object(ConvertToArray(values)), array(object, name) {}

  nb::object object;
  Array array;
};

// Raises TypeError unless `array` is float32, float16 or bfloat16.
inline void RequireFloatType(const Array& array) {
  if (array.type == SIMDROPE_F32 || array.type == SIMDROPE_F16 || array.type == SIMDROPE_BF16)
    return;
  ThrowTypeError(QuoteName(array.name) + " must be float32, float16 or bfloat16, but has dtype " +
                 array.FormatDtype());
}

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_ARRAY_H_
