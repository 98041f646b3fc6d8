#include "ggml/attention_batch.h"

#include <algorithm>
#include <new>
#include <thread>
#include <vector>

#include "ggml/mask_analysis.h"
#include "ggml/tensors.h"

namespace simdrope::ggml {
namespace {

// ggml's mask may have more rows than there are queries.
Mask DescribeMaskTensor(const GgmlTensor& tensor, int64_t token_count) {
  Mask mask = simdrope_describe_mask(tensor.data, SIMDROPE_F16, tensor.ne[3], tensor.ne[2],
                                     tensor.ne[1], tensor.ne[0]);
  mask.token_count = token_count;
  return mask;
}

}  // namespace

bool CanShareBatch(const GgmlTensor& node, const GgmlTensor& other) {
  const auto has_same_shape = [&](AttentionSource source) {
    const int64_t* ne = other.src[source]->ne;
    return HasShape(*node.src[source], ne[0], ne[1], ne[2], ne[3]);
  };
  return node.src[kMask] == other.src[kMask] && node.src[kKeyRows] == other.src[kKeyRows] &&
         has_same_shape(kQuery) && has_same_shape(kKeys) && has_same_shape(kValues);
}

Status AttentionBatch::Prepare(const GgmlTensor& node, const Attention& layer, int part_count) try {
  const int64_t sequence_count = layer.query.sequence_count;
  Batch batch =
      MakeBatch(sequence_count, layer.query.token_count, layer.keys.page_size, /*causal=*/false);
  if (node.src[kMask] == nullptr) return workspace_.Prepare(batch, layer, part_count);

  const Mask mask = DescribeMaskTensor(*node.src[kMask], layer.query.token_count);
  const MaskStructure structure = AnalyzeMask(mask, sequence_count);
  batch.key_counts = structure.key_counts.data();
  batch.count_type = SIMDROPE_I64;
  batch.causal = structure.causal_window ? 1 : 0;
  batch.window = structure.causal_window.value_or(0);
  batch.mask = structure.causal_window ? nullptr : &mask;

  std::vector<int32_t> rows;
  if (const GgmlTensor* indices = node.src[kKeyRows]) {
    // A negative index is padding, which ggml requires the mask to hide.
    const auto* values = static_cast<const int32_t*>(indices->data);
    rows.assign(values, values + CountElements(*indices));
    for (int32_t& row : rows) row = std::max(row, 0);
  }
  const Slots slots = MakeSlots(rows.data(), sequence_count, mask.key_count);
  if (!rows.empty()) batch.key_slots = &slots;
  return workspace_.Prepare(batch, layer, part_count);
} catch (const std::bad_alloc&) {
  return Status([](simdrope_error* error) {
    *error = {"out of memory for the mask's structure"};
    return SIMDROPE_OUT_OF_MEMORY;
  });
}

Status AttentionBatch::Run(const GgmlTensor& first_node, const Attention& layer, int ith, int nth) {
  if (ith == 0 && prepared_node_.load(std::memory_order_relaxed) != &first_node) {
    prepare_status_ = Prepare(first_node, layer, std::min(nth, SIMDROPE_MAX_ATTENTION_PARTS));
    prepared_node_.store(&first_node, std::memory_order_release);
  }
  while (prepared_node_.load(std::memory_order_acquire) != &first_node) std::this_thread::yield();
  if (!prepare_status_.ok() || ith >= SIMDROPE_MAX_ATTENTION_PARTS) return prepare_status_;
  return workspace_.Run(layer, ith);
}

}  // namespace simdrope::ggml
