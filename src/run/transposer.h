// For a destination in which a head's elements are not adjacent. The stages write contiguous heads
// into a buffer, which is then transposed into the destination.
#ifndef SIMDROPE_RUN_TRANSPOSER_H_
#define SIMDROPE_RUN_TRANSPOSER_H_

#include <algorithm>
#include <cstddef>

#include "common/types.h"
#include "run/pipeline.h"
#include "tuning.h"

namespace simdrope {

class Transposer {
 public:
  Transposer(const KernelTable& kernels, const Pipeline& pipeline)
      : element_bytes_(GetValueBytes(pipeline.dst_type)),
        transpose_(kernels.transpose[element_bytes_ / 2]),
        element_stride_(pipeline.dst_element_stride),
        head_dim_(pipeline.head_dim),
        in_place_(pipeline.IsInPlace()) {}

  // Redirects `tile` to the buffer. In place, it first gathers the tile's elements into the buffer.
  void Open(TileView& tile) {
    dst_ = tile.dst;
    dst_token_stride_ = tile.dst_token_stride;
    dst_head_stride_ = tile.dst_head_stride;
    tile.dst = buffer_;
    tile.dst_head_stride = static_cast<ptrdiff_t>(head_dim_) * element_bytes_;
    tile.dst_token_stride = static_cast<ptrdiff_t>(tile.head_count) * tile.dst_head_stride;
    if (!in_place_) return;
    tile = {buffer_,
            buffer_,
            tile.dst_token_stride,
            tile.dst_head_stride,
            tile.dst_token_stride,
            tile.dst_head_stride,
            tile.token_count,
            tile.head_count,
            0};
    ForEachMatrix(tile, [&](char* buffered, char* strided, size_t token_count) {
      transpose_(
          {strided, buffered, element_stride_, tile.dst_token_stride, head_dim_, token_count});
    });
  }

  void Close(const TileView& tile) const {
    ForEachMatrix(tile, [&](char* buffered, char* strided, size_t token_count) {
      transpose_(
          {buffered, strided, tile.dst_token_stride, element_stride_, token_count, head_dim_});
    });
  }

  void Flush() {}

 private:
  // Calls visit(buffered, strided, token_count) for each head, over all tokens if they are adjacent
  // in the destination, else over one token at a time.
  template <class Visit>
  void ForEachMatrix(const TileView& tile, Visit visit) const {
    const size_t token_count = dst_token_stride_ == element_bytes_ ? tile.token_count : 1;
    for (ptrdiff_t head = 0; head < static_cast<ptrdiff_t>(tile.head_count); ++head) {
      for (ptrdiff_t token = 0; token < static_cast<ptrdiff_t>(tile.token_count);
           token += static_cast<ptrdiff_t>(token_count))
        visit(tile.dst + head * tile.dst_head_stride + token * tile.dst_token_stride,
              dst_ + head * dst_head_stride_ + token * dst_token_stride_, token_count);
    }
  }

  ptrdiff_t element_bytes_;
  void (*transpose_)(const Transposition& matrix);
  ptrdiff_t element_stride_;
  size_t head_dim_;
  bool in_place_;
  // The destination of the open tile:
  char* dst_ = nullptr;
  ptrdiff_t dst_token_stride_ = 0;
  ptrdiff_t dst_head_stride_ = 0;
  alignas(kCacheLineBytes) char buffer_[std::max<size_t>(Tuning::kTransposedBytes,
                                                         4 * size_t{SIMDROPE_MAX_NORM_HEAD_DIM})];
};

}  // namespace simdrope

#endif  // SIMDROPE_RUN_TRANSPOSER_H_
