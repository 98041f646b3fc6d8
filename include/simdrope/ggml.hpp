// An RAII wrapper for simdrope_ggml_plans. ggml.h documents the behaviour.
#ifndef SIMDROPE_GGML_HPP_
#define SIMDROPE_GGML_HPP_

#include <memory>

#include "simdrope/ggml.h"

namespace simdrope {
inline namespace v0_3 {

class GgmlPlans {
 public:
  simdrope_status Compute(ggml_tensor* node, int ith, int nth,
                          simdrope_error* error = nullptr) noexcept {
    return simdrope_ggml_compute(plans_.get(), node, ith, nth, error);
  }

 private:
  std::unique_ptr<simdrope_ggml_plans, void (*)(simdrope_ggml_plans*)> plans_{
      simdrope_ggml_plans_create(), simdrope_ggml_plans_destroy};
};

}  // namespace v0_3
}  // namespace simdrope

#endif  // SIMDROPE_GGML_HPP_
