// Checks on slots. The caller prepends "tensors[i]" to the error messages.
#ifndef SIMDROPE_CHECK_SLOTS_H_
#define SIMDROPE_CHECK_SLOTS_H_

#include "common/enum_checks.h"
#include "common/error.h"
#include "simdrope/simdrope.h"

namespace simdrope {

inline bool CheckSlotFields(const simdrope_slots& slots, ErrorContext& error_context) {
  return CheckStruct(&slots, ".slots", "simdrope_make_slots", error_context) &&
         CheckEnum<SIMDROPE_I32, SIMDROPE_I64>(".slots.type", slots.type, error_context);
}

inline bool IsRowOrSkip(int64_t slot, int64_t row_count) { return slot >= -1 && slot < row_count; }

// A fast path for a one-token call, which avoids the set-up cost of CheckSlotValues.
inline bool IsFirstSlotValid(const simdrope_slots& slots, int64_t row_count) {
  return IsRowOrSkip(slots.type == SIMDROPE_I32 ? *static_cast<const int32_t*>(slots.values)
                                                : *static_cast<const int64_t*>(slots.values),
                     row_count);
}

// Checks that every slot is -1 or a row of the cache and, if `must_be_unique`, that no row occurs
// twice.
bool CheckSlotValues(const simdrope_slots& slots, int64_t row_count, bool must_be_unique,
                     ErrorContext& error_context);

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_SLOTS_H_
