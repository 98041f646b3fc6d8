#include "cases/stream.h"

#include "cases/buffers.h"
#include "common/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cases/stream.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace simdrope::bench::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <size_t kReadsPerWrite, Stream::Style kStyle>
void Loop(const char* src, char* dst, size_t dst_bytes) {
  constexpr size_t kPrefetchBytes = 4096;
  constexpr size_t kUnroll = 4;
  const hn::ScalableTag<uint8_t> d;
  const size_t lane_count = hn::Lanes(d);
  // Always zero, but opaque to the compiler, which would otherwise delete an in-place copy.
  const auto zero = hn::Set(d, static_cast<uint8_t>(dst_bytes == 0));
  for (size_t offset = 0; offset + kUnroll * lane_count <= dst_bytes;
       offset += kUnroll * lane_count) {
    const auto* input = reinterpret_cast<const uint8_t*>(src) + kReadsPerWrite * offset;
    auto* output = reinterpret_cast<uint8_t*>(dst) + offset;
    for (size_t line_offset = 0; line_offset < kReadsPerWrite * kUnroll * lane_count;
         line_offset += 64) {
      if (kStyle != Stream::Style::kPlain) __builtin_prefetch(input + kPrefetchBytes + line_offset);
    }
    for (size_t i = 0; i < kUnroll; ++i) {
      auto v = zero;
      for (size_t read = 0; read < kReadsPerWrite; ++read) {
        v = hn::Or(v, hn::Load(d, input + (i * kReadsPerWrite + read) * lane_count));
      }
      if (kStyle == Stream::Style::kNonTemporal) {
        hn::Stream(v, d, output + i * lane_count);
      } else {
        hn::Store(v, d, output + i * lane_count);
      }
    }
  }
  if (kStyle == Stream::Style::kNonTemporal) hwy::FlushStream();
}

template <size_t kReadsPerWrite>
constexpr Stream::Loop kLoops[] = {Loop<kReadsPerWrite, Stream::Style::kPlain>,
                                   Loop<kReadsPerWrite, Stream::Style::kPrefetching>,
                                   Loop<kReadsPerWrite, Stream::Style::kNonTemporal>};

Stream::Loop SelectLoop(size_t reads_per_write, Stream::Style style) {
  const Stream::Loop* loops[] = {kLoops<0>, kLoops<1>, kLoops<2>};
  return loops[reads_per_write][static_cast<size_t>(style)];
}

}  // namespace simdrope::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace simdrope::bench {

HWY_EXPORT(SelectLoop);

Stream::Stream(const Case& benchmark_case, Style style) {
  if (benchmark_case.operation != Operation::kStore) {
    AddPass(benchmark_case, style);
    return;
  }
  // A store is two passes: Q in place, then K and V into the caches.
  Case q = benchmark_case;
  q.operation = Operation::kApply;
  q.settings.rotary_dim = q.head_dim;
  Case kv = q;
  q.types.dst = q.types.src;
  q.k_head_count = 0;
  q.in_place = true;
  kv.q_head_count = kv.k_head_count;
  kv.in_place = false;
  const int64_t q_element_count = q.CountBytesRead() / CountBytes(q.types.src);
  AddPass(q, style == Style::kNonTemporal ? Style::kPrefetching : style);
  AddPass(kv, style, (q_element_count + 63) / 64 * 64);
}

void Stream::AddPass(const Case& benchmark_case, Style style, int64_t src_element_offset) {
  if (benchmark_case.operation == Operation::kAttention)
    throw std::invalid_argument("attention has no streaming limit; use MakeCacheReadTask");
  const auto reads_per_write =
      static_cast<size_t>(benchmark_case.CountBytesRead() / benchmark_case.CountBytesWritten());
  const int64_t element_count =
      benchmark_case.CountBytesWritten() / CountBytes(benchmark_case.types.dst);
  const bool in_place = reads_per_write != 0 && benchmark_case.IsInPlace();
  char* dst = GetSharedBuffer(in_place ? BufferRole::kSource : BufferRole::kDestination,
                              benchmark_case.types.dst, element_count);
  const char* src = reads_per_write == 0
                        ? dst
                        : GetSharedBuffer(BufferRole::kSource, benchmark_case.types.src,
                                          src_element_offset + element_count) +
                              src_element_offset * CountBytes(benchmark_case.types.src);
  passes_.push_back({src, dst, static_cast<size_t>(benchmark_case.CountBytesWritten()),
                     reads_per_write, HWY_DYNAMIC_DISPATCH(SelectLoop)(reads_per_write, style)});
}

void Stream::Run(int part, int part_count) const {
  for (const Pass& pass : passes_) {
    const size_t bytes_per_part =
        part_count == 1 ? 0 : pass.dst_bytes / static_cast<size_t>(part_count) / 1024 * 1024;
    const size_t begin = bytes_per_part * static_cast<size_t>(part);
    pass.loop(pass.src + pass.reads_per_write * begin, pass.dst + begin,
              part + 1 == part_count ? pass.dst_bytes - begin : bytes_per_part);
  }
}

}  // namespace simdrope::bench
#endif
