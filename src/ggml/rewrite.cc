#include "ggml/rewrite.h"

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <utility>

#include "compiler.h"
#include "ggml/hazards.h"
#include "ggml/prefetch.h"

namespace simdrope::ggml {
namespace {

constexpr int kPrefetchDistance = 32;

GgmlTensor no_op = {};

}  // namespace

template <class TaskType>
void GraphRewrite::RunTask(GgmlTensor* node, int ith, int nth, void* /*user_data*/) {
  Prefetch(node->data, sizeof(TaskType));
  const auto& replacement = *static_cast<const Replacement<TaskType>*>(node->data);
  GraphRewrite& rewrite = *replacement.rewrite;
  const ScopedGgmlApi selection(*rewrite.api_);
  simdrope_error output;
  NodeError error(&output);
  // A custom node cannot return an error, so Compute does.
  if (replacement.task.Run(ith, nth, error) != SIMDROPE_OK && !rewrite.has_failed_.exchange(true))
    std::fprintf(stderr, "simdrope: the graph fails: %s\n", error.message());
}

template <class TaskType>
void GraphRewrite::Substitute(int index, Replacement<TaskType>& replacement,
                              const GgmlTensor& custom_node) {
  replacement.rewrite = this;
  replacement.node = custom_node;
  replacement.node.flags = kComputeFlag;
  replacement.node.data = &replacement;
  substitutions_.push_back({index, &replacement.node});
}

// Prefetches in two steps: the node at twice kPrefetchDistance, and the weight or cache tensor of
// the node at kPrefetchDistance.
SIMDROPE_ALWAYS_INLINE inline void GraphRewrite::PrefetchUpcomingNodes(int index) const {
  constexpr size_t kByteCount = offsetof(GgmlTensor, name);
  const auto get_node = [&](int distance) {
    return nodes_[std::min(static_cast<size_t>(index) + static_cast<size_t>(distance),
                           nodes_.size() - 1)];
  };
  Prefetch(get_node(2 * kPrefetchDistance), kByteCount);
  const GgmlTensor& upcoming = *get_node(kPrefetchDistance);
  const Op op = api_->GetOp(upcoming);
  if (op == Op::kMul) Prefetch(upcoming.src[1], kByteCount);
  if (op == Op::kMulMat) Prefetch(upcoming.src[0], kByteCount);
  if (op == Op::kSetRows) Prefetch(upcoming.view_src, kByteCount);
}

void GraphRewrite::Match(GgmlGraph* graph, const SelfChecker* self_checker) {
  const GgmlApi& api = GetGgmlApi();
  if (std::exchange(api_, &api) != &api) {
    record_.Clear();
    chain_node_ = api.MakeCustomNode(RunTask<Task>);
    attention_node_ = api.MakeCustomNode(RunTask<AttentionTask>);
  }
  graph_ = graph;
  self_checker_ = self_checker;
  const NodeList original_nodes = GetOriginalNodes();
  // The log counts nodes as they are matched, so with the log on every graph is matched again.
  if (!IsLogged() && record_.Matches(graph, original_nodes)) return;
  record_.Clear();
  batch_nodes_ = {};
  next_batch_ = 0;
  column_strides_ = {};
  written_leaves_.clear();
  chains_.clear();
  attentions_.clear();
  substitutions_.clear();
  nodes_.assign(original_nodes.data, original_nodes.data + original_nodes.count);
  const NodeList nodes = GetNodes();
  for (int index = 0; index < nodes.count; ++index) {
    PrefetchUpcomingNodes(index);
    const GgmlTensor& node = *nodes.data[index];
    if (IsNoOp(node)) continue;
    if (api.GetOp(node) == Op::kFlashAttention) {
      MatchAttention(index);
    } else {
      MatchLongestPrefix(Chain(nodes, index));
    }
    RecordWrite(node);
  }
  record_.ComputeHashes(original_nodes);
}

// Shortens the chain until simdrope can run it. Only the error of the full chain is logged.
void GraphRewrite::MatchLongestPrefix(Chain chain) {
  if (chain.empty()) return;
  Replacement<Task>& replacement = chains_.emplace_back();
  Task& task = replacement.task;
  for (bool is_full_chain = true; !chain.empty(); chain.DropLastNode(), is_full_chain = false) {
    simdrope_error output;
    NodeError error(is_full_chain && IsLogged() ? &output : nullptr);
    if (CheckNoHazards(graph_, GetNodes(), chain, written_leaves_, error) &&
        task.Lower(chain, plans_, column_strides_, error) && task.Check(error) == SIMDROPE_OK &&
        (self_checker_ == nullptr || self_checker_->CheckChain(chain, task.shape(), error)))
      break;
    if (error.enabled()) RecordDeclined(chain.FormatDescription(), error);
  }
  if (chain.empty()) return chains_.pop_back();

  if (IsLogged()) RecordTaken(chain.FormatDescription());
  record_.AddChain(GetOriginalNodes(), chain);
  RecordWrite(*chain.last().node);
  Substitute(chain.first().index, replacement, chain_node_);
  for (const Chain::FusedNode& fused : chain) {
    nodes_[static_cast<size_t>(fused.index)] = &no_op;
    if (&fused != chain.begin()) substitutions_.push_back({fused.index, &no_op});
  }
}

void GraphRewrite::MatchAttention(int index) {
  const GgmlTensor& node = *GetNodes().data[index];
  if (CountElements(node) == 0) return;
  Replacement<AttentionTask>& replacement = attentions_.emplace_back();
  simdrope_error output;
  NodeError error(IsLogged() ? &output : nullptr);
  if (!replacement.task.Lower(node, error) ||
      (self_checker_ != nullptr && !self_checker_->CheckAttention(node, error))) {
    if (error.enabled()) RecordDeclined(DescribeAttention(node), error);
    return attentions_.pop_back();
  }
  if (IsLogged()) RecordTaken(DescribeAttention(node));
  record_.AddNode(node);
  const size_t batch = AssignBatch(node);
  replacement.task.UseBatch(batches_[batch], *batch_nodes_[batch]);
  Substitute(index, replacement, attention_node_);
  nodes_[static_cast<size_t>(index)] = &no_op;
}

size_t GraphRewrite::AssignBatch(const GgmlTensor& node) {
  for (size_t batch = 0; batch < kBatchCount; ++batch) {
    if (batch_nodes_[batch] != nullptr && CanShareBatch(node, *batch_nodes_[batch])) return batch;
  }
  const size_t batch = next_batch_++ % kBatchCount;
  batch_nodes_[batch] = &node;
  return batch;
}

void GraphRewrite::RecordWrite(const GgmlTensor& node) {
  if (node.view_src == nullptr) return;
  if (api_->GetOp(*node.view_src) == Op::kNone) written_leaves_.push_back(node.view_src);
  for (const GgmlTensor*& first_node : batch_nodes_) {
    const auto is_written = [&](AttentionSource source) {
      return first_node->src[source] != nullptr &&
             &GetStorageTensor(*first_node->src[source]) == node.view_src;
    };
    if (first_node != nullptr && (is_written(kMask) || is_written(kKeyRows))) first_node = nullptr;
  }
}

bool GraphRewrite::ReplacesEveryNode() const {
  return std::all_of(nodes_.begin(), nodes_.end(), [&](const GgmlTensor* node) {
    return IsNoOp(*node) || (node == nodes_.back() && node->src[1] == node);
  });
}

GgmlStatus GraphRewrite::Compute(GgmlGraph* graph, GgmlComputePlan* plan, ComputeFunction compute) {
  const auto swap_nodes = [&, nodes = api_->graph_nodes(graph)] {
    for (Substitution& substitution : substitutions_)
      std::swap(nodes[substitution.index], substitution.node);
  };
  has_failed_ = false;
  for (AttentionBatch& batch : batches_) batch.Reset();
  swap_nodes();
  const GgmlStatus status = compute(graph, plan);
  swap_nodes();
  return has_failed_ ? GgmlStatus::kFailed : status;
}

}  // namespace simdrope::ggml
