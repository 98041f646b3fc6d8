// The `cos` and `sin` arguments of a call.
#ifndef SIMDROPE_PYTHON_TABLE_ARGUMENT_H_
#define SIMDROPE_PYTHON_TABLE_ARGUMENT_H_

#include <cstdint>
#include <optional>

#include "python/array.h"
#include "python/call.h"
#include "python/table_columns.h"

namespace simdrope::python {

struct TableArgument {
  // `tags` is empty, or Array::Prevalidated.
  template <class... Tags>
  TableArgument(nb::handle cos_object, nb::handle sin_object, std::optional<int64_t> rotary_dim,
                simdrope_pairing pairing, TableLayoutName layout, Tags... tags)
      : cos(cos_object, "cos", tags...), sin(sin_object, "sin", tags...) {
    CheckArrays();
    columns = SelectColumns(cos, sin, rotary_dim, pairing, layout);
  }

  // Raises unless `cos` and `sin` have rows and columns, and the same float type, shape and
  // strides.
  void CheckArrays() const;

  // The call's positions must have been set.
  void AttachTo(Call& call) const {
    CheckDoubledRows(cos, sin, columns, call.GetRowSelection());
    call.SetTable(cos, sin, columns);
  }

  Array cos, sin;
  TableColumns columns;
};

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_TABLE_ARGUMENT_H_
