#include "attention/cache_reader.h"

#include <algorithm>
#include <cstring>

namespace simdrope::attention {
namespace {

// The stride of a dimension with one element may have any value, so it is not used. Nor is any
// stride of a cache that is not read.
ptrdiff_t ComputeByteStride(const Workspace& workspace, simdrope_type type, int64_t count,
                            int64_t stride) {
  return count > 1 && workspace.extents.max_key_count != 0 ? CountBytes(type, stride) : 0;
}

}  // namespace

CacheReader::CacheReader(const Workspace& workspace, const simdrope_cache_descriptor& cache,
                         const Scratch& scratch)
    : workspace_(workspace),
      cache_(cache),
      scratch_(scratch),
      page_stride_(ComputeByteStride(workspace, cache.type, cache.page_count, cache.page_stride)),
      token_stride_(ComputeByteStride(workspace, cache.type, cache.page_size, cache.token_stride)),
      head_stride_(ComputeByteStride(workspace, cache.type, cache.head_count, cache.head_stride)),
      element_stride_(
          ComputeByteStride(workspace, cache.type, cache.head_dim, cache.element_stride)),
      lane_count_(workspace.kernels->get_lane_count()),
      padded_head_dim_(RoundUp(static_cast<size_t>(cache.head_dim), lane_count_)),
      repeated_bytes_(
          CountBytes(cache.type, static_cast<int64_t>(CountRepeatedLanes(
                                     static_cast<size_t>(cache.head_dim), lane_count_)))),
      needs_staging_(cache.element_stride != 1 ||
                     static_cast<size_t>(cache.head_dim) < lane_count_) {}

DirectKernels CacheReader::GetInt16Kernels() const {
  if (static_cast<size_t>(cache_.head_dim) % kBlockElements != 0) return {};
  return workspace_.kernels->int16.direct[GetCacheKernelIndex(cache_.type)];
}

void CacheReader::LocateRows(int64_t sequence, int64_t kv_head, int64_t first_key, size_t key_count,
                             const char** rows, size_t rows_stride) const {
  const char* const head_data = static_cast<const char*>(cache_.data) + kv_head * head_stride_;
  const int64_t* entries = workspace_.entries + workspace_.sequences[sequence].first_entry;
  const int64_t page_size = cache_.page_size;
  if (workspace_.key_lookup == KeyLookup::kSlots) {
    for (size_t i = 0; i < key_count; ++i) {
      const int64_t slot = entries[first_key + static_cast<int64_t>(i)];
      rows[i * rows_stride] =
          head_data + (slot / page_size * page_stride_ + slot % page_size * token_stride_);
    }
    return;
  }
  int64_t entry_index = first_key / page_size;
  int64_t row = first_key % page_size;
  for (size_t i = 0; i < key_count; ++entry_index, row = 0) {
    const int64_t page =
        workspace_.key_lookup == KeyLookup::kPageTable ? entries[entry_index] : sequence;
    for (; row < page_size && i < key_count; ++row)
      rows[i++ * rows_stride] = head_data + (page * page_stride_ + row * token_stride_);
  }
}

void CacheReader::StageRows(size_t key_count) {
  const auto element_bytes = static_cast<size_t>(CountBytes(cache_.type, 1));
  const auto head_dim = static_cast<size_t>(cache_.head_dim);
  const size_t row_bytes = scratch_.tile_stride * element_bytes;
  char* const staged = scratch_.staged_rows;
  for (size_t first = 0, end = 1; first < key_count; first = end++) {
    if (cache_.element_stride == 1) {
      std::memcpy(staged + first * row_bytes, rows_[first], head_dim * element_bytes);
      continue;
    }
    while (end < key_count && rows_[end] == rows_[end - 1] + element_bytes) ++end;
    workspace_.isa->kernels->transpose[element_bytes / 2](
        {rows_[first], staged + first * row_bytes, element_stride_,
         static_cast<ptrdiff_t>(row_bytes), head_dim, end - first});
  }
  for (size_t i = 0; i < key_count; ++i) {
    rows_[i] = staged + i * row_bytes;
    if (head_dim < lane_count_)
      std::memset(staged + i * row_bytes + head_dim * element_bytes, 0,
                  (padded_head_dim_ - head_dim) * element_bytes);
  }
}

CacheRows CacheReader::ReadTile(int64_t sequence, int64_t kv_head, const TileMask& tile,
                                size_t lookahead_count) {
  const size_t entry_count = tile.padded_key_count() + lookahead_count;
  const auto remaining_key_count =
      static_cast<size_t>(workspace_.sequences[sequence].key_count - tile.first_key());
  const size_t located_count =
      needs_staging_ ? tile.key_count() : std::min(entry_count, remaining_key_count);
  LocateRows(sequence, kv_head, tile.first_key(), located_count, rows_, 1);
  if (needs_staging_) StageRows(located_count);

  const char* const substitute = rows_[tile.FindVisibleKey()];
  std::fill(rows_ + located_count, rows_ + entry_count, substitute);
  for (size_t i = tile.has_hidden_key() ? 0 : tile.key_count(); i < tile.padded_key_count(); ++i) {
    if (!tile.IsVisible(i)) rows_[i] = substitute;
  }
  return {rows_, tile.padded_key_count(), padded_head_dim_, repeated_bytes_};
}

CacheRows CacheReader::ReadInterleavedTile(int64_t sequence, int64_t kv_head,
                                           const TileMask& tile) {
  const size_t run_count = CountSubtileKeys(lane_count_);
  const size_t run_length = tile.key_count() / run_count;
  const int64_t last_key = workspace_.sequences[sequence].key_count - 1;
  const auto key_count = static_cast<int64_t>(tile.key_count());
  for (size_t run = 0; run < run_count; ++run) {
    const int64_t key = tile.first_key() + static_cast<int64_t>(run * run_length);
    LocateRows(sequence, kv_head, key, run_length, rows_ + run, run_count);
    LocateRows(sequence, kv_head, std::min(key + key_count, last_key), 1,
               rows_ + tile.padded_key_count() + run, 1);
  }
  // The keys that do not fill a subtile follow in order, and then the padding.
  const size_t interleaved_count = run_count * run_length;
  LocateRows(sequence, kv_head, tile.first_key() + static_cast<int64_t>(interleaved_count),
             tile.key_count() - interleaved_count, rows_ + interleaved_count, 1);
  std::fill(rows_ + tile.key_count(), rows_ + tile.padded_key_count(), rows_[0]);
  return {rows_, tile.padded_key_count(), padded_head_dim_, repeated_bytes_};
}

}  // namespace simdrope::attention
