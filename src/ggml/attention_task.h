// The call of simdrope that computes a FLASH_ATTN_EXT node.
#ifndef SIMDROPE_GGML_ATTENTION_TASK_H_
#define SIMDROPE_GGML_ATTENTION_TASK_H_

#include <string>
#include <vector>

#include "ggml/attention_batch.h"
#include "ggml/node_error.h"
#include "simdrope/attention.hpp"

namespace simdrope::ggml {

// Indices into op_params. The last two are only hints.
enum AttentionParam { kScoreScale, kMaxBias, kSoftcap, kPrecision, kMaxVisibleKeyCount };

// Such as "flash_attn_ext of q8_0 and f16".
std::string DescribeAttention(const GgmlTensor& node);

// Holds a pointer to its own member, so it cannot be copied or moved.
class AttentionTask {
 public:
  AttentionTask() = default;
  AttentionTask(const AttentionTask&) = delete;
  AttentionTask& operator=(const AttentionTask&) = delete;

  // Returns false, and reports to `error`, if simdrope cannot compute `node`. Throws
  // std::bad_alloc.
  bool Lower(const GgmlTensor& node, NodeError& error);
  // See AttentionBatch::Run.
  void UseBatch(AttentionBatch& batch, const GgmlTensor& first_node) {
    batch_ = &batch;
    first_node_ = &first_node;
  }

  // Computes the part of thread `ith` out of `nth`.
  simdrope_status Run(int ith, int nth, NodeError& error) const;

 private:
  const GgmlTensor* node_ = nullptr;
  const GgmlTensor* first_node_ = nullptr;
  AttentionBatch* batch_ = nullptr;
  Attention layer_ = {};
  std::vector<float> mask_scales_;
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_ATTENTION_TASK_H_
