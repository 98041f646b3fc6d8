// What the attention nodes of one graph share: the mask's structure, and a prepared workspace.
#ifndef SIMDROPE_GGML_ATTENTION_BATCH_H_
#define SIMDROPE_GGML_ATTENTION_BATCH_H_

#include <atomic>

#include "ggml/abi.h"
#include "simdrope/attention.hpp"

namespace simdrope::ggml {

// The sources of a FLASH_ATTN_EXT node. The last three may be null.
enum AttentionSource { kQuery, kKeys, kValues, kMask, kSinks, kKeyRows };

// Whether two nodes have the same mask, row indices and shapes.
bool CanShareBatch(const GgmlTensor& node, const GgmlTensor& other);

class AttentionBatch {
 public:
  // Call it before each run of a graph. The workspace keeps its memory.
  void Reset() { prepared_node_.store(nullptr, std::memory_order_relaxed); }

  // Every thread of a node calls this. `first_node` is the first that shares the batch with it. The
  // graph may compute the mask, so the batch is prepared only when that node runs: by thread 0,
  // while the others wait.
  Status Run(const GgmlTensor& first_node, const Attention& layer, int ith, int nth);

 private:
  Status Prepare(const GgmlTensor& node, const Attention& layer, int part_count);

  std::atomic<const GgmlTensor*> prepared_node_ = nullptr;
  Status prepare_status_{[](simdrope_error* /*error*/) { return SIMDROPE_OK; }};
  AttentionWorkspace workspace_;
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_ATTENTION_BATCH_H_
