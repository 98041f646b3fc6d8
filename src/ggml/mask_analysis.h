// Finds the structure of an fp16 attention mask. llama.cpp pads the keys to a multiple of 256, and
// its mask is usually just causal.
#ifndef SIMDROPE_GGML_MASK_ANALYSIS_H_
#define SIMDROPE_GGML_MASK_ANALYSIS_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "simdrope/attention.hpp"

namespace simdrope::ggml {

struct MaskStructure {
  std::vector<int64_t> key_counts;  // for each sequence; no query sees a later key
  // If set, the mask equals a causal one with this window, where 0 is no window.
  std::optional<int64_t> causal_window;
};

// Keys [begin, end) include all that one row sees. Both are 0 if it sees none.
struct VisibleKeys {
  VisibleKeys(const uint16_t* row, int64_t key_count) {
    const auto is_visible = [](uint16_t bias) { return bias != 0xFC00; };  // -infinity
    const uint16_t* last = std::find_if(std::make_reverse_iterator(row + key_count),
                                        std::make_reverse_iterator(row), is_visible)
                               .base();
    const uint16_t* first = std::find_if(row, last, is_visible);
    uint16_t bits = 0;
    for (const uint16_t* bias = first; bias != last; ++bias) bits |= *bias;
    begin = first - row;
    end = last - row;
    has_bias = (bits & 0x7FFF) != 0;
  }

  int64_t begin, end;
  bool has_bias;  // a value in that range is not 0
};

// `mask` has a row for each query. Throws std::bad_alloc.
inline MaskStructure AnalyzeMask(const Mask& mask, int64_t sequence_count) {
  MaskStructure structure;
  std::vector<VisibleKeys> rows;  // [sequence][head][token]
  const int64_t row_count = mask.head_count * mask.token_count;
  int64_t window = 0;
  for (int64_t sequence = 0; sequence < sequence_count; ++sequence) {
    int64_t& key_count = structure.key_counts.emplace_back(0);
    for (int64_t row = 0; row < row_count; ++row) {
      const int64_t offset = sequence % mask.sequence_count * mask.sequence_stride +
                             row / mask.token_count * mask.head_stride +
                             row % mask.token_count * mask.token_stride;
      const VisibleKeys& keys =
          rows.emplace_back(static_cast<const uint16_t*>(mask.data) + offset, mask.key_count);
      key_count = std::max(key_count, keys.end);
      if (keys.begin != 0) window = keys.end - keys.begin;
    }
  }
  int64_t row = 0;
  for (const VisibleKeys& keys : rows) {
    const int64_t later_token_count = mask.token_count - 1 - row % mask.token_count;
    const int64_t end =
        structure.key_counts[static_cast<size_t>(row++ / row_count)] - later_token_count;
    const int64_t begin = window != 0 ? std::max<int64_t>(end - window, 0) : 0;
    if (keys.has_bias || keys.begin != begin || keys.end != end) return structure;
  }
  structure.causal_window = window;
  return structure;
}

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_MASK_ANALYSIS_H_
