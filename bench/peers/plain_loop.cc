// The baseline: a straightforward loop over a cos and sin table, which the compiler vectorises.
#include "common/scalar/elements.h"
#include "peers/chain.h"

namespace simdrope::bench {
namespace {

template <class T>
float LoadElement(T element) {
  return static_cast<float>(element);
}

template <class T>
void StoreElement(float value, T& element) {
  element = static_cast<T>(value);
}

using BFloat16 = uint16_t;

float LoadElement(BFloat16 element) { return scalar::BitCast<float>(uint32_t{element} << 16); }

// Does not handle NaN, which would only slow down the baseline.
void StoreElement(float value, BFloat16& element) {
  element =
      static_cast<BFloat16>(scalar::ShiftRightToNearestEven(scalar::BitCast<uint32_t>(value), 16));
}

#ifdef __aarch64__
using Float16 = __fp16;
#else
using Float16 = _Float16;
#endif

template <class T, bool kInterleaved>
[[gnu::noinline]] void Rotate(const Chain& chain, const T* src, T* dst) {
  const int64_t pair_count = chain.head_dim / 2;
  for (int64_t token = 0; token < chain.token_count; ++token) {
    const float* cos = chain.cos + token * pair_count;
    const float* sin = chain.sin + token * pair_count;
    for (int64_t head = 0; head < chain.head_count;
         ++head, src += 2 * pair_count, dst += 2 * pair_count) {
#pragma omp simd
      for (int64_t i = 0; i < pair_count; ++i) {
        const int64_t first = kInterleaved ? 2 * i : i;
        const int64_t second = kInterleaved ? first + 1 : first + pair_count;
        const float a = LoadElement(src[first]);
        const float b = LoadElement(src[second]);
        const float c = cos[i];
        const float s = sin[i];
        StoreElement(a * c - b * s, dst[first]);
        StoreElement(a * s + b * c, dst[second]);
      }
    }
  }
}

template <class T>
Runner MakeTypedLoopRunner(const Chain& chain) {
  const auto rotate = chain.pairing == SIMDROPE_HALF ? Rotate<T, false> : Rotate<T, true>;
  return [=] {
    for (int64_t i = 0; i < chain.length; ++i) {
      rotate(chain, static_cast<T*>(chain.buffers[i % 2]),
             static_cast<T*>(chain.buffers[1 - i % 2]));
    }
  };
}

}  // namespace

Runner MakePlainLoopRunner(const Chain& chain) {
  if (chain.type == SIMDROPE_F32) return MakeTypedLoopRunner<float>(chain);
  return chain.type == SIMDROPE_F16 ? MakeTypedLoopRunner<Float16>(chain)
                                    : MakeTypedLoopRunner<BFloat16>(chain);
}

}  // namespace simdrope::bench
