// Checks that a graph computes the same results if a whole chain runs at its first node's index.
#ifndef SIMDROPE_GGML_HAZARDS_H_
#define SIMDROPE_GGML_HAZARDS_H_

#include <vector>

#include "ggml/chain.h"
#include "ggml/ggml_api.h"
#include "ggml/node_error.h"

namespace simdrope::ggml {

// True if the node is only a leaf or a view, or is on a branch that ggml skips.
inline bool IsNoOp(const GgmlTensor& node) {
  const Op op = GetOp(node);
  return op == Op::kNone || op == Op::kReshape || op == Op::kView || op == Op::kPermute ||
         op == Op::kTranspose || (node.flags & kComputeFlag) == 0;
}

// Whether nothing outside the chain needs the result of a node before its last.
bool CanFuse(const GgmlGraph* graph, const Chain& chain);

// Returns false, and reports to `error`, if fusing the chain could change the graph's results.
// `written_leaves` holds the leaf tensors that nodes before the chain write to.
bool CheckNoHazards(const GgmlGraph* graph, NodeList nodes, const Chain& chain,
                    const std::vector<const GgmlTensor*>& written_leaves, NodeError& error);

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_HAZARDS_H_
