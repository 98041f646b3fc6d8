#ifndef SIMDROPE_CHECK_POSITIONS_H_
#define SIMDROPE_CHECK_POSITIONS_H_

#include <cstdint>
#include <type_traits>

#include "check/auxiliary_arrays.h"
#include "check/call.h"
#include "common/array_bounds.h"
#include "common/enum_checks.h"
#include "compiler.h"

namespace simdrope {

// Checks the fields that must be valid even in a call with no tokens.
inline bool CheckPositionFields(const simdrope_positions* positions, ErrorContext& error_context) {
  if (!CheckStruct(positions, "positions", "simdrope_from", error_context)) return false;
  if (positions->batch < 0 || positions->tokens < 0) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           "positions.batch is %" PRId64
                                           " and positions.tokens is %" PRId64
                                           "; neither may be negative",
                                           positions->batch, positions->tokens);
  }
  if (positions->kind == SIMDROPE_START || positions->kind == SIMDROPE_CONSTANT) return true;
  return CheckEnum<SIMDROPE_START, SIMDROPE_SEQUENCE_STARTS, SIMDROPE_IDS, SIMDROPE_CONSTANT>(
             "positions.kind", positions->kind, error_context) &&
         CheckEnum<SIMDROPE_I32, SIMDROPE_I64, SIMDROPE_F32, SIMDROPE_F64>(
             "positions.type", positions->type, error_context);
}

// Checks the array of positions, if there is one, and adds it to `arrays`.
inline bool CheckPositionArray(const Call& call, AuxiliaryArrays& arrays,
                               ErrorContext& error_context) {
  const simdrope_positions& positions = *call.positions;
  if (!HasValues(positions)) return true;
  const int64_t token_count = positions.kind == SIMDROPE_IDS ? call.token_count : 1;
  return CheckAuxiliaryArray("positions.values",
                             {positions.values,
                              GetValueBytes(positions.type),
                              1,
                              {{CountAxes(call), positions.axis_stride},
                               {token_count, positions.token_stride},
                               {call.batch_size, positions.batch_stride}}},
                             arrays, error_context);
}

// The valid positions of a call, from `low` to `high` inclusive. They are within int32's range.
// With a table they are its row indices; without one they are below the plan's max_length. A
// shift's deltas are not positions, so they may exceed max_length.
struct PositionRange {
  explicit PositionRange(const Call& call)
      : low(INT32_MIN),
        high(call.is_shift ? INT32_MAX : call.plan->last_position),
        is_table_range(call.table != nullptr) {
    if (!is_table_range) return;
    low = 0;
    high = call.table->rows > INT32_MAX ? INT32_MAX : call.table->rows - 1;
  }

  // Whether `token_count` consecutive positions from `first` are all in range. False for a NaN.
  template <class T>
  bool Contains(T first, int64_t token_count) const {
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    return first >= static_cast<Wide>(low) && first <= static_cast<Wide>(high - (token_count - 1));
  }

  int64_t low;
  int64_t high;
  bool is_table_range;
};

// Sets the error message for `token_count` consecutive positions from `first` that are not all in
// `range`. The caller prepends the name of the field.
SIMDROPE_COLD void DescribeOutOfRangeStart(int64_t first, int64_t token_count, PositionRange range,
                                           ErrorContext& error_context);

bool CheckPositionValues(const simdrope_positions& positions, int64_t axis_count,
                         PositionRange range, ErrorContext& error_context);

inline bool CheckPositionRange(const Call& call, ErrorContext& error_context) {
  const simdrope_positions& positions = *call.positions;
  const PositionRange range(call);
  if (HasValues(positions))
    return CheckPositionValues(positions, CountAxes(call), range, error_context);
  const int64_t tokens_per_value = positions.kind == SIMDROPE_START ? call.token_count : 1;
  if (range.Contains(positions.start, tokens_per_value)) return true;
  DescribeOutOfRangeStart(positions.start, tokens_per_value, range, error_context);
  return SIMDROPE_PREPEND_ERROR(error_context, "positions.start");
}

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_POSITIONS_H_
