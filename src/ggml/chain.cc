#include "ggml/chain.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "ggml/ggml_api.h"
#include "ggml/tensors.h"

namespace simdrope::ggml {
namespace {

// How many nodes ahead to search for a node's reader. llama.cpp puts all of K's nodes between V's
// projection and V's store.
constexpr int kMaxReaderDistance = 24;

const GgmlTensor* GetInput(const GgmlTensor& node) {
  return node.src[GetOp(node) == Op::kMulMat ? 1 : 0];
}

bool IsReshape(const GgmlTensor& node) {
  const GgmlTensor& input = *node.src[0];
  return node.data == input.data && CountElements(node) == CountElements(input) &&
         IsDenseF32(node) && IsDenseF32(input);
}

// The node's role, or nullopt if it cannot be fused. `previous_role` skips reshapes.
std::optional<Role> ClassifyNode(const GgmlTensor& node, std::optional<Role> previous_role) {
  const auto role_if = [](bool condition, Role role) {
    return condition ? std::optional(role) : std::nullopt;
  };
  switch (GetOp(node)) {
    case Op::kReshape:
    case Op::kView:
      return role_if(previous_role && IsReshape(node), Role::kReshape);
    case Op::kCopy:
      return previous_role ? Role::kCopy : role_if(node.src[1] == &node, Role::kCast);
    case Op::kMulMat:
      return role_if(IsHadamard(node),
                     previous_role == Role::kCast ? Role::kUndoHadamard : Role::kHadamard);
    case Op::kNorm:
    case Op::kRmsNorm:
      return previous_role == Role::kRope ? Role::kNormAfter : Role::kNorm;
    case Op::kMul:
      return previous_role == Role::kNormAfter
                 ? Role::kWeightAfter
                 : role_if(previous_role == Role::kNorm, Role::kWeight);
    case Op::kAdd:
      return role_if(previous_role == Role::kWeight, Role::kBias);
    case Op::kRope:
    case Op::kRopeBack:
      return Role::kRope;
    case Op::kScale:
      return role_if(previous_role && GetFloatParam(node, 1) == 0,
                     Role::kScale);  // op_params[1] is the bias
    case Op::kSetRows:
      return Role::kSetRows;
    default:
      return std::nullopt;
  }
}

}  // namespace

Chain::Chain(NodeList nodes, int start_index) {
  if (!TryAppend(*nodes.data[start_index], start_index)) return;
  for (int index = start_index + 1;
       index < std::min(nodes.count, last().index + kMaxReaderDistance); ++index) {
    const GgmlTensor& node = *nodes.data[index];
    if (GetInput(node) != last().node) continue;
    // Intermediate results must be fp32, and a copy ends the chain.
    if (last().node->type != GgmlType::kF32 || node_count_ == kMaxNodeCount ||
        !TryAppend(node, index) || last().role == Role::kCopy)
      break;
  }
  TrimTail();
}

bool Chain::TryAppend(const GgmlTensor& node, int index) {
  std::optional<Role> previous_role;
  for (const FusedNode& fused : *this) {
    if (fused.role != Role::kReshape) previous_role = fused.role;
  }
  const std::optional<Role> role = ClassifyNode(node, previous_role);
  if (!role || role <= previous_role || previous_role == Role::kSetRows || CountElements(node) == 0)
    return false;
  fused_nodes_[node_count_++] = {&node, index, *role};
  if (role != Role::kReshape) nodes_by_role_[static_cast<size_t>(*role)] = &node;
  return true;
}

void Chain::TrimTail() {
  const Chain& chain = *this;
  if (chain[Role::kRope] == nullptr && chain[Role::kHadamard] == nullptr &&
      chain[Role::kSetRows] == nullptr)
    node_count_ = 0;
  while (!empty() && last().role == Role::kReshape) --node_count_;
}

void Chain::DropLastNode() {
  nodes_by_role_[static_cast<size_t>(last().role)] = nullptr;
  --node_count_;
  TrimTail();
}

const GgmlTensor& Chain::source() const { return *GetInput(*first().node); }

bool Chain::Contains(const GgmlTensor* node) const {
  return std::any_of(begin(), end(), [&](const FusedNode& fused) { return fused.node == node; });
}

std::string Chain::FormatDescription() const {
  std::string text;
  for (const FusedNode& fused : *this) {
    if (fused.role == Role::kReshape) continue;
    text += text.empty() ? "" : ", ";
    text += IsHadamard(*fused.node) ? "hadamard" : GetGgmlApi().op_name(fused.node->op);
  }
  for (char& letter : text) letter = static_cast<char>(std::tolower(letter));
  return text + " to " + GetGgmlApi().type_name(last().node->type);
}

}  // namespace simdrope::ggml
