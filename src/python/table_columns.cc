#include "python/table_columns.h"

#include <cstring>
#include <string>

#include "python/errors.h"
#include "python/option_names.h"

namespace simdrope::python {
namespace {

// Each value is the column step of that layout.
enum Layout : int64_t {
  kConcatenatedLayout = 1,  // a b c a b c
  kInterleavedLayout = 2    // a a b b c c
};

std::string FormatLayoutArgument(Layout layout) {
  return layout == kConcatenatedLayout ? R"(table_layout="concatenated")"
                                       : R"(table_layout="interleaved")";
}

// Whether column i * step has the bits of column i * step + distance, for each i below `count`.
bool AreColumnsEqual(const Array& table, int64_t row_offset, int64_t count, int64_t step,
                     int64_t distance) {
  const int64_t element_bytes = table.element_bytes;
  const int64_t stride = table.stride(1) * element_bytes;
  const char* row = table.data + row_offset * element_bytes;
  if (step * stride == element_bytes)
    return std::memcmp(row, row + distance * stride, static_cast<size_t>(count * element_bytes)) ==
           0;
  for (int64_t i = 0; i < count; ++i) {
    const char* first = row + i * step * stride;
    const char* second = first + distance * stride;
    // Constant sizes, so that the comparison is inlined.
    if ((element_bytes == 4 ? std::memcmp(first, second, 4) : std::memcmp(first, second, 2)) != 0)
      return false;
  }
  return true;
}

bool IsRowDoubled(const Array& cos, const Array& sin, int64_t row_offset, Layout layout) {
  const int64_t pair_count = cos.shape.size(1) / 2;
  const int64_t distance = layout == kConcatenatedLayout ? pair_count : 1;
  return AreColumnsEqual(sin, row_offset, pair_count, layout, distance) &&
         AreColumnsEqual(cos, row_offset, pair_count, layout, distance);
}

bool IsRowUniform(const Array& cos, const Array& sin, int64_t row_offset) {
  const int64_t count = cos.shape.size(1) - 1;
  return AreColumnsEqual(sin, row_offset, count, 1, 1) &&
         AreColumnsEqual(cos, row_offset, count, 1, 1);
}

// A broadcast dimension only repeats its elements, so it counts as 1.
int64_t GetDistinctSize(const Array& array, int dimension) {
  const int64_t size = array.shape.size(dimension);
  return size != 0 && array.stride(dimension) == 0 ? 1 : size;
}

// Counts the distinct indices of dimension `first_dimension`, numbered from the end, and of all
// outer dimensions.
int64_t CountOffsets(const Array& array, int first_dimension) {
  int64_t count = 1;
  for (int i = first_dimension; i <= array.shape.rank; ++i) count *= GetDistinctSize(array, i);
  return count;
}

// Whether predicate(element offset) is true for each index that CountOffsets counts. It starts from
// the last index, because a table's first row is usually position 0, which fits every layout.
template <class Predicate>
bool IsTrueAtAllOffsets(const Array& array, int first_dimension, Predicate predicate) {
  for (int64_t index = CountOffsets(array, first_dimension); index-- != 0;) {
    int64_t offset = 0;
    int64_t outer_index = index;
    for (int i = first_dimension; i <= array.shape.rank; ++i) {
      const int64_t size = GetDistinctSize(array, i);
      if (size <= 1) continue;
      offset += outer_index % size * array.stride(i);
      outer_index /= size;
    }
    if (!predicate(offset)) return false;
  }
  return true;
}

// Returns -1 for a type that cannot index a table, which the library rejects.
int64_t LoadPosition(const Array& positions, int64_t offset) {
  const char* address = positions.data + offset * positions.element_bytes;
  if (positions.type == SIMDROPE_I32) {
    int32_t position = 0;
    std::memcpy(&position, address, sizeof position);
    return position;
  }
  int64_t position = -1;
  if (positions.type == SIMDROPE_I64) std::memcpy(&position, address, sizeof position);
  return position;
}

// Reads the last row too, so that a call at position 0 already finds a wrong layout.
bool AreRowsDoubled(const Array& cos, const Array& sin, RowSelection rows, Layout layout) {
  const int64_t row_count = cos.shape.size(2);
  if (row_count <= (rows.positions ? CountOffsets(*rows.positions, 1) : rows.token_count)) {
    return IsTrueAtAllOffsets(
        cos, 2, [&](int64_t offset) { return IsRowDoubled(cos, sin, offset, layout); });
  }
  return IsTrueAtAllOffsets(cos, 3, [&](int64_t table_offset) {
    // The library rejects a row that is out of range.
    const auto is_doubled = [&](int64_t row) {
      return row < 0 || row >= row_count ||
             IsRowDoubled(cos, sin, table_offset + row * cos.stride(2), layout);
    };
    if (!is_doubled(row_count - 1)) return false;
    if (rows.positions != nullptr) {
      return IsTrueAtAllOffsets(*rows.positions, 1, [&](int64_t offset) {
        return is_doubled(LoadPosition(*rows.positions, offset));
      });
    }
    for (int64_t i = 0; i < rows.token_count && rows.start < row_count; ++i) {
      if (!is_doubled(rows.start + i)) return false;
    }
    return true;
  });
}

// Whether every row fits `layout`, and at least one is not uniform. A uniform row, such as that of
// position 0, fits every layout.
bool IsEvidentlyDoubled(const Array& cos, const Array& sin, Layout layout) {
  bool has_evidence = false;
  return IsTrueAtAllOffsets(cos, 2,
                            [&](int64_t offset) {
                              if (!IsRowDoubled(cos, sin, offset, layout)) return false;
                              has_evidence = has_evidence || !IsRowUniform(cos, sin, offset);
                              return true;
                            }) &&
         has_evidence;
}

[[noreturn]] void ThrowColumnError(const Array& cos, const std::string& reason) {
  ThrowValueError("`cos` and `sin` have " + std::to_string(cos.shape.size(1)) + " columns" +
                  reason);
}

Layout SelectLayout(simdrope_pairing pairing, TableLayoutName name) {
  const bool is_concatenated =
      name ? ParseOptionIndex("table_layout", *name, {"concatenated", "interleaved"}) == 0
           : pairing == SIMDROPE_HALF;
  return is_concatenated ? kConcatenatedLayout : kInterleavedLayout;
}

void ThrowIfDoubled(const Array& cos, const Array& sin, Layout default_layout) {
  const int64_t column_count = cos.shape.size(1);
  if (column_count == 0 || column_count % 2 != 0) return;
  const Layout other_layout =
      default_layout == kConcatenatedLayout ? kInterleavedLayout : kConcatenatedLayout;
  const bool fits_default = IsEvidentlyDoubled(cos, sin, default_layout);
  if (!fits_default && !IsEvidentlyDoubled(cos, sin, other_layout)) return;
  ThrowColumnError(
      cos,
      " that hold each value twice, as Hugging Face's do. If they are doubled, pass rotary_dim=" +
          std::to_string(column_count) +
          (fits_default ? "" : ", " + FormatLayoutArgument(other_layout)) +
          "; if each column is one pair, pass rotary_dim=" + std::to_string(2 * column_count));
}

}  // namespace

TableColumns SelectColumns(const Array& cos, const Array& sin, std::optional<int64_t> rotary_dim,
                           simdrope_pairing pairing, TableLayoutName layout_name) {
  const int64_t column_count = cos.shape.size(1);
  const Layout layout = SelectLayout(pairing, layout_name);
  if (!layout_name) {
    if (!rotary_dim) ThrowIfDoubled(cos, sin, layout);
    if (!rotary_dim || *rotary_dim == 2 * column_count) return {column_count, 1};
  }
  const int64_t width = rotary_dim.value_or(column_count);
  if (width == column_count && column_count % 2 == 0) return {column_count / 2, layout};
  ThrowColumnError(cos,
                   ", but `rotary_dim` is " + std::to_string(width) +
                       (layout_name ? "; `table_layout` is only for a doubled table, which has "
                                      "two columns for each pair"
                                    : "; a table has one column for each pair, or two if it "
                                      "is doubled"));
}

void CheckDoubledRows(const Array& cos, const Array& sin, TableColumns columns, RowSelection rows) {
  if (columns.pair_count == cos.shape.size(1)) return;
  const bool is_concatenated = columns.step == kConcatenatedLayout;
  const Layout layout = is_concatenated ? kConcatenatedLayout : kInterleavedLayout;
  if (AreRowsDoubled(cos, sin, rows, layout)) return;
  const Layout other_layout = is_concatenated ? kInterleavedLayout : kConcatenatedLayout;
  if (AreRowsDoubled(cos, sin, rows, other_layout)) {
    ThrowColumnError(cos, " whose values do not fit " + FormatLayoutArgument(layout) +
                              ", the default for pairing=" +
                              (is_concatenated ? R"("half")" : R"("interleaved")") + ". Pass " +
                              FormatLayoutArgument(other_layout));
  }
  ThrowColumnError(
      cos, ", but do not hold each value twice. If each column is a pair, pass rotary_dim=" +
               std::to_string(2 * cos.shape.size(1)) + " and no table_layout");
}

}  // namespace simdrope::python
