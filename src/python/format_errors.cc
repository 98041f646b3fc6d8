#include "python/format_errors.h"

#include <algorithm>
#include <string>

namespace simdrope::python {
namespace {

constexpr int kMinHadamardSize = 32;

bool HasScale(simdrope_type type) { return type == SIMDROPE_I8 || type == SIMDROPE_F8_E4M3; }

void CheckScale(const Tensor& tensor, bool is_shift, const std::string& prefix) {
  const float scale = tensor.dst_format.scale;
  if (scale == SIMDROPE_UNSTATED) {
    if (is_shift || tensor.dst_type != SIMDROPE_I8) return;
    ThrowValueError(prefix +
                    "an int8 Cache has no default scale. Write Cache(..., scale=...), with about "
                    "the largest magnitude / 127");
  }
  if (scale != 1 && !HasScale(tensor.dst_type)) {
    ThrowValueError(prefix + "Cache.scale is " + nb::repr(nb::float_(scale)).c_str() +
                    ", but only an fp8 or int8 Cache has a scale");
  }
}

void CheckHadamard(const Operand& operand, bool is_shift, simdrope_direction direction,
                   const std::string& prefix) {
  const Tensor& tensor = operand.tensor;
  const int cache_size = tensor.dst_format.hadamard;
  if (cache_size == SIMDROPE_UNSTATED) {
    const bool is_quantised = HasScale(tensor.dst_type) || operand.dst().block() != 1;
    if (!is_shift || !is_quantised || tensor.hadamard != SIMDROPE_UNSTATED ||
        tensor.head_dim % kMinHadamardSize != 0) {
      return;
    }
    ThrowValueError(
        "a shift of a quantised Cache must undo the Hadamard transform that its keys were stored "
        "with, and hadamard is None. State the group size, as in Cache(..., hadamard=128), or "
        "write "
        "Cache(..., hadamard=0) for no transform");
  }
  if (tensor.hadamard != SIMDROPE_UNSTATED && tensor.hadamard != cache_size) {
    ThrowValueError(prefix + (is_shift ? "shift's hadamard is " : "Operand.hadamard is ") +
                    std::to_string(tensor.hadamard) + ", but Cache.hadamard is " +
                    std::to_string(cache_size) + ". State it only in Cache(..., hadamard=...)");
  }
  if (cache_size > 0 && tensor.rotate != 0 && direction != SIMDROPE_FORWARD) {
    ThrowValueError(prefix + "a store into Cache(..., hadamard=" + std::to_string(cache_size) +
                    R"() needs direction="forward": the others transform before they rotate)");
  }
}

std::string FormatOperandName(size_t index) { return "operands[" + std::to_string(index) + "]"; }

void CheckHadamardAgreement(const Operand* const* operands, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const int size = operands[i]->tensor.hadamard;
    if (size <= 0 || operands[i]->tensor.rotate == 0) continue;
    for (size_t j = 0; j < count; ++j) {
      const Tensor& other = operands[j]->tensor;
      const int other_size = std::max(other.dst_format.hadamard, 0);
      if (other.rotate == 0 || other.hadamard != SIMDROPE_UNSTATED || other_size == size) continue;
      ThrowValueError(
          FormatOperandName(i) + " has hadamard=" + std::to_string(size) + ", but " +
          FormatOperandName(j) + " gets " + std::to_string(other_size) +
          ", and a query and its keys need the same Hadamard transform. For " +
          FormatOperandName(j) + ", write " + (operands[j]->has_cache() ? "Cache" : "Operand") +
          "(..., hadamard=" + std::to_string(size) +
          "); or if the two are unrelated, Operand(..., hadamard=" + std::to_string(other_size) +
          ")");
    }
  }
}

}  // namespace

void ThrowIfFormatError(const Operand* const* operands, size_t count, bool is_shift,
                        simdrope_direction direction) {
  for (size_t i = 0; i < count; ++i) {
    const std::string prefix = count > 1 ? FormatOperandName(i) + ": " : "";
    CheckScale(operands[i]->tensor, is_shift, prefix);
    CheckHadamard(*operands[i], is_shift, direction, prefix);
  }
  CheckHadamardAgreement(operands, count);
}

}  // namespace simdrope::python
