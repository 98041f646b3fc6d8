// Selects the columns of a cos and sin table that a call reads. The arguments alone select them:
// the table's values are only a reason to refuse the call.
#ifndef SIMDROPE_PYTHON_TABLE_COLUMNS_H_
#define SIMDROPE_PYTHON_TABLE_COLUMNS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "python/array.h"

namespace simdrope::python {

// Pair i is in column i * step.
struct TableColumns {
  int64_t pairs;
  int64_t step;
};

// The `table_layout` argument: "concatenated", "interleaved" or None.
using TableLayoutName = std::optional<std::string_view>;

// The rows that a call reads: those that `positions` names or, if it is null, `token_count` rows
// from `start`.
struct RowSelection {
  int64_t start;
  int64_t token_count;
  const Array* positions;
};

// In both functions, `cos` and `sin` have one type, shape and strides.

// Raises ValueError if the arguments contradict the column count, or if the table looks doubled and
// no argument says whether it is.
TableColumns SelectColumns(const Array& cos, const Array& sin, std::optional<int64_t> rotary_dim,
                           simdrope_pairing pairing, TableLayoutName layout_name);

// If `columns` skips the copies of a doubled table, raises ValueError unless they are copies in
// every selected row. HunYuan-VL's rows, for one, are doubled for text and not for images.
void CheckDoubledRows(const Array& cos, const Array& sin, TableColumns columns, RowSelection rows);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_TABLE_COLUMNS_H_
