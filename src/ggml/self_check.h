// Before the adapter takes a kind of node from a ggml, it compares the two on a small input, once.
// That catches a release that has changed what a known parameter means.
#ifndef SIMDROPE_GGML_SELF_CHECK_H_
#define SIMDROPE_GGML_SELF_CHECK_H_

#include "ggml/chain.h"
#include "ggml/node_error.h"
#include "ggml/tensors.h"

namespace simdrope::ggml {

// A kind is a sequence of operations with their types, their RoPE mode, and which parameters and
// sources are set.
class SelfChecker {
 public:
  // Computes a graph with its nodes replaced, and without self-checks. Returns false if it leaves
  // one of them to ggml, or fails.
  using ComputeWithSimdrope = bool (*)(GgmlGraph* graph, GgmlComputePlan* plan,
                                       ComputeFunction compute);

  SelfChecker(ComputeFunction compute, ComputeWithSimdrope compute_with_simdrope)
      : compute_(compute), compute_with_simdrope_(compute_with_simdrope) {}

  // Both return false, and report to `error`, if the results differ. They throw std::bad_alloc.
  bool CheckChain(const Chain& chain, const Shape& shape, NodeError& error) const;
  bool CheckAttention(const GgmlTensor& node, NodeError& error) const;

 private:
  template <class Describe, class... Arguments>
  bool CheckOnce(uint64_t kind, const GgmlTensor& node, NodeError& error, Describe describe,
                 const Arguments&... sample_arguments) const;

  ComputeFunction compute_;
  ComputeWithSimdrope compute_with_simdrope_;
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_SELF_CHECK_H_
