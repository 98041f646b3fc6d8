// Finds the rows of one sequence in a cache, a tile at a time.
#ifndef SIMDROPE_ATTENTION_CACHE_READER_H_
#define SIMDROPE_ATTENTION_CACHE_READER_H_

#include <cstddef>
#include <cstdint>

#include "attention/scratch.h"
#include "attention/tile_mask.h"
#include "attention/workspace.h"

namespace simdrope::attention {

class CacheReader {
 public:
  CacheReader(const Workspace& workspace, const simdrope_cache_descriptor& cache,
              const Scratch& scratch);

  // Whether the kernels cannot read the cache itself, because a head's elements are not adjacent or
  // do not fill one vector. Such a cache is copied, one head at a time.
  bool NeedsStaging() const { return needs_staging_; }
  ptrdiff_t head_stride_bytes() const { return head_stride_; }

  // Either is null if int16 has no such product for this cache.
  DirectKernels GetInt16Kernels() const;

  void LoadRows(const CacheRows& rows, float* dst) const {
    workspace_.kernels->load_rows[GetCacheKernelIndex(cache_.type)](rows, dst,
                                                                    scratch_.tile_stride);
  }

  // The result is valid until the next call on this cache, or on either if both need staging. A
  // hidden key gets the row of a visible one, so the kernels never read its bytes, and its weight
  // of 0 is never multiplied by a NaN.
  //
  // The rows of `lookahead_count` further keys follow the tile's, for prefetches only.
  CacheRows ReadTile(int64_t sequence, int64_t kv_head, const TileMask& tile,
                     size_t lookahead_count);

  // For an unmasked tile of a cache that needs no staging. The tile is cut into runs of consecutive
  // keys, and each subtile has the next key of every run. The CPU's prefetcher then follows several
  // long streams. On Zen 3, eight streams are read from DRAM 2.2 times as fast as one.
  CacheRows ReadInterleavedTile(int64_t sequence, int64_t kv_head, const TileMask& tile);

  // Rows [first, end) of the last tile that was read. Its lookahead follows its padded keys.
  PrefetchList ListRows(size_t first, size_t end) const {
    return {rows_ + first, end - first,
            static_cast<size_t>(CountBytes(cache_.type, cache_.head_dim)), head_stride_};
  }

 private:
  void LocateRows(int64_t sequence, int64_t kv_head, int64_t first_key, size_t key_count,
                  const char** rows, size_t rows_stride) const;
  void StageRows(size_t key_count);

  const Workspace& workspace_;
  const simdrope_cache_descriptor& cache_;
  const Scratch& scratch_;
  ptrdiff_t page_stride_, token_stride_, head_stride_, element_stride_;  // in bytes
  size_t lane_count_, padded_head_dim_;
  ptrdiff_t repeated_bytes_;
  bool needs_staging_;
  const char* rows_[2 * kTileKeyCount];
};

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_CACHE_READER_H_
