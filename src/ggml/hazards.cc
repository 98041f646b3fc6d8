#include "ggml/hazards.h"

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "ggml/ggml_api.h"
#include "ggml/tensors.h"

namespace simdrope::ggml {
namespace {

// True if nothing outside the chain needs the result of any of its nodes before `last`. This asks
// ggml, because the graph may be part of a larger one, whose readers only ggml has counted.
bool CanFuseUpTo(const GgmlGraph* graph, const Chain& chain, const Chain::FusedNode& last) {
  int indices[Chain::kMaxNodeCount + 1];
  int32_t ops[Chain::kMaxNodeCount + 1];
  int index_count = 0;
  for (const Chain::FusedNode* fused = chain.begin(); fused <= &last; ++fused) {
    // A cast is its own src[1], which ggml counts as a use. Listing its reader twice compensates.
    const bool reads_cast = fused == chain.begin() + 1 && chain.first().role == Role::kCast;
    for (int i = 0; i < (reads_cast ? 2 : 1); ++i) {
      indices[index_count] = fused->index;
      ops[index_count++] = fused->node->op;
    }
  }
  return GetGgmlApi().can_fuse_subgraph_ext(graph, indices, index_count, ops, &last.index, 1);
}

// ggml says only that the chain cannot be fused. This finds the node that prevents it, and why.
SIMDROPE_COLD bool ReportUnfusableNode(const GgmlGraph* graph, NodeList nodes, const Chain& chain,
                                       NodeError& error) {
  const Chain::FusedNode* fused = chain.begin();
  while (fused != &chain.last() && CanFuseUpTo(graph, chain, fused[1])) ++fused;
  const GgmlTensor& node = *fused->node;
  if ((node.flags & kOutputFlag) != 0)
    return SIMDROPE_NODE_ERROR(
        error, node, "flags (%d) include GGML_TENSOR_FLAG_OUTPUT, so its result must be written",
        node.flags);
  for (int index = fused->index + 1; index < nodes.count; ++index) {
    const GgmlTensor& reader = *nodes.data[index];
    const auto* source = std::find(std::begin(reader.src), std::end(reader.src), &node);
    if (source != std::end(reader.src) && !chain.Contains(&reader))
      return SIMDROPE_NODE_ERROR(error, node,
                                 "its result is also src[%td] of %s, outside the chain",
                                 source - reader.src, DescribeNode(reader).text);
  }
  if (node.view_src != nullptr && !chain.Contains(node.view_src))
    return SIMDROPE_NODE_ERROR(
        error, node, "view_src (`%s`) is outside the chain, so its result must be written",
        node.view_src->name);
  return SIMDROPE_NODE_ERROR(
      error, node,
      "ggml_can_fuse_subgraph_ext is false, so its result is needed outside the chain");
}

// True if check(node, source_index) is true for each side input of the chain: its weights, biases,
// positions, frequency factors and row indices.
template <class Check>
bool CheckSideInputs(const Chain& chain, Check check) {
  return std::all_of(chain.begin(), chain.end(), [&](const Chain::FusedNode& fused) {
    const GgmlTensor& node = *fused.node;
    const bool has_side_input = fused.role == Role::kWeight || fused.role == Role::kWeightAfter ||
                                fused.role == Role::kBias || fused.role == Role::kRope ||
                                fused.role == Role::kSetRows;
    const bool has_factors = fused.role == Role::kRope && node.src[2] != nullptr;
    return (!has_side_input || check(node, 1)) && (!has_factors || check(node, 2));
  });
}

// Only the chain's last node is written, so nothing may read the others.
bool CheckReaders(const GgmlGraph* graph, NodeList nodes, const Chain& chain, NodeError& error) {
  if (!CanFuse(graph, chain))
    return error.enabled() && ReportUnfusableNode(graph, nodes, chain, error);
  return CheckSideInputs(chain, [&](const GgmlTensor& node, int source_index) {
    const GgmlTensor* input = node.src[source_index];
    return !chain.Contains(input) ||
           SIMDROPE_NODE_ERROR(error, node, "src[%d] (`%s`) is a node of the same chain",
                               source_index, input->name);
  });
}

// The adapter reads frequency factors and row indices before the graph runs, so the graph must not
// compute them. `node` may be null.
bool CheckInputIsConstant(const GgmlTensor* node, int source_index,
                          const std::vector<const GgmlTensor*>& written_leaves, NodeError& error) {
  if (node == nullptr || node->src[source_index] == nullptr) return true;
  const GgmlTensor* storage = &GetStorageTensor(*node->src[source_index]);
  if (GetOp(*storage) == Op::kNone &&
      std::count(written_leaves.begin(), written_leaves.end(), storage) == 0)
    return true;
  return SIMDROPE_NODE_ERROR(
      error, *node,
      "src[%d] (`%s`) is computed by the graph, but simdrope reads it before the graph runs",
      source_index, node->src[source_index]->name);
}

// `other` lies between two nodes of the chain, and would run after the whole chain. This compares
// addresses, not the graph's edges, because ggml's allocator reuses the memory of dead tensors.
bool CheckInterveningNode(const GgmlTensor& other, const Chain& chain, NodeError& error) {
  const GgmlTensor& result = *chain.last().node;
  if (DoTensorsOverlap(other, result))
    return SIMDROPE_NODE_ERROR(
        error, result, "data (%p) overlaps the result of %s, which runs between the chain's nodes",
        result.data, DescribeNode(other).text);
  for (int i = 0; i < kMaxSourceCount; ++i) {
    if (other.src[i] != nullptr && DoTensorsOverlap(*other.src[i], result))
      return SIMDROPE_NODE_ERROR(
          error, result, "data (%p) overlaps src[%d] of %s, which runs between the chain's nodes",
          result.data, i, DescribeNode(other).text);
  }
  return CheckSideInputs(chain, [&](const GgmlTensor& node, int source_index) {
    const GgmlTensor& input = *node.src[source_index];
    return !DoTensorsOverlap(other, input) ||
           SIMDROPE_NODE_ERROR(
               error, node,
               "src[%d] (`%s`) overlaps the result of %s, which runs between the chain's nodes",
               source_index, input.name, DescribeNode(other).text);
  });
}

}  // namespace

bool CanFuse(const GgmlGraph* graph, const Chain& chain) {
  return CanFuseUpTo(graph, chain, chain.last());
}

bool CheckNoHazards(const GgmlGraph* graph, NodeList nodes, const Chain& chain,
                    const std::vector<const GgmlTensor*>& written_leaves, NodeError& error) {
  if (!CheckReaders(graph, nodes, chain, error) ||
      !CheckInputIsConstant(chain[Role::kRope], 2, written_leaves, error) ||
      !CheckInputIsConstant(chain[Role::kSetRows], 1, written_leaves, error))
    return false;
  for (const Chain::FusedNode* fused = chain.begin(); fused != &chain.last(); ++fused) {
    for (int index = fused->index + 1; index < fused[1].index; ++index) {
      const GgmlTensor& other = *nodes.data[index];
      if (!IsNoOp(other) && !CheckInterveningNode(other, chain, error)) return false;
    }
  }
  return true;
}

}  // namespace simdrope::ggml
