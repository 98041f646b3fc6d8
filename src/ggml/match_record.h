// What the matching of a graph depended on. llama.cpp runs the same graph for many tokens, and
// comparing it with this record costs less than matching it again.
#ifndef SIMDROPE_GGML_MATCH_RECORD_H_
#define SIMDROPE_GGML_MATCH_RECORD_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "ggml/chain.h"

namespace simdrope::ggml {

// It covers only the nodes that were replaced. Leaving a node to ggml is always right.
class MatchRecord {
 public:
  void Clear();
  // These throw std::bad_alloc. `nodes` are the graph's own.
  void AddChain(NodeList nodes, const Chain& chain);
  void AddNode(const GgmlTensor& node);
  void ComputeHashes(NodeList nodes);

  // Whether the recorded replacements are right for `graph`, whose nodes are `nodes`.
  bool Matches(const GgmlGraph* graph, NodeList nodes) const;

 private:
  uint64_t HashFactors() const;

  std::optional<uint64_t> nodes_hash_;  // unset if the graph must be matched again
  uint64_t sources_hash_ = 0, factors_hash_ = 0;
  int node_count_ = 0;
  bool reads_indices_ = false;
  std::vector<const GgmlTensor*> sources_;
  std::vector<const GgmlTensor*> frequency_factors_;  // whose values are in a plan
  std::vector<Chain> fused_chains_;
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_MATCH_RECORD_H_
