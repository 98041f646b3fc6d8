#ifndef SIMDROPE_CHECK_TABLE_H_
#define SIMDROPE_CHECK_TABLE_H_

#include <cstdint>

#include "check/auxiliary_arrays.h"
#include "common/array_bounds.h"

namespace simdrope {

// Checks the fields that must be valid even in a call with no tokens.
bool CheckTableFields(const simdrope_table* table, size_t pair_count, ErrorContext& error_context);

// Checks the memory of the first `row_count` rows, and adds it to `arrays`. `row_count` must be
// positive.
bool CheckTableArrays(const simdrope_table& table, int64_t batch_size, int64_t row_count,
                      AuxiliaryArrays& arrays, ErrorContext& error_context);

// As CheckTableArrays, for rows that will be written: they must not overlap each other or `arrays`.
bool CheckTableToFill(const simdrope_table& table, int64_t batch_size, int64_t row_count,
                      AuxiliaryArrays& arrays, ErrorContext& error_context);

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_TABLE_H_
