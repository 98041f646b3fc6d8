#include "python/table_argument.h"

namespace simdrope::python {

void TableArgument::CheckArrays() const {
  if (cos.shape.rank < 2) cos.ThrowShapeError("have shape [..., rows, pairs]");
  RequireFloatType(cos);
  if (cos.type != sin.type) {
    ThrowTypeError("`cos` and `sin` must have the same dtype, but have " + cos.FormatDtype() +
                   " and " + sin.FormatDtype());
  }
  if (!HaveSameShape(cos, sin))
    sin.ThrowShapeError("have the shape of `cos`, " + cos.shape.Format());
  if (!HaveSameStrides(cos, sin)) {
    ThrowValueError("`cos` and `sin` must have the same element strides, but have " +
                    cos.FormatStrides() + " and " + sin.FormatStrides());
  }
}

}  // namespace simdrope::python
