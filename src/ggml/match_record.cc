#include "ggml/match_record.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "ggml/fingerprint.h"
#include "ggml/hazards.h"
#include "ggml/prefetch.h"

namespace simdrope::ggml {
namespace {

uint64_t HashTensors(const GgmlTensor* const* tensors, size_t count) {
  constexpr size_t kPrefetchDistance = 8;
  Fingerprint fingerprint;
  for (size_t i = 0; i < count; ++i) {
    Prefetch(tensors[std::min(i + kPrefetchDistance, count - 1)], offsetof(GgmlTensor, name));
    fingerprint.AddTensor(*tensors[i]);
  }
  return fingerprint.value();
}

void RemoveDuplicates(std::vector<const GgmlTensor*>& tensors) {
  std::sort(tensors.begin(), tensors.end());
  tensors.erase(std::unique(tensors.begin(), tensors.end()), tensors.end());
}

}  // namespace

void MatchRecord::Clear() {
  nodes_hash_.reset();
  reads_indices_ = false;
  sources_.clear();
  frequency_factors_.clear();
  fused_chains_.clear();
}

void MatchRecord::AddNode(const GgmlTensor& node) {
  for (const GgmlTensor* source : node.src) {
    if (source != nullptr) sources_.push_back(source);
  }
}

void MatchRecord::AddChain(NodeList nodes, const Chain& chain) {
  // This includes the nodes between the chain's, which the hazard check has read.
  for (int index = chain.first().index; index <= chain.last().index; ++index)
    AddNode(*nodes.data[index]);
  if (chain.first().index != chain.last().index) fused_chains_.push_back(chain);
  const GgmlTensor* rope = chain[Role::kRope];
  if (rope != nullptr && rope->src[2] != nullptr) frequency_factors_.push_back(rope->src[2]);
  // A transposed store is recognised by its indices, which change with every token.
  reads_indices_ |= chain[Role::kSetRows] != nullptr && chain[Role::kSetRows]->ne[0] == 1;
}

void MatchRecord::ComputeHashes(NodeList nodes) {
  if (reads_indices_) return;
  RemoveDuplicates(sources_);
  RemoveDuplicates(frequency_factors_);
  node_count_ = nodes.count;
  nodes_hash_ = HashTensors(nodes.data, static_cast<size_t>(nodes.count));
  sources_hash_ = HashTensors(sources_.data(), sources_.size());
  factors_hash_ = HashFactors();
}

uint64_t MatchRecord::HashFactors() const {
  Fingerprint fingerprint;

  for (const GgmlTensor* factors : frequency_factors_) {
    for (int64_t i = 0; i < factors->ne[0]; ++i) {
      uint32_t bits = 0;
      std::memcpy(&bits, static_cast<const float*>(factors->data) + i, sizeof bits);
      fingerprint.AddWord(bits);
    }
  }
  return fingerprint.value();
}

// In this order, because each step shows that the pointers which the next one follows are valid.
bool MatchRecord::Matches(const GgmlGraph* graph, NodeList nodes) const {
  return nodes_hash_ && nodes.count == node_count_ &&
         *nodes_hash_ == HashTensors(nodes.data, static_cast<size_t>(nodes.count)) &&
         sources_hash_ == HashTensors(sources_.data(), sources_.size()) &&
         factors_hash_ == HashFactors() &&
         std::all_of(fused_chains_.begin(), fused_chains_.end(),
                     [&](const Chain& chain) { return CanFuse(graph, chain); });
}

}  // namespace simdrope::ggml
