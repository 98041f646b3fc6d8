// The operands of Rope.apply_all and simdrope.apply_all.
#ifndef SIMDROPE_PYTHON_OPERAND_LIST_H_
#define SIMDROPE_PYTHON_OPERAND_LIST_H_

#include <optional>
#include <string>
#include <vector>

#include "python/call.h"
#include "python/operand.h"

namespace simdrope::python {

class OperandList {
 public:
  explicit OperandList(const std::vector<nb::tuple>& operands) : operand_count_(operands.size()) {
    if (operand_count_ == 0 || operand_count_ > SIMDROPE_MAX_TENSORS) {
      ThrowValueError("`operands` must have 1 to " + std::to_string(SIMDROPE_MAX_TENSORS) +
                      " items, but has " + std::to_string(operand_count_));
    }
    for (size_t i = 0; i < operand_count_; ++i) operands_[i] = &storage_[i].emplace(operands[i]);
  }

  Operand* const* begin() const { return operands_; }
  Operand* const* end() const { return operands_ + operand_count_; }
  const Shape& GetFirstShape() const { return operands_[0]->src().shape; }

  // Returns each operand's result.
  nb::list Apply(Call& call, ThreadCount requested_thread_count, const Options& options) const {
    for (const Operand* operand : *this) call.AddOperand(*operand);
    call.Run(simdrope_apply, requested_thread_count, options);
    nb::list results;
    for (const Operand* operand : *this) results.append(operand->FinalizeResult());
    return results;
  }

 private:
  size_t operand_count_;
  std::optional<Operand> storage_[SIMDROPE_MAX_TENSORS];
  Operand* operands_[SIMDROPE_MAX_TENSORS] = {};
};

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_OPERAND_LIST_H_
