#include "ggml/support/interpose.h"

#include <dlfcn.h>

#include "simdrope/ggml.h"

namespace simdrope::test {

ggml_status ComputeWithGgml(ggml_cgraph* graph, ggml_cplan* plan) {
  static const auto kOriginalFunction =
      reinterpret_cast<decltype(&ggml_graph_compute)>(dlsym(RTLD_NEXT, "ggml_graph_compute"));
  return kOriginalFunction(graph, plan);
}

ggml_status ComputeWithSimdrope(ggml_cgraph* graph, ggml_cplan* plan) {
  return simdrope_ggml_graph_compute(graph, plan, ComputeWithGgml);
}

}  // namespace simdrope::test

ggml_status ggml_graph_compute(ggml_cgraph* cgraph, ggml_cplan* cplan) {
  return simdrope::test::graph_compute_hook(cgraph, cplan);
}
