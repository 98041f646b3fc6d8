// simdrope.apply_all and simdrope.apply_table, which take no Rope. simdrope/_rope.py documents
// them.
#ifndef SIMDROPE_PYTHON_FREE_FUNCTIONS_H_
#define SIMDROPE_PYTHON_FREE_FUNCTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "python/array.h"
#include "python/option_names.h"
#include "python/table_columns.h"
#include "python/threads.h"

namespace simdrope::python {

nb::list ApplyWithoutRotation(const std::vector<nb::tuple>& operands,
                              ThreadCount requested_thread_count, const OptionalString& isa,
                              bool keep_in_cache);

nb::object ApplyTable(nb::handle x, nb::handle cos, nb::handle sin, nb::handle positions,
                      const std::string& pairing_name, std::optional<int64_t> rotary_dim,
                      TableLayoutName table_layout, int64_t rotary_offset, nb::handle out,
                      ThreadCount requested_thread_count, const OptionalString& isa,
                      std::string_view direction);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_FREE_FUNCTIONS_H_
