// A chain is a sequence of nodes, each reading the previous one, that can be fused into one call of
// simdrope.
#ifndef SIMDROPE_GGML_CHAIN_H_
#define SIMDROPE_GGML_CHAIN_H_

#include <array>
#include <cstddef>
#include <string>

#include "ggml/abi.h"

namespace simdrope::ggml {

// What a node does in a chain. Roles occur in this order, and each at most once.
enum class Role {
  kCast,  // converts a cache to fp32, at the start of a shift
  kUndoHadamard,
  kNorm,
  kWeight,
  kBias,
  kRope,
  kNormAfter,
  kWeightAfter,
  kScale,
  kHadamard,
  kCopy,
  kSetRows,
  kReshape  // computes nothing, and may occur anywhere
};

// A graph's nodes, in the order in which they run.
struct NodeList {
  GgmlTensor** data;
  int count;
};

class Chain {
 public:
  struct FusedNode {
    const GgmlTensor* node;
    int index;  // in the graph
    Role role;
  };
  static constexpr size_t kMaxNodeCount = 20;

  // Matches the longest chain that starts at `start_index`. It is empty if fusing would save no
  // work.
  Chain(NodeList nodes, int start_index);

  // Drops the last node that is not a reshape. The chain becomes empty if fusing the remaining
  // nodes would save no work.
  void DropLastNode();

  bool empty() const { return node_count_ == 0; }
  const FusedNode* begin() const { return fused_nodes_; }
  const FusedNode* end() const { return fused_nodes_ + node_count_; }
  const FusedNode& first() const { return fused_nodes_[0]; }
  const FusedNode& last() const { return fused_nodes_[node_count_ - 1]; }

  // Null if no node has the role.
  const GgmlTensor* operator[](Role role) const {
    return nodes_by_role_[static_cast<size_t>(role)];
  }
  // The input of the first node.
  const GgmlTensor& source() const;
  bool Contains(const GgmlTensor* node) const;

  // Such as "rms_norm, mul, rope, set_rows to f16".
  std::string FormatDescription() const;

 private:
  bool TryAppend(const GgmlTensor& node, int index);
  // Drops trailing reshapes. Empties a chain that has no rotation, Hadamard transform or set_rows.
  void TrimTail();

  FusedNode fused_nodes_[kMaxNodeCount];
  size_t node_count_ = 0;
  std::array<const GgmlTensor*, static_cast<size_t>(Role::kReshape)> nodes_by_role_ = {};
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_CHAIN_H_
