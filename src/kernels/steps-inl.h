// The rotation's arithmetic, and a step for each memory layout of pairs.
//
// A step rotates kPairVectorCount vectors of pairs. Its factors are the vectors of cos and sin that
// it multiplies by. It has:
// - LoadFactors, which loads cos and sin in its lane order, as four vectors of which kFactorCount
//   are distinct;
// - ApplyWeights, which multiplies a norm's weights into the factors, giving kWeightedFactorCount;
// - Load, which reads its elements into two vectors;
// - RotateAndStore, which rotates those by weighted or unweighted factors, applies a norm's
//   multiplier, and stores.
// The step for pair i starts at element i * kElementsPerPair, and covers kVectorCount vectors.
#if defined(SIMDROPE_KERNELS_STEPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_STEPS_INL_H_
#undef SIMDROPE_KERNELS_STEPS_INL_H_
#else
#define SIMDROPE_KERNELS_STEPS_INL_H_
#endif

#include "common/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// Unscaled and Scaled are functors. Scaled applies a norm's multiplier for one head.
struct Unscaled {
  HWY_INLINE VF operator()(VF v) const { return v; }
};

struct Scaled {
  float multiplier;
  HWY_INLINE VF operator()(VF v) const { return hn::Mul(v, hn::Set(DF(), multiplier)); }
};

// The two halves of the rotation. Every step rounds as these do, so all give the same bits.
HWY_INLINE VF RotateFirst(VF a, VF b, VF cos, VF sin) {
  return hn::NegMulAdd(b, sin, hn::Mul(a, cos));
}

HWY_INLINE VF RotateSecond(VF a, VF b, VF cos, VF sin) {
  return hn::MulAdd(a, sin, hn::Mul(b, cos));
}

// In one result, cos multiplies the element itself and sin its partner, so each takes that
// element's weight.
HWY_INLINE void MultiplyFactorsByWeights(VF element_weight, VF partner_weight, VF& cos, VF& sin) {
  cos = hn::Mul(cos, element_weight);
  sin = hn::Mul(sin, partner_weight);
}

// A NaN weight becomes the default NaN, as InterleaveBF16 requires.
HWY_INLINE VF CanonicalizeBF16Weight(VF weight) {
  return kNativeBF16 ? weight : CanonicalizeNaN(weight);
}

// Pointers to the two elements of a step's first pair. Only the `half` pairing uses `second`.
template <class T>
struct PairPointers {
  T* first;
  T* second;

  HWY_INLINE PairPointers operator+(size_t element_count) const {
    return {first + element_count, second + element_count};
  }
};

// One lane per pair, in the angles' own order.
struct PairLanes {
  static constexpr size_t kPairVectorCount = 1;
  static constexpr size_t kFactorCount = 2;
  static constexpr size_t kWeightedFactorCount = 4;

  static HWY_INLINE void LoadFactors(const float* cos, const float* sin, VF& first_cos,
                                     VF& first_sin, VF& second_cos, VF& second_sin) {
    first_cos = second_cos = hn::LoadU(DF(), cos);
    first_sin = second_sin = hn::LoadU(DF(), sin);
  }
};

template <class Src, class Dst>
struct HalfStep : PairLanes {
  static constexpr size_t kElementsPerPair = 1;
  static constexpr size_t kVectorCount = 1;

  template <class Access>
  static HWY_INLINE void ApplyWeights(PairPointers<const float> weights, Access access,
                                      VF& first_cos, VF& first_sin, VF& second_cos,
                                      VF& second_sin) {
    const VF a = LoadFloats(weights.first, access);
    const VF b = LoadFloats(weights.second, access);
    MultiplyFactorsByWeights(a, b, first_cos, first_sin);
    MultiplyFactorsByWeights(b, a, second_cos, second_sin);
  }

  template <class Access>
  static HWY_INLINE void Load(PairPointers<const Src> src, Access access, VF& a, VF& b) {
    a = LoadFloats(src.first, access);
    b = LoadFloats(src.second, access);
  }

  template <class Access, class Scale>
  static HWY_INLINE void RotateAndStore(VF a, VF b, PairPointers<Dst> dst, Access access,
                                        Scale scale, VF first_cos, VF first_sin, VF second_cos,
                                        VF second_sin) {
    StoreTwo(scale(RotateFirst(a, b, first_cos, first_sin)), dst.first, access,
             scale(RotateSecond(a, b, second_cos, second_sin)), dst.second, access);
  }
};

// Takes whole vectors of bf16, as even and odd pairs: the factors are shuffled, not the data.
struct HalfBF16Step {
  static constexpr size_t kPairVectorCount = 2;
  static constexpr size_t kFactorCount = 4;
  static constexpr size_t kWeightedFactorCount = 8;
  static constexpr size_t kElementsPerPair = 1;
  static constexpr size_t kVectorCount = 2;

  static HWY_INLINE void LoadFactors(const float* cos, const float* sin, VF& even_cos, VF& even_sin,
                                     VF& odd_cos, VF& odd_sin) {
    LoadEvenOdd(cos, FullVector(), even_cos, odd_cos);
    LoadEvenOdd(sin, FullVector(), even_sin, odd_sin);
  }

  // Applies the weights to the factors of each pair's first result. With weights.first and
  // weights.second swapped, it does so for the second result.
  static HWY_INLINE void ApplyFirstWeights(PairPointers<const float> weights, VF& even_cos,
                                           VF& even_sin, VF& odd_cos, VF& odd_sin) {
    VF even_a;
    VF odd_a;
    VF even_b;
    VF odd_b;
    LoadEvenOdd(weights.first, FullVector(), even_a, odd_a);
    LoadEvenOdd(weights.second, FullVector(), even_b, odd_b);
    MultiplyFactorsByWeights(CanonicalizeBF16Weight(even_a), CanonicalizeBF16Weight(even_b),
                             even_cos, even_sin);
    MultiplyFactorsByWeights(CanonicalizeBF16Weight(odd_a), CanonicalizeBF16Weight(odd_b), odd_cos,
                             odd_sin);
  }

  template <class Access>
  static HWY_INLINE void Load(PairPointers<const BF16> src, Access access, VF& a, VF& b) {
    a = hn::BitCast(DF(), MakeOpaque(access.Load(D16(), src.first)));
    b = hn::BitCast(DF(), MakeOpaque(access.Load(D16(), src.second)));
  }

  template <class Access, class Scale>
  static HWY_INLINE void RotateAndStore(VF a, VF b, PairPointers<BF16> dst, Access access,
                                        Scale scale, VF even_first_cos, VF even_first_sin,
                                        VF odd_first_cos, VF odd_first_sin, VF even_second_cos,
                                        VF even_second_sin, VF odd_second_cos, VF odd_second_sin) {
    const D16 d;
    const VF even_a = PromoteEvenBF16(hn::BitCast(d, a));
    const VF even_b = PromoteEvenBF16(hn::BitCast(d, b));
    const VF odd_a = PromoteOddBF16(hn::BitCast(d, a));
    const VF odd_b = PromoteOddBF16(hn::BitCast(d, b));
    access.Store(InterleaveBF16(scale(RotateFirst(even_a, even_b, even_first_cos, even_first_sin)),
                                scale(RotateFirst(odd_a, odd_b, odd_first_cos, odd_first_sin))),
                 d, dst.first);
    access.Store(
        InterleaveBF16(scale(RotateSecond(even_a, even_b, even_second_cos, even_second_sin)),
                       scale(RotateSecond(odd_a, odd_b, odd_second_cos, odd_second_sin))),
        d, dst.second);
  }

  template <class Access>
  static HWY_INLINE void RotateAndStore(VF a, VF b, PairPointers<BF16> dst, Access access,
                                        Unscaled scale, VF even_cos, VF even_sin, VF odd_cos,
                                        VF odd_sin) {
    RotateAndStore(a, b, dst, access, scale, even_cos, even_sin, odd_cos, odd_sin, even_cos,
                   even_sin, odd_cos, odd_sin);
  }
};

// One lane per element. Its partner is the neighbouring lane. sin is negated in the even lanes, so
// one formula serves both.
template <class Src, class Dst>
struct InterleavedStep {
  static constexpr size_t kPairVectorCount = 1;
  static constexpr size_t kFactorCount = 4;
  static constexpr size_t kWeightedFactorCount = 4;
  static constexpr size_t kElementsPerPair = 2;
  static constexpr size_t kVectorCount = 2;

  static HWY_INLINE void LoadFactors(const float* cos, const float* sin, VF& cos0, VF& sin0,
                                     VF& cos1, VF& sin1) {
    const DF df;
    const VF c = hn::LoadU(df, cos);
    const VF s = hn::LoadU(df, sin);
    cos0 = hn::InterleaveWholeLower(df, c, c);
    cos1 = hn::InterleaveWholeUpper(df, c, c);
    sin0 = hn::InterleaveWholeLower(df, hn::Neg(s), s);
    sin1 = hn::InterleaveWholeUpper(df, hn::Neg(s), s);
  }

  template <class Access>
  static HWY_INLINE void ApplyWeights(PairPointers<const float> weights, Access access, VF& cos0,
                                      VF& sin0, VF& cos1, VF& sin1) {
    VF weight0;
    VF weight1;
    LoadAdjacent(weights.first, access.MakeDoubleWidth(), weight0, weight1);
    MultiplyFactorsByWeights(weight0, hn::Reverse2(DF(), weight0), cos0, sin0);
    MultiplyFactorsByWeights(weight1, hn::Reverse2(DF(), weight1), cos1, sin1);
  }

  template <class Access>
  static HWY_INLINE void Load(PairPointers<const Src> src, Access access, VF& x0, VF& x1) {
    LoadAdjacent(src.first, access.MakeDoubleWidth(), x0, x1);
  }

  template <class Access, class Scale>
  static HWY_INLINE void RotateAndStore(VF x0, VF x1, PairPointers<Dst> dst, Access access,
                                        Scale scale, VF cos0, VF sin0, VF cos1, VF sin1) {
    StoreAdjacent(scale(RotateSecond(hn::Reverse2(DF(), x0), x0, cos0, sin0)),
                  scale(RotateSecond(hn::Reverse2(DF(), x1), x1, cos1, sin1)), dst.first,
                  access.MakeDoubleWidth());
  }
};

// The even and odd lanes of a vector of bf16 are its pairs.
template <>
struct InterleavedStep<BF16, BF16> : PairLanes {
  static constexpr size_t kElementsPerPair = 2;
  static constexpr size_t kVectorCount = 2;

  template <class Access>
  static HWY_INLINE void ApplyWeights(PairPointers<const float> weights, Access access,
                                      VF& first_cos, VF& first_sin, VF& second_cos,
                                      VF& second_sin) {
    VF a_weight;
    VF b_weight;
    LoadEvenOdd(weights.first, access.MakeDoubleWidth(), a_weight, b_weight);
    MultiplyFactorsByWeights(CanonicalizeBF16Weight(a_weight), CanonicalizeBF16Weight(b_weight),
                             first_cos, first_sin);
    MultiplyFactorsByWeights(CanonicalizeBF16Weight(b_weight), CanonicalizeBF16Weight(a_weight),
                             second_cos, second_sin);
  }

  template <class Access>
  static HWY_INLINE void Load(PairPointers<const BF16> src, Access access, VF& a, VF& b) {
    const V16 both = MakeOpaque(access.MakeDoubleWidth().Load(D16(), src.first));
    a = PromoteEvenBF16(both);
    b = PromoteOddBF16(both);
  }

  template <class Access, class Scale>
  static HWY_INLINE void RotateAndStore(VF a, VF b, PairPointers<BF16> dst, Access access,
                                        Scale scale, VF first_cos, VF first_sin, VF second_cos,
                                        VF second_sin) {
    access.MakeDoubleWidth().Store(
        InterleaveBF16(scale(RotateFirst(a, b, first_cos, first_sin)),
                       scale(RotateSecond(a, b, second_cos, second_sin))),
        D16(), dst.first);
  }
};

// A rotary slice that is exactly one vector. It has a lane per element, as InterleavedStep has, and
// takes half the work of a masked step. It is never used with a norm.
template <class Src, class Dst, bool kInterleaved>
struct OneVectorStep {
  static constexpr size_t kPairVectorCount = 1;
  static constexpr size_t kWeightedFactorCount = 0;
  static constexpr size_t kElementsPerPair = 2;
  static constexpr size_t kVectorCount = 1;

  static HWY_INLINE void LoadFactors(const float* cos, const float* sin, VF& cos0, VF& sin0,
                                     VF& cos1, VF& sin1) {
    const DF df;
    const VF c = hn::LoadU(df, cos);
    const VF s = hn::LoadU(df, sin);
    cos0 = cos1 =
        kInterleaved ? hn::InterleaveWholeLower(df, c, c) : hn::ConcatLowerLower(df, c, c);
    sin0 = sin1 = kInterleaved ? hn::InterleaveWholeLower(df, hn::Neg(s), s)
                               : hn::ConcatLowerLower(df, s, hn::Neg(s));
  }

  static HWY_INLINE void Load(PairPointers<const Src> src, FullVector access, VF& x, VF& partners) {
    x = LoadFloats(src.first, access);
    partners = kInterleaved ? hn::Reverse2(DF(), x) : hn::ConcatLowerUpper(DF(), x, x);
  }

  static HWY_INLINE void RotateAndStore(VF x, VF partners, PairPointers<Dst> dst, FullVector access,
                                        Unscaled /*scale*/, VF cos, VF sin, VF /*cos1*/,
                                        VF /*sin1*/) {
    const VF result = RotateSecond(partners, x, cos, sin);
    StoreTwo(result, dst.first, access, result, dst.first, NoStore());
  }
};

// Rotate-half in fp32 is limited by memory, which is up to 1.5 times as fast when accessed in
// order. So its strips access all of a head's first half before any of its second.
template <class Step>
inline constexpr bool kAccessesSequentially = hwy::IsSame<Step, HalfStep<float, float>>();

// The step types for one pairing and pair of types: MainStep where it fits, else SingleStep.
template <class SrcType, class DstType, bool kInterleaved>
struct RotationTraits {
  using Src = SrcType;
  using Dst = DstType;
  using SingleStep = hwy::If<kInterleaved, InterleavedStep<Src, Dst>, HalfStep<Src, Dst>>;
  using MainStep =
      hwy::If<hwy::IsSame<SingleStep, HalfStep<BF16, BF16>>(), HalfBF16Step, SingleStep>;
  using NarrowStep = OneVectorStep<Src, Dst, kInterleaved>;
};

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
