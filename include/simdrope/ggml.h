/* Optional: runs a ggml graph's attention, and the nodes between the QKV projection and attention.
 * Link simdrope::ggml, and ggml's base library and CPU back end. */
#ifndef SIMDROPE_GGML_H_
#define SIMDROPE_GGML_H_

#include <ggml-cpu.h>

#include "simdrope/simdrope.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- A whole graph ---- */

/* Returns compute(graph, plan), where `compute` is ggml_graph_compute. During that call, each chain
 * of nodes that simdrope can compute in one pass is replaced by one node, which runs on ggml's
 * threads. So is each GGML_OP_FLASH_ATTN_EXT. The first time that a kind of node occurs, `compute`
 * is also called on two small graphs, to compare ggml's result with simdrope's. If a replaced node
 * fails, as with a row index outside its cache, the status is GGML_STATUS_FAILED.
 *
 * Only a chain's last node is then written, so a chain is replaced only if nothing else reads its
 * other nodes. Call ggml_set_output on any node that you read after the graph has run. With
 * plan->use_ref, nothing is replaced. With SIMDROPE_GGML_LOG=1 in the environment, it prints at
 * exit which nodes it replaced, and why it left others to ggml. */
SIMDROPE_API enum ggml_status simdrope_ggml_graph_compute(
    struct ggml_cgraph* graph, struct ggml_cplan* plan,
    enum ggml_status (*compute)(struct ggml_cgraph* graph, struct ggml_cplan* plan));

/* ---- One RoPE node, for a program that has its own loop over the graph ---- */

/* A cache of the plans for the 16 most recently used sets of RoPE parameters. It is not
 * thread-safe: create one per thread. */
typedef struct simdrope_ggml_plans simdrope_ggml_plans;

/* Returns null if memory allocation fails. */
SIMDROPE_API simdrope_ggml_plans* simdrope_ggml_plans_create(void);
SIMDROPE_API void simdrope_ggml_plans_destroy(simdrope_ggml_plans* plans);

/* Computes the part of a GGML_OP_ROPE or GGML_OP_ROPE_BACK node that belongs to thread `ith` out of
 * `nth`.
 *
 * Returns SIMDROPE_UNSUPPORTED for a node that the adapter cannot run, and
 * SIMDROPE_INVALID_ARGUMENT for a malformed one. In both cases every thread gets the same status
 * and writes nothing, so fall back to ggml's own kernel. SIMDROPE_OUT_OF_MEMORY, which is also the
 * status for null `plans`, can occur on one thread alone, so the graph must then be abandoned. */
SIMDROPE_API simdrope_status simdrope_ggml_compute(simdrope_ggml_plans* plans,
                                                   struct ggml_tensor* node, int ith, int nth,
                                                   simdrope_error* error);

#ifdef __cplusplus
}
#endif

#endif /* SIMDROPE_GGML_H_ */
