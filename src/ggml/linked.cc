// The entry points of simdrope::ggml, for a program that links its ggml. This is the only file that
// includes ggml's headers.
#include <cstddef>
#include <cstdio>
#include <new>

#include "ggml/ggml_api.h"
#include "ggml/graph.h"
#include "ggml/node.h"
#include "simdrope/ggml.h"

// ggml exports this, but declares it in a header that it does not install.
extern "C" {
GGML_API bool ggml_can_fuse_subgraph_ext(const ggml_cgraph* graph, const int* indices, int count,
                                         const ggml_op* ops, const int* outputs, int output_count);
}

struct simdrope_ggml_plans : simdrope::ggml::PlanCache {};

namespace simdrope::ggml {
namespace {

static_assert(offsetof(GgmlTensor, name) == offsetof(ggml_tensor, name) &&
                  offsetof(GgmlTensor, flags) == offsetof(ggml_tensor, flags) &&
                  offsetof(GgmlComputePlan, use_ref) == offsetof(ggml_cplan, use_ref) &&
                  sizeof(PaddedComputePlan) >= sizeof(ggml_cplan),
              "this ggml's structs differ from those in ggml/abi.h");

// Converts between a function of ggml's types and one of their copies in ggml/abi.h.
template <class To, class From>
To ConvertFunction(From function) {
  return reinterpret_cast<To>(reinterpret_cast<void (*)()>(function));
}

// Throws std::bad_alloc.
const GgmlApi& GetLinkedApi() {
#define SIMDROPE_ADDRESS(name, ...) ConvertFunction<decltype(GgmlFunctions::name)>(&ggml_##name),
  static const GgmlApi kApi({SIMDROPE_FOR_EACH_GGML_FUNCTION(SIMDROPE_ADDRESS)});
#undef SIMDROPE_ADDRESS
  return kApi;
}

// For an error that concerns no particular node.
simdrope_status ReportError(simdrope_status status, const char* message, simdrope_error* error) {
  if (error != nullptr) std::snprintf(error->message, sizeof error->message, "%s", message);
  return status;
}

}  // namespace
}  // namespace simdrope::ggml

ggml_status simdrope_ggml_graph_compute(ggml_cgraph* graph, ggml_cplan* plan,
                                        ggml_status (*compute)(ggml_cgraph*, ggml_cplan*)) {
  using namespace simdrope::ggml;
  const GgmlApi* api = nullptr;
  try {
    api = &GetLinkedApi();
  } catch (const std::bad_alloc&) {
    return compute(graph, plan);
  }
  return static_cast<ggml_status>(ComputeGraph(*api, reinterpret_cast<GgmlGraph*>(graph),
                                               reinterpret_cast<GgmlComputePlan*>(plan),
                                               ConvertFunction<ComputeFunction>(compute)));
}

simdrope_ggml_plans* simdrope_ggml_plans_create() { return new (std::nothrow) simdrope_ggml_plans; }

void simdrope_ggml_plans_destroy(simdrope_ggml_plans* plans) { delete plans; }

simdrope_status simdrope_ggml_compute(simdrope_ggml_plans* plans, ggml_tensor* node, int ith,
                                      int nth, simdrope_error* error) {
  using namespace simdrope::ggml;
  if (plans == nullptr) return ReportError(SIMDROPE_OUT_OF_MEMORY, "plans is null", error);
  if (node == nullptr) return ReportError(SIMDROPE_INVALID_ARGUMENT, "node is null", error);
  try {
    const GgmlApi& api = GetLinkedApi();
    if (!api.incompatibility().empty())
      return ReportError(SIMDROPE_UNSUPPORTED,
                         ("simdrope cannot use this ggml: " + api.incompatibility()).c_str(),
                         error);
    const ScopedGgmlApi selection(api);
    return ComputeNode(*plans, reinterpret_cast<GgmlTensor*>(node), ith, nth, error);
  } catch (const std::bad_alloc&) {
    return ReportError(SIMDROPE_OUT_OF_MEMORY, "out of memory for a plan", error);
  }
}
