// Computes which keys of a tile each query row sees, from the band and the mask.
#ifndef SIMDROPE_ATTENTION_TILE_MASK_H_
#define SIMDROPE_ATTENTION_TILE_MASK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "attention/scratch.h"
#include "attention/workspace.h"

namespace simdrope::attention {

class TileMask {
 public:
  // Every key of the tile must be in the band of at least one row.
  TileMask(const Workspace& workspace, int64_t first_key, size_t key_count)
      : workspace_(workspace),
        first_key_(first_key),
        key_count_(key_count),
        padded_key_count_(
            RoundUp(key_count, CountPaddingKeys(workspace.kernels->get_lane_count()))) {}

  // Sets each row's fields for this tile. Returns whether any row sees any key.
  bool ClassifyRows(QueryRow* rows, size_t row_count) {
    const bool has_mask = workspace_.mask.data != nullptr;
    if (has_mask) std::fill_n(is_visible_, kTileKeyCount + kMaxGranule, 0.0F);
    bool has_visible_key = false;
    for (QueryRow* row = rows; row != rows + row_count; ++row) {
      if (row != rows && row->token == row[-1].token && row->mask == row[-1].mask) {
        row->first_visible = row[-1].first_visible;
        row->visible_end = row[-1].visible_end;
        row->has_bias = row[-1].has_bias;
        continue;
      }
      row->first_visible = ClampToTile(row->keys.begin);
      row->visible_end = std::max(ClampToTile(row->keys.end), row->first_visible);
      const MaskSummary summary = has_mask ? LoadMask(*row, is_visible_) : MaskSummary{true, false};
      if (!summary.has_visible_key) row->visible_end = row->first_visible;
      row->has_bias = summary.has_visible_key && summary.has_bias;
      has_visible_key |= row->visible_end != row->first_visible;
      is_unmasked_ &= !row->has_bias && row->visible_end - row->first_visible == key_count_;
    }
    has_hidden_key_ = has_mask && std::count(is_visible_, is_visible_ + key_count_, 0.0F) != 0;
    return has_visible_key;
  }

  // The row's additive mask, by key of the tile; null if it is all 0. It is valid until the next
  // call.
  const float* GetBiases(const QueryRow& row) {
    if (!row.has_bias) return nullptr;
    if (loaded_row_->token != row.token || loaded_row_->mask != row.mask) LoadMask(row, nullptr);
    return biases_;
  }

  // Whether any row sees the key.
  bool IsVisible(size_t key) const {
    return key < key_count_ && (!has_hidden_key_ || is_visible_[key] != 0);
  }
  size_t FindVisibleKey() const {
    size_t key = 0;
    while (!IsVisible(key)) ++key;
    return key;
  }

  int64_t first_key() const { return first_key_; }
  size_t key_count() const { return key_count_; }
  size_t padded_key_count() const { return padded_key_count_; }
  // Whether every row sees every key of the tile, with no bias.
  bool is_unmasked() const { return is_unmasked_; }
  bool has_hidden_key() const { return has_hidden_key_; }

 private:
  static size_t CountPaddingKeys(size_t lane_count) {
    return std::max(2 * lane_count, CountSubtileKeys(lane_count));
  }

  size_t ClampToTile(int64_t key) const {
    return static_cast<size_t>(
        std::clamp<int64_t>(key - first_key_, 0, static_cast<int64_t>(key_count_)));
  }

  MaskSummary LoadMask(const QueryRow& row, float* is_visible) {
    const size_t first = row.first_visible;
    if (first == row.visible_end) return {false, false};
    const simdrope_type type = workspace_.mask.type;
    loaded_row_ = &row;
    return workspace_.kernels->load_mask[GetMaskKernelIndex(type)](
        row.mask + simdrope_bytes_of(type, first_key_ + static_cast<int64_t>(first)),
        row.visible_end - first, biases_ + first,
        is_visible != nullptr ? is_visible + first : nullptr);
  }

  const Workspace& workspace_;
  int64_t first_key_;
  size_t key_count_, padded_key_count_;
  bool has_hidden_key_ = false;
  bool is_unmasked_ = true;
  const QueryRow* loaded_row_ = nullptr;  // whose values are in biases_
  alignas(kCacheLineBytes) float biases_[kTileKeyCount + kMaxGranule];
  alignas(kCacheLineBytes) float is_visible_[kTileKeyCount + kMaxGranule];
};

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_TILE_MASK_H_
