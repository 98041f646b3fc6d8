// The call of simdrope that computes a chain.
#ifndef SIMDROPE_GGML_TASK_H_
#define SIMDROPE_GGML_TASK_H_

#include <memory>

#include "ggml/chain.h"
#include "ggml/column_stride.h"
#include "ggml/node_error.h"
#include "ggml/plan_cache.h"
#include "ggml/tensors.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::ggml {

// Holds pointers to its own members, so it cannot be copied or moved.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  // Sets up this task to compute `chain`. Returns false, and reports to `error`, if no call of
  // simdrope can express the chain. The library may still reject the call. Throws std::bad_alloc.
  bool Lower(const Chain& chain, PlanCache& plans, ColumnStrideCache& column_strides,
             NodeError& error);

  const Shape& shape() const { return shape_; }

  // Returns the status that Run would, and writes no tensor.
  simdrope_status Check(NodeError& error) const;
  // Computes the part of thread `ith` out of `nth`.
  simdrope_status Run(int ith, int nth, NodeError& error) const;

 private:
  bool LowerShape(const Chain& chain, int64_t column_stride, NodeError& error);
  bool LowerRope(const GgmlTensor& node, PlanCache& plans, NodeError& error);
  bool LowerNorm(const Chain& chain, NodeError& error);
  bool LowerSetRows(const GgmlTensor& node, int64_t column_stride, NodeError& error);
  bool LowerShift(const Chain& chain, NodeError& error);
  simdrope_status CallLibrary(Options options, NodeError& error) const;

  const GgmlTensor* result_node_;     // the node that the library's errors are reported for
  std::shared_ptr<const Plan> plan_;  // unused without a rotation, as is positions_
  Shape shape_;
  Tensor tensor_;
  Norm norm_;
  Slots slots_;
  Positions positions_;
  Direction direction_;
  bool is_shift_;
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_TASK_H_
