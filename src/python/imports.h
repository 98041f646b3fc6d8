// Access to Python modules from C++.
//
// Never import in the initialiser of a function-local static. An import releases the GIL while the
// static's guard is held, so two threads could deadlock.
#ifndef SIMDROPE_PYTHON_IMPORTS_H_
#define SIMDROPE_PYTHON_IMPORTS_H_

#include <nanobind/nanobind.h>

namespace simdrope::python {

namespace nb = nanobind;

inline nb::object ImportAttribute(const char* module_name, const char* attribute_name) {
  return nb::module_::import_(module_name).attr(attribute_name);
}

// Returns the module if the program has already imported it, and otherwise None.
inline nb::object FindImportedModule(const char* name) {
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
  return module != nullptr ? nb::borrow(module) : nb::none();
}

// Returns the only instance of T, whose constructor may import. The GIL guards the pointer. The
// instance is never destroyed, because this module lives as long as the interpreter.
template <class T>
const T& GetSingleton() {
  static const T* instance = nullptr;
  if (instance == nullptr) instance = new T;
  return *instance;
}

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_IMPORTS_H_
