// Converts slots to byte offsets in a cache, and merges consecutive rows into spans.
#ifndef SIMDROPE_RUN_SLOT_OFFSETS_H_
#define SIMDROPE_RUN_SLOT_OFFSETS_H_

#include <cstddef>
#include <cstdint>

#include "run/pipeline.h"

namespace simdrope {

inline constexpr ptrdiff_t kInvalidOffset = PTRDIFF_MIN;

// The byte offset in the destination of the block's token i, or kInvalidOffset if its slot is -1.
inline ptrdiff_t GetDstOffset(const Pipeline& pipeline, const TokenBlock& block, int64_t i) {
  const JobSlots& slots = pipeline.slots;
  const TokenBlock token_block = {block.sequence, block.first_token + i, 1};
  if (slots.values == nullptr) return pipeline.dst_strides.GetOffset(token_block);
  const ptrdiff_t index = slots.strides.GetOffset(token_block);
  const int64_t slot = slots.is_64_bit ? static_cast<const int64_t*>(slots.values)[index]
                                       : static_cast<const int32_t*>(slots.values)[index];
  if (slot < 0) return kInvalidOffset;
  if (slots.page_size == 0) return slot * pipeline.dst_strides.token;
  return pipeline.dst_strides.GetOffset({slot / slots.page_size, slot % slots.page_size, 1});
}

// Tokens of a block whose destination rows are consecutive, and whose deltas are all zero or all
// nonzero.
struct Span {
  int64_t first_token;
  int64_t token_count;
  ptrdiff_t dst_offset;
  ptrdiff_t next_dst_offset;  // of the token after the span; may be kInvalidOffset
};

// Calls visit(span) for each span of `block`, skipping tokens whose slot is -1. `token_count` is
// the length of the block's sequence.
template <class Visit>
void ForEachSpan(const Pipeline& pipeline, const TokenBlock& block, int64_t token_count,
                 uint64_t zero_delta_mask, Visit visit) {
  const auto get_dst_offset = [&](int64_t i) {
    return block.first_token + i < token_count ? GetDstOffset(pipeline, block, i) : kInvalidOffset;
  };
  ptrdiff_t next = GetDstOffset(pipeline, block, 0);
  for (int64_t i = 0; i < block.token_count;) {
    const int64_t first = i;
    const ptrdiff_t dst_offset = next;
    do {
      next = get_dst_offset(++i);
    } while (i < block.token_count && dst_offset != kInvalidOffset &&
             next == dst_offset + (i - first) * pipeline.dst_strides.token &&
             (zero_delta_mask >> i) % 2 == (zero_delta_mask >> first) % 2);
    if (dst_offset != kInvalidOffset) visit(Span{first, i - first, dst_offset, next});
  }
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_SLOT_OFFSETS_H_
