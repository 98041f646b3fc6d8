// The fast Walsh-Hadamard transform. The input is scaled first. Butterflies then combine elements
// at distances 1, 2, 4..., in that order on every ISA.
#if defined(SIMDROPE_KERNELS_HADAMARD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_HADAMARD_INL_H_
#undef SIMDROPE_KERNELS_HADAMARD_INL_H_
#else
#define SIMDROPE_KERNELS_HADAMARD_INL_H_
#endif

#include <array>
#include <cmath>
#include <utility>

#include "common/simd/vectors-inl.h"
#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// A butterfly within a vector is one shuffle, and one multiply-add by 1 or -1, which is exact.
template <int kDistance>
HWY_INLINE VCapped ApplyLaneButterfly(VCapped v) {
  const DCapped d;
  const hn::RebindToSigned<DCapped> di;
  if (kDistance >= hn::Lanes(d)) return v;
  alignas(kCacheLineBytes) static constexpr auto kSigns = [] {
    std::array<float, 16> signs = {};
    for (size_t lane = 0; lane < signs.size(); ++lane)
      signs[lane] = (lane & kDistance) == 0 ? 1 : -1;
    return signs;
  }();
  const VCapped sign = hn::Load(d, kSigns.data());
  if constexpr (kDistance == 1) {
    return hn::MulAdd(v, sign, hn::Reverse2(d, v));
  } else if constexpr (kDistance == 2) {
    return hn::MulAdd(v, sign, hn::Shuffle1032(v));
  } else {
    return hn::MulAdd(
        v, sign,
        hn::TableLookupLanes(
            v, hn::IndicesFromVec(d, hn::Xor(hn::Iota(di, 0), hn::Set(di, kDistance)))));
  }
}

// Loads kLoadCount vectors at a time, and applies the butterflies within each group of kRadix
// vectors. In the first pass the vectors are adjacent, and the scale and the butterflies between
// lanes come first. In a later pass they are `distance` elements apart.
template <size_t kLoadCount, size_t kRadix, bool kIsFirst>
struct HadamardPass {
  size_t element_count;
  size_t distance;
  float scale;
  ptrdiff_t prefetch_distance;

  HWY_INLINE void operator()(const float* src, float* dst, size_t /*head*/,
                             size_t /*index*/) const {
    const size_t lane_count = hn::Lanes(DCapped());
    const size_t stride = kIsFirst ? lane_count : distance;
    for (size_t first = 0; first < element_count; first += kLoadCount * stride) {
      if (kIsFirst && prefetch_distance != 0)
        PrefetchVectors<kLoadCount>(src + first, prefetch_distance);
      for (size_t i = first; i < first + stride; i += lane_count)
        Run((kIsFirst ? src : dst) + i, dst + i, stride);
    }
  }

  // The vectors accumulate in a parameter pack, because SVE vectors cannot be array elements.
  template <class... Vectors>
  HWY_INLINE void Run(const float* src, float* dst, size_t stride, Vectors... vectors) const {
    if constexpr (sizeof...(Vectors) < kLoadCount) {
      const VCapped v = hn::LoadU(DCapped(), src);
      Run(src + stride, dst, stride, vectors...,
          kIsFirst ? hn::Mul(v, hn::Set(DCapped(), scale)) : MakeOpaque(v));
    } else {
      if constexpr (kIsFirst) {
        // One distance at a time, so that consecutive instructions are independent.
        ((vectors = ApplyLaneButterfly<1>(vectors)), ...);
        ((vectors = ApplyLaneButterfly<2>(vectors)), ...);
        ((vectors = ApplyLaneButterfly<4>(vectors)), ...);
        ((vectors = ApplyLaneButterfly<8>(vectors)), ...);
      }
      ApplyVectorButterflies<1>(dst, stride, std::make_index_sequence<kLoadCount>(), vectors...);
    }
  }

  template <size_t kDistance, size_t... kIndices, class... Vectors>
  static HWY_INLINE void ApplyVectorButterflies(float* dst, size_t stride,
                                                std::index_sequence<kIndices...> indices,
                                                Vectors... vectors) {
    if constexpr (kDistance == kRadix) {
      (hn::StoreU(vectors, DCapped(), dst + stride * kIndices), ...);
    } else {
      const VCapped* const inputs[] = {&vectors...};
      ApplyVectorButterflies<2 * kDistance>(
          dst, stride, indices,
          ((kIndices & kDistance) == 0 ? hn::Add(vectors, *inputs[kIndices ^ kDistance])
                                       : hn::Sub(*inputs[kIndices ^ kDistance], vectors))...);
    }
  }
};

// Runs one pass whose radix is at most kRadix. Returns the distance of the next pass.
template <bool kIsFirst, size_t kRadix>
HWY_INLINE size_t RunHadamardPass(const TileView& tile, size_t element_count, size_t group_size,
                                  size_t distance) {
  if constexpr (kRadix > 2) {
    if (distance * kRadix > group_size)
      return RunHadamardPass<kIsFirst, kRadix / 2>(tile, element_count, group_size, distance);
  }
  const float scale =
      kIsFirst ? 1 / std::sqrt(static_cast<float>(static_cast<int>(group_size))) : 1;
  // The butterflies between lanes form a long dependency chain, whose latency more vectors hide
  // better.
  constexpr size_t kLoadCount = kIsFirst ? kVectorRegisterCount / 2 : kRadix;
  if (kLoadCount != kRadix && element_count % (kLoadCount * hn::Lanes(DCapped())) == 0) {
    ForEachHead<float, float>(tile, HadamardPass<kLoadCount, kRadix, kIsFirst>{
                                        element_count, distance, scale, tile.prefetch_distance});
  } else {
    ForEachHead<float, float>(tile, HadamardPass<kRadix, kRadix, kIsFirst>{
                                        element_count, distance, scale, tile.prefetch_distance});
  }
  return distance * kRadix;
}

inline void ApplyHadamard(const TileView& tile, size_t element_count, size_t group_size) {
  const TileView merged = MergeAdjacentHeads<float, float>(tile, element_count);
  size_t distance = RunHadamardPass<true, kVectorRegisterCount / 2>(
      merged, element_count, group_size, hn::Lanes(DCapped()));
  while (distance < group_size)
    distance = RunHadamardPass<false, 8>(merged, element_count, group_size, distance);
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
