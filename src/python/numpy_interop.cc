#include "python/numpy_interop.h"

#include <string>
#include <string_view>

#include "python/errors.h"
#include "python/imports.h"

namespace simdrope::python {
namespace {

struct NumpyHandles {
  nb::handle ndarray = ImportAttribute("numpy", "ndarray").release();
  nb::handle empty = ImportAttribute("numpy", "empty").release();
  nb::handle asarray = ImportAttribute("numpy", "asarray").release();
  nb::handle dtype = nb::str("dtype").release();
};

const NumpyHandles& GetNumpy() { return GetSingleton<NumpyHandles>(); }

simdrope_type ParseBufferFormat(std::string_view format, int64_t element_bytes) {
  // Unaligned arrays and arrays over ctypes memory have a prefix for the native byte order.
  const std::string_view native_order = PY_LITTLE_ENDIAN ? "@=<" : "@=>!";
  if (format.size() == 2 && native_order.find(format[0]) != std::string_view::npos)
    format.remove_prefix(1);
  if (format == "f") return SIMDROPE_F32;
  if (format == "e") return SIMDROPE_F16;
  if (format == "d") return SIMDROPE_F64;
  if (format == "i" || format == "l" || format == "q")
    return element_bytes == 4 ? SIMDROPE_I32 : SIMDROPE_I64;
  return {};
}

// Whether `array` has the dtype `name` of the ml_dtypes package, which JAX and ONNX use.
bool HasMlDtype(nb::handle array, const char* name) {
  const nb::object module = FindImportedModule("ml_dtypes");
  return !module.is_none() && nb::getattr(array, GetNumpy().dtype).equal(module.attr(name));
}

}  // namespace

void ImportNumpy() { GetNumpy(); }

bool IsNumpyArray(nb::handle object) {
  return PyObject_TypeCheck(object.ptr(),
                            reinterpret_cast<PyTypeObject*>(GetNumpy().ndarray.ptr()));
}

// The buffer protocol takes a fraction of the time of DLPack.
bool TryReadNumpyArray(nb::handle object, bool must_be_writable, ScopedBuffer& buffer,
                       ArrayView& view) {
  if (!IsNumpyArray(object)) return false;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_RECORDS_RO) == 0) {
    view.type = ParseBufferFormat(buffer.format, buffer.itemsize);
  } else {
    // The protocol has no format string for the ml_dtypes types, so request a buffer without one.
    PyErr_Clear();
    const bool is_bfloat16 = HasMlDtype(object, "bfloat16");
    if (!is_bfloat16 && !HasMlDtype(object, "float8_e4m3fn")) return true;
    if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_STRIDED_RO) != 0) throw nb::python_error();
    if (is_bfloat16) view.type = SIMDROPE_BF16;
  }
  if (must_be_writable && buffer.readonly != 0)
    ThrowValueError(QuoteName(view.name) + " must be writable, but is read-only");
  const int64_t element_bytes = buffer.itemsize;
  view.data = static_cast<char*>(buffer.buf);
  view.element_bytes = element_bytes;
  view.SetRank(static_cast<size_t>(buffer.ndim));
  if (view.type == simdrope_type{} && element_bytes != 1) return true;
  for (int i = 0; i < view.shape.rank; ++i) {
    const int64_t byte_stride = buffer.strides[i];
    view.shape.sizes[i] = buffer.shape[i];
    view.strides[i] = byte_stride / element_bytes;
    if (byte_stride % element_bytes != 0) {
      ThrowValueError(QuoteName(view.name) +
                      " must have strides that are multiples of its element size (" +
                      std::to_string(element_bytes) + " bytes), but has a stride of " +
                      std::to_string(byte_stride) + " bytes");
    }
  }
  return true;
}

nb::object AllocateNumpyArray(nb::handle prototype, const char* prototype_name, nb::handle sizes,
                              const char* dtype_name) {
  const NumpyHandles& numpy = GetNumpy();
  if (dtype_name == nullptr) return numpy.empty(sizes, nb::getattr(prototype, numpy.dtype));
  if (std::string_view(dtype_name) == "bfloat16" && FindImportedModule("ml_dtypes").is_none()) {
    ThrowTypeError(
        "`dtype` is \"bfloat16\", but NumPy has no bfloat16: import ml_dtypes, or pass " +
        QuoteName(prototype_name) + " as a PyTorch tensor");
  }
  return numpy.empty(sizes, nb::str(dtype_name));
}

nb::object ConvertToNumpyArray(nb::handle values) {
  const nb::object array = GetNumpy().asarray(values);
  // NumPy infers float64 for an empty list.
  return nb::cast<size_t>(array.attr("size")) == 0 ? array.attr("astype")("int64") : array;
}

}  // namespace simdrope::python
