#ifndef SIMDROPE_TESTS_SUPPORT_OPERAND_H_
#define SIMDROPE_TESTS_SUPPORT_OPERAND_H_

#include <complex>
#include <optional>
#include <vector>

#include "support/random.h"
#include "support/test_tensor.h"

namespace simdrope::test {

// One tensor of a scenario: its memory, and the oracle for its output.
class Operand {
 public:
  Operand(const Scenario& scenario, const TensorSpec& spec, Random& random);
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  BatchShape shape() const { return shape_; }
  Tensor MakeTensor() const;

  // `factors` has one complex multiplier for each pair, or is null if the head is not rotated.
  // Appends the output to `bits`, unless that is null.
  testing::AssertionResult CheckHead(HeadIndex index, const Plan& plan,
                                     const std::complex<double>* factors, Bits* bits) const;
  testing::AssertionResult CheckOtherBytes() const;

 private:
  struct Element {
    double value;
    double magnitude;  // the error bound is relative to this
  };

  // The index in dst_ of the head's first element, or nullopt if its slot is -1.
  std::optional<int64_t> FindDstStart(HeadIndex index) const;
  void MakeNorm(const NormSpec& spec, Guard guard, Random& random);
  void Normalize(HeadIndex index, std::vector<Element>& head) const;

  void Rotate(const Plan& plan, const std::complex<double>* factors,
              std::vector<Element>& head) const;
  double ComputeErrorBound(bool has_transform) const;
  void MultiplyByHadamard(std::vector<Element>& head) const;

  TensorSpec spec_;
  bool is_shift_;
  bool is_forward_;
  BatchShape shape_;
  int64_t head_dim_;
  bool in_place_;
  TestTensor dst_;
  TestTensor src_;
  std::vector<double> inputs_;
  std::vector<char> src_bytes_;
  std::optional<GuardedArray> weights_;
  std::optional<GuardedArray> biases_;
  std::optional<GuardedArray> slot_values_;
  Norm norm_ = {};
  Slots slots_ = {};
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_OPERAND_H_
