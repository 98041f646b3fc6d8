#include "ggml/self_check.h"

#include <mutex>
#include <vector>

#include "ggml/attention_task.h"
#include "ggml/fingerprint.h"
#include "ggml/known_fields.h"
#include "ggml/log.h"
#include "ggml/rope_params.h"
#include "ggml/sample_graph.h"

namespace simdrope::ggml {
namespace {

// ggml rounds attention's queries to the keys' type, which alone gives an error of about 0.5%.
constexpr double kMaxRelativeRmsError = 0.03;

void AddKind(const GgmlTensor& node, Fingerprint& kind) {
  const Op op = GetOp(node);
  kind.AddWord(static_cast<uint64_t>(op) << 32 | static_cast<uint64_t>(node.type));
  uint64_t nonzero_param_bits =
      op == Op::kRope || op == Op::kRopeBack ? static_cast<uint32_t>(ReadRopeParams(node).mode) : 0;
  for (const int32_t param : node.op_params)
    nonzero_param_bits = 2 * nonzero_param_bits + (param != 0 ? 1 : 0);
  kind.AddWord(nonzero_param_bits);
  for (int i = 0; i < GetKnownFields(op).source_count; ++i)
    kind.AddWord(node.src[i] != nullptr ? static_cast<uint64_t>(node.src[i]->type) + 1 : 0);
}

bool AreClose(const std::vector<float>& actual, const std::vector<float>& expected) {
  double square_error = 0;
  double square_sum = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    square_error += double{actual[i] - expected[i]} * (actual[i] - expected[i]);
    square_sum += double{expected[i]} * expected[i];
  }
  return square_error <= kMaxRelativeRmsError * kMaxRelativeRmsError * square_sum;
}

}  // namespace

template <class Describe, class... Arguments>
bool SelfChecker::CheckOnce(uint64_t kind, const GgmlTensor& node, NodeError& error,
                            Describe describe, const Arguments&... sample_arguments) const {
  SelfCheckResults& results = GetGgmlApi().self_check_results();
  const std::lock_guard lock(results.mutex);
  auto result = results.has_passed.find(kind);
  if (result == results.has_passed.end()) {
    const SampleGraph expected(sample_arguments...);
    const SampleGraph actual(sample_arguments...);
    PaddedComputePlan padded = GetGgmlApi().graph_plan(expected.graph(), /*n_threads=*/1, nullptr);
    std::vector<uint8_t> work(padded.plan.work_size);
    padded.plan.work_data = work.data();
    const bool has_passed = compute_(expected.graph(), &padded.plan) == GgmlStatus::kSuccess &&
                            compute_with_simdrope_(actual.graph(), &padded.plan, compute_) &&
                            AreClose(actual.CopyResult(), expected.CopyResult());
    result = results.has_passed.emplace(kind, has_passed).first;
    if (!has_passed)
      PrintOnce("ggml keeps " + describe() +
                ": its result on a small input differs from simdrope's");
  }
  return result->second ||
         SIMDROPE_NODE_ERROR(error, node, "this kind of node failed the self-check");
}

bool SelfChecker::CheckChain(const Chain& chain, const Shape& shape, NodeError& error) const {
  Fingerprint kind;
  for (const Chain::FusedNode& fused : chain) {
    if (fused.role == Role::kReshape) continue;
    AddKind(*fused.node, kind);
    kind.AddWord(fused.node->ne[0] > shape.head_dim ? 1 : 0);
  }
  return CheckOnce(
      kind.value(), *chain.last().node, error, [&] { return chain.FormatDescription(); }, chain,
      shape);
}

bool SelfChecker::CheckAttention(const GgmlTensor& node, NodeError& error) const {
  Fingerprint kind;
  AddKind(node, kind);
  return CheckOnce(kind.value(), node, error, [&] { return DescribeAttention(node); }, node);
}

}  // namespace simdrope::ggml
