// The parts of a norm: sums over each head, and the arithmetic on each element.
#if defined(SIMDROPE_KERNELS_NORM_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_NORM_INL_H_
#undef SIMDROPE_KERNELS_NORM_INL_H_
#else
#define SIMDROPE_KERNELS_NORM_INL_H_
#endif

#include "common/simd/elements-inl.h"
#include "common/simd/reduce-inl.h"
#include "kernels/kernel_table.h"
#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// ---- Sums, in the order that kPartialSumCount describes ----

struct ValueTerm {
  static HWY_INLINE VF Add(VF x, VF sum) { return hn::Add(x, sum); }
};

struct SquareTerm {
  static HWY_INLINE VF Add(VF x, VF sum) { return hn::MulAdd(x, x, sum); }
};

// The partial sums for each head that ReduceFoldedSums takes. It reduces several heads at once.
inline constexpr size_t kFoldedSumCount = kPartialSumCount / 2;
static_assert(HWY_MAX_LANES_D(DCapped) <= kFoldedSumCount);

// `Count` is size_t, or a std::integral_constant for a head size that is unrolled.
template <class Src, class Term, class Count>
struct SumHead {
  Count element_count;
  float* folded;

  // A vector of bf16 splits into even and odd elements with no shuffle.
  static constexpr bool kSplitsEvenOdd = hwy::IsSame<Src, BF16>();

  template <class Access>
  static HWY_INLINE void Add(const Src* src, Access access, Access other_access, VF& sums,
                             VF& other_sums) {
    if constexpr (kSplitsEvenOdd) {
      const V16 both = MakeOpaque(access.Load(D16(), src));
      sums = Term::Add(PromoteEvenBF16(both), sums);
      other_sums = Term::Add(PromoteOddBF16(both), other_sums);
    } else {
      sums = Term::Add(LoadFloats(src, access), sums);
      other_sums = Term::Add(LoadFloats(src + kFoldedSumCount, other_access), other_sums);
    }
  }

  // The access for the last, partial vector of a head, which starts at element `first`.
  HWY_INLINE PartialVector MakeTailAccess(size_t first) const {
    return {HWY_MIN(element_count - HWY_MIN(size_t{element_count}, first),
                    hn::Lanes(DCapped()) * (kSplitsEvenOdd ? 2 : 1))};
  }

  HWY_INLINE void operator()(const Src* src, char* /*dst*/, size_t /*head*/, size_t index) const {
    const DCapped d;
    // The widest SVE has more lanes than there are sums, so all of its loads are partial.
    const size_t full_element_count =
        hn::Lanes(d) == CountFloatLanes() ? element_count / kPartialSumCount * kPartialSumCount : 0;
    for (size_t lane = 0; lane < kFoldedSumCount; lane += hn::Lanes(d)) {
      const size_t first = kSplitsEvenOdd ? 2 * lane : lane;
      VF sums = hn::Zero(DF());
      VF other_sums = sums;
      size_t i = 0;
      for (; i < full_element_count; i += kPartialSumCount)
        Add(src + first + i, FullVector(), FullVector(), sums, other_sums);
      for (i += first; i < element_count; i += kPartialSumCount)
        Add(src + i, MakeTailAccess(i), MakeTailAccess(i + kFoldedSumCount), sums, other_sums);
      hn::Store(hn::ResizeBitCast(d, hn::Add(sums, other_sums)), d,
                folded + index * kFoldedSumCount + lane);
    }
  }
};

// Heads that share one reduction, square root and division.
inline constexpr size_t kHeadsPerReduction = 8;

HWY_NOINLINE inline void ReduceFoldedSums(float* folded, size_t head_count, size_t element_count,
                                          const RmsParams* rms, float* results) {
  const DCapped wide;
  const hn::CappedTag<float, kHeadsPerReduction> d;
  // Fills the unused lanes with 1, so that they hold no uninitialised value.
  for (size_t i = head_count * kFoldedSumCount; i % (kFoldedSumCount * kHeadsPerReduction) != 0;
       i += hn::Lanes(wide))
    hn::Store(hn::Set(wide, 1), wide, folded + i);
  const auto inverse_count =
      hn::Set(d, 1 / static_cast<float>(static_cast<int64_t>(element_count)));
  for (size_t head = 0; head < head_count; head += kHeadsPerReduction) {
    alignas(kCacheLineBytes) float halves[2 * kHeadsPerReduction];
    for (size_t i = 0; i < 2 * kHeadsPerReduction; i += hn::Lanes(wide))
      hn::Store(ReduceSegments<SumOp, kFoldedSumCount / 2>(
                    wide, folded + (2 * head + i) * kFoldedSumCount / 2),
                wide, halves + i);
    for (size_t i = 0; i < kHeadsPerReduction; i += hn::Lanes(d)) {
      auto total = ReduceAdjacentLanes<SumOp>(d, hn::Load(d, halves + 2 * i),
                                              hn::Load(d, halves + 2 * i + hn::Lanes(d)));
      if (rms != nullptr)
        total = hn::Div(hn::Set(d, rms->scale),
                        hn::Sqrt(hn::MulAdd(total, inverse_count, hn::Set(d, rms->epsilon))));
      hn::StoreU(total, d, results + head + i);
    }
  }
}

template <class Src, class Term, class Count>
HWY_INLINE void SumHeads(const TileView& tile, Count element_count, float* folded) {
  ForEachHead<Src, char>(tile, SumHead<Src, Term, Count>{element_count, folded});
}

template <class Src>
void ComputeNormStatistics(const TileView& tile, size_t element_count, const RmsParams* rms,
                           float* results) {
  alignas(kCacheLineBytes) float folded[kMaxTileHeads * kFoldedSumCount];
  // A head takes so few cycles that a loop's branches matter, so the usual sizes are unrolled.
  if (element_count == 64) {
    SumHeads<Src, SquareTerm>(tile, std::integral_constant<size_t, 64>(), folded);
  } else if (element_count == 128) {
    SumHeads<Src, SquareTerm>(tile, std::integral_constant<size_t, 128>(), folded);
  } else if (element_count == 256) {
    SumHeads<Src, SquareTerm>(tile, std::integral_constant<size_t, 256>(), folded);
  } else {
    SumHeads<Src, SquareTerm>(tile, element_count, folded);
  }
  ReduceFoldedSums(folded, tile.token_count * tile.head_count, element_count, rms, results);
}

// ---- Elements ----

template <class Src>
struct AddChunk {
  const Src* src;
  float* dst;
  float addend;
  ptrdiff_t prefetch_distance;

  template <class Access>
  HWY_INLINE void operator()(size_t offset, Access access) const {
    PrefetchVectors<1>(src + offset, prefetch_distance);
    access.Store(hn::Add(LoadFloats(src + offset, access), hn::Set(DF(), addend)), DF(),
                 dst + offset);
  }
};

template <class Src>
struct CenterHead {
  const float* sums;
  size_t element_count;
  ptrdiff_t prefetch_distance;

  HWY_INLINE void operator()(const Src* src, float* dst, size_t /*head*/, size_t index) const {
    const float mean = sums[index] / static_cast<float>(element_count);
    ForEachDisjointChunk(element_count, CountFloatLanes(),
                         AddChunk<Src>{src, dst, -mean, prefetch_distance});
  }
};

template <class Src>
void Center(const TileView& tile, size_t element_count) {
  float totals[kMaxTileHeads];
  alignas(kCacheLineBytes) float folded[kMaxTileHeads * kFoldedSumCount];
  SumHeads<Src, ValueTerm>(tile, element_count, folded);
  ReduceFoldedSums(folded, tile.token_count * tile.head_count, element_count, nullptr, totals);
  ForEachHead<Src, float>(tile, CenterHead<Src>{totals, element_count, tile.prefetch_distance});
}

template <class Src>
void ConvertParameters(const void* src, size_t count, float addend, float* dst) {
  if (src != nullptr)
    return ForEachDisjointChunk(count, CountFloatLanes(),
                                AddChunk<Src>{static_cast<const Src*>(src), dst, addend, 0});
  for (size_t i = 0; i < count; i += CountFloatLanes())
    hn::StoreU(hn::Set(DF(), addend), DF(), dst + i);
}

template <class Src, class Dst>
struct RescaleChunk {
  const Src* src;
  Dst* dst;
  float multiplier;
  const float* weights;
  const float* biases;
  float bias_scale;
  ptrdiff_t prefetch_distance;

  template <class Access>
  HWY_INLINE VF ApplyRescale(size_t offset, Access access) const {
    const DF df;
    const VF x = hn::Mul(LoadFloats(src + offset, access), hn::Set(df, multiplier));
    const VF weight = access.Load(df, weights + offset);
    if (biases == nullptr) return hn::Mul(x, weight);
    return hn::MulAdd(x, weight,
                      hn::Mul(access.Load(df, biases + offset), hn::Set(df, bias_scale)));
  }

  template <class Access>
  HWY_INLINE void operator()(size_t offset, Access access) const {
    PrefetchVectors<2>(src + offset, prefetch_distance);
    StoreAdjacent(ApplyRescale(offset, access),
                  ApplyRescale(offset + CountFloatLanes(), access.SkipOneVector()), dst + offset,
                  access);
  }
};

template <class Src, class Dst>
struct RescaleHead {
  RescaleParams params;
  size_t element_count;
  ptrdiff_t prefetch_distance;

  HWY_INLINE void operator()(const Src* src, Dst* dst, size_t head, size_t index) const {
    const size_t weight_offset = head * params.head_stride;
    ForEachDisjointChunk(
        element_count, 2 * CountFloatLanes(),
        RescaleChunk<Src, Dst>{src, dst, params.multipliers[index], params.weights + weight_offset,
                               params.biases != nullptr ? params.biases + weight_offset : nullptr,
                               params.bias_scale, prefetch_distance});
  }
};

template <class Src, class Dst>
void RescaleHeads(const TileView& tile, size_t element_count, const RescaleParams& params) {
  ForEachHead<Src, Dst>(tile, RescaleHead<Src, Dst>{params, element_count, tile.prefetch_distance});
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
