#include "cases/attention_limits.h"

#include <utility>

#include "cases/attention_workload.h"
#include "common/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cases/attention_limits.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace simdrope::bench::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Each function returns a value that depends on all of its work, so that none is optimised away.

// Reads one byte of each cache line.
template <Stream::Style kStyle>
int ReadStreams(const char* data, size_t byte_count) {
  constexpr size_t kStreamCount = 8;
  constexpr size_t kLineBytes = 64;
  constexpr size_t kPrefetchBytes = 256;
  // An odd number of lines, so that the streams use different sets of each CPU cache.
  const size_t stream_bytes =
      ((HWY_MAX(byte_count / kStreamCount / kLineBytes, 1) - 1) | 1) * kLineBytes;
  int sum = 0;
  for (size_t offset = 0; offset < stream_bytes; offset += kLineBytes) {
    for (size_t stream = 0; stream < kStreamCount; ++stream) {
      const char* line = data + stream * stream_bytes + offset;
      if (kStyle != Stream::Style::kPlain)
        __builtin_prefetch(line + kPrefetchBytes, 0, kStyle == Stream::Style::kPrefetching ? 3 : 0);
      sum += *line;
    }
  }
  return sum;
}

int ReadCache(const char* data, size_t byte_count, Stream::Style style) {
  if (style == Stream::Style::kPlain) return ReadStreams<Stream::Style::kPlain>(data, byte_count);
  if (style == Stream::Style::kPrefetching)
    return ReadStreams<Stream::Style::kPrefetching>(data, byte_count);
  return ReadStreams<Stream::Style::kNonTemporal>(data, byte_count);
}

template <class... Sums>
float AccumulateProducts(size_t count, float factor, Sums... sums) {
  const hn::ScalableTag<float> d;
  // Enough independent sums to cover the latency of every FMA unit.
  if constexpr (sizeof...(Sums) < (HWY_ARCH_X86 ? 12 : 20)) {
    return AccumulateProducts(count, factor, sums..., hn::Set(d, factor + sizeof...(Sums)));
  } else {
    const auto factors = hn::Set(d, factor);
    for (size_t i = 0; i < count; i += sizeof...(Sums) * hn::Lanes(d))
      ((sums = hn::MulAdd(factors, factors, sums)), ...);
    return (hn::ReduceSum(d, sums) + ...);
  }
}

float MultiplyAdd(size_t count, float factor) { return AccumulateProducts(count, factor); }

}  // namespace simdrope::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace simdrope::bench {

HWY_EXPORT(ReadCache);
HWY_EXPORT(MultiplyAdd);

Task MakeCacheReadTask(const Case& benchmark_case, Stream::Style style) {
  return [data = GetAttentionCaches(benchmark_case), byte_count = benchmark_case.CountBytesRead(),
          style](int part, int part_count) {
    const int64_t part_bytes = byte_count / part_count;
    [[maybe_unused]] const volatile int sum = HWY_DYNAMIC_DISPATCH(ReadCache)(
        data + part * part_bytes, static_cast<size_t>(part_bytes), style);
  };
}

Task MakeMultiplyAddTask(const Case& benchmark_case) {
  return [count = benchmark_case.CountAttentionMultiplyAdds()](int /*part*/, int part_count) {
    [[maybe_unused]] const volatile float sum = HWY_DYNAMIC_DISPATCH(MultiplyAdd)(
        static_cast<size_t>(count / part_count), 1 / static_cast<float>(part_count));
  };
}

}  // namespace simdrope::bench
#endif
