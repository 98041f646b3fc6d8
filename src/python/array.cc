#include "python/array.h"

#include "python/torch_interop.h"

namespace simdrope::python {

Array::Array(nb::handle object, const char* parameter_name, Usage usage)
    : ArrayView(parameter_name), object_(object) {
  if (!TryReadNumpyArray(object, usage == kWrite || usage == kWriteCache, buffer_, *this)) {
    if (!IsTorchTensor(object)) {
      ThrowTypeError(QuoteName(name) + " must be a NumPy array or a PyTorch tensor, but has type " +
                     nb::inst_name(object).c_str());
    }
    is_torch_ = true;
    CheckPlainTensor(object, name);
    ReadTorchTensor(object, *this);
  }
  if (type == simdrope_type{}) ReadSingleByteType(usage);
}

Array::Array(nb::handle tensor, const char* parameter_name, Prevalidated /*unused*/)
    : ArrayView(parameter_name), object_(tensor), is_torch_(true) {
  ReadTorchTensor(tensor, *this);
  if (type == simdrope_type{}) ReadSingleByteType(kRead);
}

std::string Array::FormatDtype() const {
  const nb::object dtype = object_.attr("dtype");
  return nb::str(nb::handle(dtype)).c_str();
}

void Array::ReadSingleByteType(Usage usage) {
  const std::string dtype = FormatDtype();
  const std::string unqualified_dtype = dtype.substr(is_torch_ ? dtype.find('.') + 1 : 0);
  if (unqualified_dtype == "int8") type = SIMDROPE_I8;
  if (unqualified_dtype == "float8_e4m3fn") type = SIMDROPE_F8_E4M3;
  element_bytes = 1;
  if (usage == kReadMask) {
    if (unqualified_dtype != "bool")
      ThrowTypeError(QuoteName(name) +
                     " must be bool, float32, float16 or bfloat16, but has dtype " + dtype);
    type = SIMDROPE_BOOL;
    return;
  }
  const bool is_cache = usage == kReadCache || usage == kWriteCache;
  if (is_cache && (unqualified_dtype == "uint8" || type != simdrope_type{})) return;
  ThrowTypeError(QuoteName(name) + " has the unsupported dtype " + dtype +
                 ". Data must be float32, float16 or bfloat16, and positions int32, int64, float32 "
                 "or float64, in native byte order. A simdrope.Cache may also be int8, "
                 "float8_e4m3fn or uint8");
}

nb::object Array::AllocateLike(const Shape& result_shape, const char* dtype_name) const {
  const nb::object sizes = nb::steal(PyTuple_New(result_shape.rank));
  for (int i = 0; i < result_shape.rank; ++i)
    PyTuple_SetItem(sizes.ptr(), i, nb::int_(result_shape.sizes[i]).release().ptr());
  return is_torch_ ? AllocateTorchTensor(object_, sizes, dtype_name)
                   : AllocateNumpyArray(object_, name, sizes, dtype_name);
}

void Array::MarkWritten() const {
  if (is_torch_) IncrementTensorVersion(object_);
}

nb::object ConvertToArray(nb::handle values) {
  if (IsNumpyArray(values) || IsTorchTensor(values)) return nb::borrow(values);
  return ConvertToNumpyArray(values);
}

}  // namespace simdrope::python
