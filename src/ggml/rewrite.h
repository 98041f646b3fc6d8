// Matches a graph's chains and attention nodes, and holds the custom nodes that replace them.
#ifndef SIMDROPE_GGML_REWRITE_H_
#define SIMDROPE_GGML_REWRITE_H_

#include <array>
#include <atomic>
#include <deque>
#include <vector>

#include "ggml/attention_task.h"
#include "ggml/log.h"
#include "ggml/match_record.h"
#include "ggml/self_check.h"
#include "ggml/task.h"

namespace simdrope::ggml {

// One object serves many graphs in turn. It keeps its plans and workspaces between them, and its
// replacements too if the graph has not changed.
class GraphRewrite {
 public:
  // `self_checker` is null for the self-check's own graphs. Throws std::bad_alloc, and then must be
  // called again before Compute.
  void Match(GgmlGraph* graph, const SelfChecker* self_checker);
  // Whether Match left no node to ggml, other than a cast at the end of the graph.
  bool ReplacesEveryNode() const;

  // Substitutes the nodes, calls `compute`, and restores them. If a task fails, it prints the
  // error.
  GgmlStatus Compute(GgmlGraph* graph, GgmlComputePlan* plan, ComputeFunction compute);

 private:
  template <class TaskType>
  struct Replacement {
    TaskType task;
    GraphRewrite* rewrite;
    GgmlTensor node;
  };
  struct Substitution {
    int index;
    GgmlTensor* node;  // whichever is not in the graph
  };

  template <class TaskType>
  static void RunTask(GgmlTensor* node, int ith, int nth, void* user_data);
  template <class TaskType>
  void Substitute(int index, Replacement<TaskType>& replacement, const GgmlTensor& custom_node);

  NodeList GetOriginalNodes() const {
    return {api_->graph_nodes(graph_), api_->graph_n_nodes(graph_)};
  }
  NodeList GetNodes() { return {nodes_.data(), static_cast<int>(nodes_.size())}; }
  bool IsLogged() const { return self_checker_ != nullptr && GetLogLevel() == LogLevel::kSummary; }
  void PrefetchUpcomingNodes(int index) const;
  void MatchLongestPrefix(Chain chain);
  void MatchAttention(int index);
  size_t AssignBatch(const GgmlTensor& node);
  void RecordWrite(const GgmlTensor& node);

  const GgmlApi* api_ = nullptr;
  GgmlTensor chain_node_ = {}, attention_node_ = {};  // custom nodes of that ggml
  PlanCache plans_;
  // Attention nodes with the same mask and shapes share a batch. A graph that needs more batches
  // than this reuses them in round-robin order.
  static constexpr size_t kBatchCount = 4;
  std::array<AttentionBatch, kBatchCount> batches_;

  GgmlGraph* graph_ = nullptr;
  const SelfChecker* self_checker_ = nullptr;
  // A copy of the graph's nodes. Those that are matched become no-ops here.
  std::vector<GgmlTensor*> nodes_;
  ColumnStrideCache column_strides_;
  // The first node of each batch; null if later nodes cannot share it.
  std::array<const GgmlTensor*, kBatchCount> batch_nodes_ = {};
  size_t next_batch_ = 0;
  std::vector<const GgmlTensor*> written_leaves_;

  std::deque<Replacement<Task>> chains_;
  std::deque<Replacement<AttentionTask>> attentions_;
  std::vector<Substitution> substitutions_;
  MatchRecord record_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_REWRITE_H_
