// Runs a graph with each chain and each attention node replaced by one custom node. ggml still
// provides the loop over the nodes, the threads and the barriers.
#ifndef SIMDROPE_GGML_GRAPH_H_
#define SIMDROPE_GGML_GRAPH_H_

#include "ggml/ggml_api.h"

namespace simdrope::ggml {

// As simdrope_ggml_graph_compute describes. `api` and `compute` belong to the same ggml.
GgmlStatus ComputeGraph(const GgmlApi& api, GgmlGraph* graph, GgmlComputePlan* plan,
                        ComputeFunction compute);

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_GRAPH_H_
