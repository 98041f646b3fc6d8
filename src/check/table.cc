#include "check/table.h"

#include "common/enum_checks.h"

namespace simdrope {

bool CheckTableFields(const simdrope_table* table, size_t pair_count, ErrorContext& error_context) {
  if (!CheckStruct(table, "table", "simdrope_table_planes", error_context)) return false;
  if (!CheckElementType("table.type", table->type, error_context)) return false;
  if (table->pairs != static_cast<int64_t>(pair_count)) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        "table.pairs is %" PRId64
        ", but the plan has %zu pairs. Give the table's constructor %zu, which "
        "is half of rotary_dim",
        table->pairs, pair_count, pair_count);
  }
  if (table->rows < 0) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "table.rows is %" PRId64 ", which is negative", table->rows);
  }
  constexpr int64_t kMaxOffset = Region::kMaxSpan / 8;
  if (table->repeat_offset >= -kMaxOffset && table->repeat_offset <= kMaxOffset) return true;
  return SIMDROPE_INVALID_ARGUMENT_ERROR(
      error_context, "table.repeat_offset is %" PRId64 ", which overflows the address space",
      table->repeat_offset);
}

bool CheckTableArrays(const simdrope_table& table, int64_t batch_size, int64_t row_count,
                      AuxiliaryArrays& arrays, ErrorContext& error_context) {
  const auto add_array = [&](const char* name, const void* data, int64_t offset) {
    const char* first = static_cast<const char*>(data) + offset * GetValueBytes(table.type);
    return CheckAuxiliaryArray(name,
                               {first,
                                GetElementBytes(table.type),
                                1,
                                {{table.pairs, table.element_stride},
                                 {row_count, table.row_stride},
                                 {batch_size, table.batch_stride}}},
                               arrays, error_context);
  };
  if (!add_array("table.cos", table.cos, 0) || !add_array("table.sin", table.sin, 0)) return false;
  return table.repeat_offset == 0 ||
         (add_array("table.cos at repeat_offset", table.cos, table.repeat_offset) &&
          add_array("table.sin at repeat_offset", table.sin, table.repeat_offset));
}

bool CheckTableToFill(const simdrope_table& table, int64_t batch_size, int64_t row_count,
                      AuxiliaryArrays& arrays, ErrorContext& error_context) {
  if (table.rows < row_count) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "table.rows is %" PRId64 ", too few for %" PRId64 " tokens", table.rows,
        row_count);
  }
  const size_t first_written = arrays.count;
  if (!CheckTableArrays(table, batch_size, row_count, arrays, error_context)) return false;
  for (size_t i = first_written; i < arrays.count; ++i) {
    const auto& [name, array, bounds] = arrays.items[i];
    if (const Overlap overlap = FindOverlap(array, bounds); overlap != Overlap::kNone) {
      return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                             "%s %s itself, with batch_stride %" PRId64
                                             ", row_stride %" PRId64 " and element_stride %" PRId64,
                                             name, DescribeOverlap(overlap), table.batch_stride,
                                             table.row_stride, table.element_stride);
    }
    for (size_t other = 0; other < i; ++other) {
      if (!CheckDisjoint(name, array, bounds, arrays.items[other], error_context)) return false;
    }
  }
  return true;
}

}  // namespace simdrope
