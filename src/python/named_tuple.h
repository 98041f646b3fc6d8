// Reads the NamedTuples of simdrope/_operands.py.
#ifndef SIMDROPE_PYTHON_NAMED_TUPLE_H_
#define SIMDROPE_PYTHON_NAMED_TUPLE_H_

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <string>

#include "python/errors.h"
#include "python/imports.h"

namespace simdrope::python {

// Returns a reference that is never released.
inline nb::handle ImportTupleClass(const char* class_name) {
  return ImportAttribute("simdrope._operands", class_name).release();
}

// A field's index is looked up once, by name. Reading each field as an attribute would add about a
// tenth to the time of a one-token store.
struct TupleField {
  TupleField(const char* class_name, const char* field_name)
      : name(std::string(class_name) + '.' + field_name),
        index(nb::cast<Py_ssize_t>(
            ImportTupleClass(class_name).attr("_fields").attr("index")(field_name))) {}

  std::string name;  // as in "Cache.scale"
  Py_ssize_t index;
};

// Whether `object` is an instance of `Fields::tuple_class`. Another library's class of the same
// name does not match.
template <class Fields>
bool IsTupleInstance(nb::handle object) {
  if (PyTuple_Check(object.ptr()) == 0) return false;
  auto* type = reinterpret_cast<PyTypeObject*>(GetSingleton<Fields>().tuple_class.ptr());
  return PyObject_TypeCheck(object.ptr(), type) != 0;
}

// The result is borrowed from `tuple`.
inline nb::handle GetField(nb::handle tuple, const TupleField& field) {
  PyObject* value = PyTuple_GetItem(tuple.ptr(), field.index);
  if (value == nullptr) throw nb::python_error();
  return value;
}

// Raises TypeError if the field does not convert to T.
template <class T>
T ReadField(nb::handle tuple, const TupleField& field) {
  T value;
  if (nb::try_cast(GetField(tuple, field), value)) return value;
  ThrowTypeError(QuoteName(field.name) + " has the wrong type or is out of range: it is " +
                 FormatRepr(GetField(tuple, field)));
}

// Returns SIMDROPE_UNSTATED for None. That constant is -1, so negative values are rejected here.
template <class T>
T ReadOptionalField(nb::handle tuple, const TupleField& field) {
  if (GetField(tuple, field).is_none()) return SIMDROPE_UNSTATED;
  const T value = ReadField<T>(tuple, field);
  if (value < 0) {
    ThrowValueError(QuoteName(field.name) + " must not be negative, but is " +
                    FormatRepr(GetField(tuple, field)));
  }
  return value;
}

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_NAMED_TUPLE_H_
