// Overrides ggml_graph_compute, so that a program can select the function that computes llama.cpp's
// graphs by setting graph_compute_hook.
#ifndef SIMDROPE_TESTS_GGML_SUPPORT_INTERPOSE_H_
#define SIMDROPE_TESTS_GGML_SUPPORT_INTERPOSE_H_

#include <ggml-cpu.h>

namespace simdrope::test {

ggml_status ComputeWithGgml(ggml_cgraph* graph, ggml_cplan* plan);
ggml_status ComputeWithSimdrope(ggml_cgraph* graph, ggml_cplan* plan);

inline ggml_status (*graph_compute_hook)(ggml_cgraph* graph, ggml_cplan* plan) = ComputeWithGgml;

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_GGML_SUPPORT_INTERPOSE_H_
