#ifndef SIMDROPE_TESTS_SUPPORT_TEST_TENSOR_H_
#define SIMDROPE_TESTS_SUPPORT_TEST_TENSOR_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "support/scenario.h"

namespace simdrope::test {

struct HeadIndex {
  int64_t batch;
  int64_t token;
  int64_t head;
};

struct BatchShape {
  int64_t batch_size;
  int64_t token_count;
  int64_t head_count;
};

// Calls visit(index) for each head of `shape`. Stops and returns false if a call returns false.
template <class Visit>
bool VisitHeads(BatchShape shape, Visit visit) {
  for (int64_t batch = 0; batch < shape.batch_size; ++batch) {
    for (int64_t token = 0; token < shape.token_count; ++token) {
      for (int64_t head = 0; head < shape.head_count; ++head) {
        if (!visit(HeadIndex{batch, token, head})) return false;
      }
    }
  }
  return true;
}

// A strided tensor whose first and last elements are those of its guarded memory.
class TestTensor {
 public:
  TestTensor(simdrope_type type, BatchShape shape, int64_t head_dim, Layout layout, Guard guard)
      : shape_(shape),
        strides_(ComputeStrides(shape, head_dim, layout)),
        array_(type, std::abs(ComputeLastHeadOffset()) + head_dim, guard),
        origin_(std::max<int64_t>(0, -ComputeLastHeadOffset())) {}

  GuardedArray& array() { return array_; }
  const GuardedArray& array() const { return array_; }
  void* data() const { return array_.GetAddress(origin_); }
  const simdrope_strides& strides() const { return strides_; }
  int64_t GetHeadStart(HeadIndex index) const { return origin_ + ComputeOffset(index); }

 private:
  static simdrope_strides ComputeStrides(BatchShape shape, int64_t head_dim, Layout layout) {
    simdrope_strides strides = {};
    std::array<std::pair<int64_t*, int64_t>, 3> dimensions = {{{&strides.head, shape.head_count},
                                                               {&strides.token, shape.token_count},
                                                               {&strides.batch, shape.batch_size}}};
    if (layout.order == Order::kHeadMajor) std::swap(dimensions[0], dimensions[1]);
    if (layout.order == Order::kSequenceMajor) std::swap(dimensions[1], dimensions[2]);
    int64_t span = head_dim;
    for (const auto& [stride, count] : dimensions) {
      span += layout.padding;
      *stride = layout.order == Order::kReversed ? -span : span;
      span *= count;
    }
    return strides;
  }
  int64_t ComputeOffset(HeadIndex index) const {
    return index.batch * strides_.batch + index.token * strides_.token + index.head * strides_.head;
  }
  int64_t ComputeLastHeadOffset() const {
    return ComputeOffset({shape_.batch_size - 1, shape_.token_count - 1, shape_.head_count - 1});
  }

  BatchShape shape_;
  simdrope_strides strides_;
  GuardedArray array_;
  int64_t origin_;
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_TEST_TENSOR_H_
