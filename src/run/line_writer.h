// Write combining for non-temporal stores, which need whole, aligned cache lines.
#ifndef SIMDROPE_RUN_LINE_WRITER_H_
#define SIMDROPE_RUN_LINE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/kernel_table.h"
#include "run/pipeline.h"
#include "tuning.h"

namespace simdrope {

// Buffers the bytes of a contiguous destination, and writes them one whole cache line at a time.
class LineWriter {
 public:
  static constexpr size_t kMaxHeadBytes = 4096;
  static_assert(Tuning::kWriteCombinedTileBytes * 34 / 32 <= kMaxHeadBytes, "q8_0 is the longest");

  LineWriter(const KernelTable& kernels, const Pipeline& pipeline)
      : kernels_(kernels), head_bytes_(GetDstHeadBytes(pipeline)) {}

  // Redirects tile.dst to the buffer. The tile's destination must be contiguous, and either one
  // head or about kWriteCombinedTileBytes long.
  void Open(TileView& tile) {
    char* dst = tile.dst;
    if (dst != line_ + end_) {
      Flush();
      begin_ = end_ = reinterpret_cast<uintptr_t>(dst) % kCacheLineBytes;
      line_ = dst - begin_;
    }
    tile.dst = buffer_ + end_;
  }

  void Close(const TileView& tile) {
    end_ += tile.token_count * tile.head_count * head_bytes_;
    const size_t full_line_bytes = end_ / kCacheLineBytes * kCacheLineBytes;
    if (full_line_bytes == 0) return;
    // A cache line that is shared with other data is written with ordinary stores.
    const size_t first = begin_ == 0 ? 0 : kCacheLineBytes;
    if (begin_ != 0) std::memcpy(line_ + begin_, buffer_ + begin_, first - begin_);
    kernels_.write_lines(buffer_ + first, line_ + first, full_line_bytes - first);
    if (end_ != full_line_bytes) std::memcpy(buffer_, buffer_ + full_line_bytes, kCacheLineBytes);
    line_ += full_line_bytes;
    end_ -= full_line_bytes;
    begin_ = 0;
  }

  // Writes the buffered bytes of the last, partial cache line.
  void Flush() {
    if (end_ != begin_) std::memcpy(line_ + begin_, buffer_ + begin_, end_ - begin_);
  }

 private:
  const KernelTable& kernels_;
  size_t head_bytes_;
  char* line_ = nullptr;  // the destination address of buffer_[0]
  size_t begin_ = 0;      // buffer_[begin_, end_) has not been written out yet
  size_t end_ = 0;
  alignas(kCacheLineBytes) char buffer_[kMaxHeadBytes + 2 * kCacheLineBytes];
};

}  // namespace simdrope

#endif  // SIMDROPE_RUN_LINE_WRITER_H_
