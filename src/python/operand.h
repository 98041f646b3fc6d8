// One tensor of a call, from the objects that simdrope/_operands.py defines.
#ifndef SIMDROPE_PYTHON_OPERAND_H_
#define SIMDROPE_PYTHON_OPERAND_H_

#include <optional>

#include "python/array.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::python {

// Keeps an array of positions or slots alive for a call.
struct IndexArray {
  IndexArray(nb::handle values, const char* name) : object(AsArray(values)), array(object, name) {}

  nb::object object;
  Array array;
};

// Everything but the sequence count and the strides between sequences, which Call sets.
class Operand {
 public:
  // From x into `out`, which is None for a new array, an array, or a Cache. For a shift, x may be a
  // Cache, which is its own result.
  Operand(nb::handle x, const char* name, nb::handle out, bool shifts = false);
  // From a simdrope.Operand.
  explicit Operand(const nb::tuple& fields);
  // In place, for simdrope.patch. `norm` is None or a simdrope.Norm.
  Operand(nb::handle x, bool heads_first, nb::handle norm, Array::Checked checked);
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): every constructor sets it
  const Array& src() const { return *src_; }
  const Array& dst() const { return dst_ ? *dst_ : src(); }
  // Each of these is null if there is none.
  const Array* slot_values() const { return slot_values_ ? &slot_values_->array : nullptr; }
  const Array* weights() const { return weights_ ? &*weights_ : nullptr; }
  const Array* biases() const { return biases_ ? &*biases_ : nullptr; }

  bool has_cache() const { return cache_.is_valid(); }
  bool InPlace() const;
  // Whether the call's tokens are those of the slots, and not of the source.
  bool ShiftsBySlot() const { return slot_values_ && !dst_; }

  // Call it once the result is written.
  nb::object Finish() const;

  Tensor tensor;
  Slots slots;

 private:
  void ReadCache(nb::handle cache, std::optional<Array>& array, const char* name);
  template <class... How>
  void ReadNorm(nb::handle fields, How... how);
  void Describe();
  void CheckShapes() const;

  nb::object result_;
  bool result_is_new_ = false;
  nb::handle cache_;  // the simdrope.Cache, or null
  std::optional<Array> src_, dst_, weights_, biases_;
  std::optional<IndexArray> slot_values_;
  Norm norm_;
};

// Raises unless it is float32, float16 or bfloat16.
void RequireData(const Array& array);

bool SameShape(const Array& a, const Array& b);
bool SameStrides(const Array& a, const Array& b);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_OPERAND_H_
