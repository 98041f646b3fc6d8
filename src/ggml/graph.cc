#include "ggml/graph.h"

#include <memory>
#include <new>
#include <utility>

#include "ggml/log.h"
#include "ggml/rewrite.h"
#include "ggml/self_check.h"

namespace simdrope::ggml {
namespace {

bool ComputeSample(GgmlGraph* graph, GgmlComputePlan* plan, ComputeFunction compute) {
  GraphRewrite rewrite;
  rewrite.Match(graph, nullptr);
  return rewrite.ReplacesEveryNode() &&
         rewrite.Compute(graph, plan, compute) == GgmlStatus::kSuccess;
}

}  // namespace

GgmlStatus ComputeGraph(const GgmlApi& api, GgmlGraph* graph, GgmlComputePlan* plan,
                        ComputeFunction compute) {
  // It belongs to the calling thread, because ggml may start new worker threads for each graph. It
  // is null while in use, as a custom node of the host may compute another graph.
  static thread_local std::unique_ptr<GraphRewrite> idle_rewrite;
  std::unique_ptr<GraphRewrite> rewrite;
  const ScopedGgmlApi selection(api);
  try {
    if (!api.incompatibility().empty()) {
      PrintOnce("not active, because it cannot use this ggml: " + api.incompatibility());
    } else if (graph != nullptr && plan != nullptr && !plan->use_ref) {
      rewrite =
          idle_rewrite != nullptr ? std::move(idle_rewrite) : std::make_unique<GraphRewrite>();
      const SelfChecker self_checker(compute, ComputeSample);
      rewrite->Match(graph, &self_checker);
    }
  } catch (const std::bad_alloc&) {
    rewrite.reset();
  }
  if (rewrite == nullptr) return compute(graph, plan);
  const GgmlStatus status = rewrite->Compute(graph, plan, compute);
  idle_rewrite = std::move(rewrite);
  return status;
}

}  // namespace simdrope::ggml
