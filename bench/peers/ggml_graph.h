#ifndef SIMDROPE_BENCH_PEERS_GGML_GRAPH_H_
#define SIMDROPE_BENCH_PEERS_GGML_GRAPH_H_

#include <ggml-cpu.h>
#include <ggml.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "peers/chain.h"

namespace simdrope::bench {

ggml_type ToGgmlType(simdrope_type type);

// Builds a single-threaded graph whose tensors point to memory that the caller owns.
class GgmlBuilder {
 public:
  GgmlBuilder(int64_t token_count, double base);

  ggml_context* context() const { return state_->context.get(); }
  ggml_tensor* WrapTensor(void* data, ggml_type type, int64_t width, int64_t head_count,
                          int64_t token_count) const;
  // Rotates token t to position t + 1, and writes the result to `data`.
  ggml_tensor* MakeRope(ggml_tensor* x, simdrope_pairing pairing, void* data) const;
  // Writes the result to `data`. Returns x if `group_size` is 0.
  ggml_tensor* MakeHadamard(ggml_tensor* x, int64_t group_size, void* data) const;
  void AddNode(ggml_tensor* result) const { ggml_build_forward_expand(state_->graph, result); }
  Runner MakeRunner(bool with_simdrope) const;

 private:
  struct State {
    std::shared_ptr<ggml_context> context;
    ggml_cgraph* graph;
    std::vector<int32_t> positions;
    std::vector<uint8_t> scratch;
  };
  std::shared_ptr<State> state_;
  float base_;
};

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_PEERS_GGML_GRAPH_H_
