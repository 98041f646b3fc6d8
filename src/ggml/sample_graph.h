// A small graph with random inputs, whose nodes have the operations, parameters and types of a real
// chain or attention node.
#ifndef SIMDROPE_GGML_SAMPLE_GRAPH_H_
#define SIMDROPE_GGML_SAMPLE_GRAPH_H_

#include <array>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "ggml/chain.h"
#include "ggml/tensors.h"

namespace simdrope::ggml {

// The constructors throw std::bad_alloc. Two samples of the same nodes have the same inputs.
class SampleGraph {
 public:
  // `shape` is that of the chain's task.
  SampleGraph(const Chain& chain, const Shape& shape);
  explicit SampleGraph(const GgmlTensor& attention);

  GgmlGraph* graph() const { return graph_; }
  // The last node's result as fp32, after the graph has run.
  std::vector<float> CopyResult() const;

 private:
  using Extents = std::array<int64_t, kMaxDims>;

  explicit SampleGraph(size_t float_count);

  GgmlTensor* MakeTensor(GgmlType type, const Extents& ne);
  // Each element is transform(index, value), for a value that is uniform in [-1, 1].
  template <class Transform>
  GgmlTensor* MakeInput(GgmlType type, const Extents& ne, Transform transform);
  GgmlTensor* MakeInput(GgmlType type, const Extents& ne);
  GgmlTensor* MakeIndices(GgmlType type, const Extents& ne, int64_t limit);
  GgmlTensor* Reshape(GgmlTensor* tensor, const Extents& ne);
  GgmlTensor* AppendNode(const Chain::FusedNode& fused, GgmlTensor* input, GgmlTensor* cache,
                         const Extents& ne);
  void BuildGraph(GgmlTensor* last_node);

  const GgmlApi& api_ = GetGgmlApi();
  std::vector<char> memory_;
  std::unique_ptr<GgmlContext, void (*)(GgmlContext*)> context_;
  std::minstd_rand random_;
  GgmlGraph* graph_ = nullptr;
  GgmlTensor* result_ = nullptr;
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_SAMPLE_GRAPH_H_
