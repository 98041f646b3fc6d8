#include "python/torch_interop.h"

#include <utility>

#include "python/imports.h"

namespace simdrope::python {
namespace {

nb::object FindTorch() { return FindImportedModule("torch"); }

nb::handle InternString(const char* text) { return PyUnicode_InternFromString(text); }

nb::handle GetDtype(const char* name) { return nb::object(FindTorch().attr(name)).release(); }

struct TorchHandles {
  nb::handle check_plain_tensor =
      ImportAttribute("simdrope._torch", "check_plain_tensor").release();
  nb::handle data_ptr = InternString("data_ptr");
  nb::handle dtype = InternString("dtype");
  nb::handle shape = InternString("shape");
  nb::handle stride = InternString("stride");
  std::pair<nb::handle, simdrope_type> types[6] = {
      {GetDtype("bfloat16"), SIMDROPE_BF16}, {GetDtype("float32"), SIMDROPE_F32},
      {GetDtype("float16"), SIMDROPE_F16},   {GetDtype("int64"), SIMDROPE_I64},
      {GetDtype("int32"), SIMDROPE_I32},     {GetDtype("float64"), SIMDROPE_F64}};
};

}  // namespace

bool IsTorchTensor(nb::handle object) {
  const nb::object torch = FindTorch();
  return !torch.is_none() && nb::isinstance(object, torch.attr("Tensor"));
}

void CheckPlainTensor(nb::handle tensor, const char* parameter_name) {
  GetSingleton<TorchHandles>().check_plain_tensor(tensor, parameter_name);
}

// DLPack would take three times as long, and it rejects a torch.nn.Parameter.
void ReadTorchTensor(nb::handle tensor, ArrayView& view) {
  const auto& handles = GetSingleton<TorchHandles>();
  const nb::object dtype = nb::getattr(tensor, handles.dtype);
  const nb::object sizes = nb::getattr(tensor, handles.shape);
  const nb::object strides = tensor.attr(handles.stride)();
  view.data = static_cast<char*>(PyLong_AsVoidPtr(tensor.attr(handles.data_ptr)().ptr()));
  for (const auto& [torch_dtype, library_type] : handles.types) {
    if (dtype.is(torch_dtype)) view.type = library_type;
  }
  view.element_bytes = simdrope_bytes_of(view.type, 1);
  view.SetRank(nb::len(sizes));
  for (int i = 0; i < view.shape.rank; ++i) {
    view.shape.sizes[i] = nb::cast<int64_t>(nb::handle(PyTuple_GetItem(sizes.ptr(), i)));
    view.strides[i] = nb::cast<int64_t>(nb::handle(PyTuple_GetItem(strides.ptr(), i)));
  }
}

nb::object AllocateTorchTensor(nb::handle prototype, nb::handle sizes, const char* dtype_name) {
  if (dtype_name == nullptr) return prototype.attr("new_empty")(sizes);
  return prototype.attr("new_empty")(sizes, nb::arg("dtype") = FindTorch().attr(dtype_name));
}

void IncrementTensorVersion(nb::handle tensor) {
  FindTorch().attr("autograd").attr("graph").attr("increment_version")(tensor);
}

int GetTorchThreadCount() { return nb::cast<int>(FindTorch().attr("get_num_threads")()); }

void* FindTorchOpenmpEntry() {
  return PyLong_AsVoidPtr(ImportAttribute("simdrope._torch", "find_openmp_entry")().ptr());
}

}  // namespace simdrope::python
