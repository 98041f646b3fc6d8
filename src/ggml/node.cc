#include "ggml/node.h"

#include "ggml/ggml_api.h"
#include "ggml/node_error.h"
#include "ggml/task.h"

namespace simdrope::ggml {
namespace {

bool CheckIsRope(const GgmlTensor& node, NodeError& error) {
  if (GetOp(node) == Op::kRope || GetOp(node) == Op::kRopeBack) return true;
  return SIMDROPE_NODE_ERROR(error, node, "op (%s) is not ROPE or ROPE_BACK",
                             GetGgmlApi().op_name(node.op));
}

bool CheckArguments(const GgmlTensor& node, int ith, int nth, NodeError& error) {
  for (int i = 0; i < 2; ++i) {
    if (node.src[i] == nullptr) return SIMDROPE_NODE_ERROR(error, node, "src[%d] is null", i);
  }
  for (int i = 0; i < kMaxDims; ++i) {
    if (node.ne[i] != node.src[0]->ne[i])
      return SIMDROPE_NODE_ERROR(error, node,
                                 "ne[%d] (%" PRId64 ") is not src[0]->ne[%d] (%" PRId64 ")", i,
                                 node.ne[i], i, node.src[0]->ne[i]);
  }
  if (ith >= 0 && ith < nth) return true;
  return SIMDROPE_NODE_ERROR(error, node, "ith (%d) must be at least 0 and less than nth (%d)", ith,
                             nth);
}

}  // namespace

simdrope_status ComputeNode(PlanCache& plans, GgmlTensor* node, int ith, int nth,
                            simdrope_error* output) {
  NodeError error(output);
  if (!CheckIsRope(*node, error)) return SIMDROPE_UNSUPPORTED;
  if (!CheckArguments(*node, ith, nth, error)) return SIMDROPE_INVALID_ARGUMENT;
  const Chain chain({&node, 1}, 0);
  if (chain.empty()) return SIMDROPE_OK;  // the node has no elements
  Task task;
  ColumnStrideCache column_strides;
  if (!task.Lower(chain, plans, column_strides, error)) return SIMDROPE_UNSUPPORTED;
  return task.Run(ith, nth, error);
}

}  // namespace simdrope::ggml
