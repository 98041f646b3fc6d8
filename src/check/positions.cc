#include "check/positions.h"

#include <cmath>
#include <cstdio>

#include "common/enum_name.h"

namespace simdrope {
namespace {

void DescribeOutOfRange(const char* first, int64_t token_count, PositionRange range,
                        ErrorContext& error_context) {
  if (!range.is_table_range) range.high = INT32_MAX;
  const char* name = range.is_table_range ? "the table's rows" : "int32's range";
  if (token_count == 1) {
    return SetErrorMessage(error_context, " is %s, outside %s, %" PRId64 " to %" PRId64, first,
                           name, range.low, range.high);
  }
  SetErrorMessage(error_context,
                  " is %s, so the positions of %" PRId64 " tokens are not all within %s, %" PRId64
                  " to %" PRId64,
                  first, token_count, name, range.low, range.high);
}

template <class T>
void DescribeOutOfRangeValue(T first, int64_t token_count, PositionRange range,
                             ErrorContext& error_context) {
  char text[32];
  if constexpr (std::is_integral_v<T>) {
    std::snprintf(text, sizeof text, "%" PRId64, int64_t{first});
  } else {
    std::snprintf(text, sizeof text, "%.12g", double{first});
  }
  const double last = static_cast<double>(first) + static_cast<double>(token_count - 1);
  if (range.is_table_range || !(first >= INT32_MIN && last <= INT32_MAX))
    return DescribeOutOfRange(text, token_count, range, error_context);
  SetErrorMessage(
      error_context,
      " is %s, so the call reaches position %.12g, but this plan's frequencies are for a "
      "length of at most %" PRId64
      ". Make the plan for a length of %.0f or more. Under "
      "dynamic NTK or LongRoPE that changes the frequencies, so the cached keys must then be "
      "computed again",
      text, last, range.high + 1, std::ceil(last) + 1);
}

template <class T>
bool CheckAxis(const simdrope_positions& positions, const T* values, int64_t axis,
               PositionRange range, ErrorContext& error_context) {
  const bool has_ids = positions.kind == SIMDROPE_IDS;
  const int64_t tokens_per_value = has_ids ? 1 : positions.tokens;
  for (int64_t batch = 0; batch < positions.batch; ++batch) {
    for (int64_t token = 0; token < positions.tokens; token += tokens_per_value) {
      const T first = values[axis * positions.axis_stride + batch * positions.batch_stride +
                             token * positions.token_stride];
      if (range.Contains(first, tokens_per_value)) continue;
      DescribeOutOfRangeValue(first, tokens_per_value, range, error_context);
      if (has_ids) PrependErrorMessage(error_context, "[%" PRId64 "]", token);
      return SIMDROPE_PREPEND_ERROR(error_context, "[%" PRId64 "]", batch);
    }
  }
  return true;
}

}  // namespace

void DescribeOutOfRangeStart(int64_t first, int64_t token_count, PositionRange range,
                             ErrorContext& error_context) {
  DescribeOutOfRangeValue(first, token_count, range, error_context);
}

bool CheckPositionValues(const simdrope_positions& positions, int64_t axis_count,
                         PositionRange range, ErrorContext& error_context) {
  if (range.is_table_range && IsRealType(positions.type)) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "positions.type is %s, but a table's row indices must be integers",
        EnumName(positions.type).c_str());
  }
  for (int64_t axis = 0; axis < axis_count; ++axis) {
    if (VisitTypedValues(positions.values, positions.type, [&](auto values) {
          return CheckAxis(positions, values, axis, range, error_context);
        }))
      continue;
    if (axis_count > 1) PrependErrorMessage(error_context, "[%" PRId64 "]", axis);
    return SIMDROPE_PREPEND_ERROR(error_context, "positions.values");
  }
  return true;
}

}  // namespace simdrope
