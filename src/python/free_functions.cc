#include "python/free_functions.h"

#include <cstdlib>
#include <map>
#include <tuple>

#include "python/call.h"
#include "python/operand_list.h"
#include "python/rope.h"
#include "python/table_argument.h"

namespace simdrope::python {

nb::list ApplyWithoutRotation(const std::vector<nb::tuple>& operands,
                              ThreadCount requested_thread_count, const OptionalString& isa,
                              bool keep_in_cache) {
  OperandList operand_list(operands);
  size_t index = 0;
  for (const Operand* operand : operand_list) {
    if (operand->tensor.rotate != 0) {
      ThrowValueError("`operands[" + std::to_string(index) +
                      "].rotate` is True, but simdrope.apply_all has no Rope. Pass Operand(..., "
                      "rotate=False), or call Rope.apply_all");
    }
    ++index;
  }
  Call call(nullptr, operand_list.GetFirstShape(), 3);
  Options options;
  options.isa = isa ? isa->c_str() : nullptr;
  options.keep_in_cache = keep_in_cache ? 1 : 0;
  return operand_list.Apply(call, requested_thread_count, options);
}

nb::object ApplyTable(nb::handle x, nb::handle cos, nb::handle sin, nb::handle positions,
                      const std::string& pairing_name, std::optional<int64_t> rotary_dim,
                      TableLayoutName table_layout, int64_t rotary_offset, nb::handle out,
                      ThreadCount requested_thread_count, const OptionalString& isa,
                      std::string_view direction) {
  Operand operand(x, "x", out);
  operand.tensor.rotary_offset = rotary_offset;
  const simdrope_pairing pairing = ParsePairing(pairing_name);
  const TableArgument table(cos, sin, rotary_dim, pairing, table_layout);
  const int64_t width = 2 * table.columns.pair_count;
  if (width > operand.tensor.head_dim) {
    ThrowValueError("`cos` of shape " + table.cos.shape.Format() + " rotates " +
                    std::to_string(width) +
                    " elements, more than the head_dim of `x`, whose shape is " +
                    operand.src().shape.Format() + ". For a doubled table, pass `rotary_dim`");
  }
  // Plans are cached, because making one takes longer than a small call. The GIL guards the map.
  // Entries are never erased, so a plan stays valid after the GIL is released.
  static auto& plans = *new std::map<std::tuple<int64_t, simdrope_pairing, std::string>, Plan>;
  const char* isa_name = isa ? isa->c_str() : std::getenv("SIMDROPE_ISA");
  const auto key = std::tuple(width, pairing, std::string(isa_name != nullptr ? isa_name : ""));
  auto cached_plan = plans.find(key);
  if (cached_plan == plans.end())
    cached_plan = plans.emplace(key, MakePlan(simdrope_settings_of(width, pairing, 1), isa)).first;

  Call call(cached_plan->second.get(), operand.src().shape, 3);
  std::optional<IndexArray> position_array;
  call.SetOffsetOrPositions(0, positions, position_array);
  table.AttachTo(call);
  call.AddOperand(operand);
  call.Run(simdrope_apply, requested_thread_count, MakeOptions(direction));
  return operand.FinalizeResult();
}

}  // namespace simdrope::python
