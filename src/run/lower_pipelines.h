// Two ways to supply a job's pipelines to ExecuteJob.
#ifndef SIMDROPE_RUN_LOWER_PIPELINES_H_
#define SIMDROPE_RUN_LOWER_PIPELINES_H_

#include <cstddef>

#include "run/lower.h"

namespace simdrope {

// Lowers each pipeline once, for all of the job's token blocks.
class StoredPipelines {
 public:
  StoredPipelines(const Call& call, const Job& job) {
    for (const simdrope_tensor* tensor = call.tensors; tensor != call.tensors + call.tensor_count;
         ++tensor) {
      if (tensor->heads != 0)
        LowerTensor(call, job, *tensor, IsWholeHeadRotation(job, *tensor), pipelines_[count_++]);
    }
  }

  template <class Visit>
  void ForEach(Visit visit) const {
    for (size_t i = 0; i < count_; ++i) visit(pipelines_[i]);
  }

 private:
  size_t count_ = 0;
  Pipeline pipelines_[SIMDROPE_MAX_TENSORS];
};

// Lowers each pipeline when it is visited. Storing them would add 10 ns to a one-token call.
class LazyPipelines {
 public:
  LazyPipelines(const Call& call, const Job& job) : call_(call), job_(job) {}

  template <class Visit>
  void ForEach(Visit visit) const {
    for (const simdrope_tensor* tensor = call_.tensors;
         tensor != call_.tensors + call_.tensor_count; ++tensor) {
      if (tensor->heads == 0) continue;
      // Two objects, so that the first can stay in registers.
      if (IsWholeHeadRotation(job_, *tensor) && tensor->slots == nullptr) {
        Pipeline single_kernel_pipeline;
        LowerTensor(call_, job_, *tensor, true, single_kernel_pipeline);
        visit(single_kernel_pipeline);
      } else {
        Pipeline staged_pipeline;
        LowerTensor(call_, job_, *tensor, false, staged_pipeline);
        visit(staged_pipeline);
      }
    }
  }

 private:
  const Call& call_;
  const Job& job_;
};

}  // namespace simdrope

#endif  // SIMDROPE_RUN_LOWER_PIPELINES_H_
