// Runs one RoPE node, as simdrope_ggml_compute describes.
#ifndef SIMDROPE_GGML_NODE_H_
#define SIMDROPE_GGML_NODE_H_

#include "ggml/abi.h"
#include "ggml/plan_cache.h"
#include "simdrope/simdrope.h"

namespace simdrope::ggml {

// Throws std::bad_alloc.
simdrope_status ComputeNode(PlanCache& plans, GgmlTensor* node, int ith, int nth,
                            simdrope_error* output);

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_NODE_H_
