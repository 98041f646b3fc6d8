// Segmented reductions: many short segments of values at once, with one result lane for each
// segment.
#if defined(SIMDROPE_COMMON_SIMD_REDUCE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_COMMON_SIMD_REDUCE_INL_H_
#undef SIMDROPE_COMMON_SIMD_REDUCE_INL_H_
#else
#define SIMDROPE_COMMON_SIMD_REDUCE_INL_H_
#endif

#include "common/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

template <class Op, class D>
HWY_INLINE hn::Vec<D> ReduceAdjacentLanes(D d, hn::Vec<D> low, hn::Vec<D> high) {
  return Op::Apply(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
}

// Lane i is the reduction of values [i * kSegmentLength, (i + 1) * kSegmentLength). The order of
// operations is the same at every vector width.
template <class Op, size_t kSegmentLength, class D>
HWY_INLINE hn::Vec<D> ReduceSegments(D d, const hn::TFromD<D>* values) {
  if constexpr (kSegmentLength == 1) {
    return MakeOpaque(hn::Load(d, values));
  } else {
    return ReduceAdjacentLanes<Op>(
        d, ReduceSegments<Op, kSegmentLength / 2>(d, values),
        ReduceSegments<Op, kSegmentLength / 2>(d, values + kSegmentLength / 2 * hn::Lanes(d)));
  }
}

// Lane i is the reduction of the i-th vector of `values`. D has 4, 8 or 16 lanes.
template <class Op, class D>
HWY_INLINE hn::Vec<D> ReduceVectors(D d, const hn::TFromD<D>* values) {
#if HWY_TARGET == HWY_AVX2
  // ConcatEven and ConcatOdd take two shuffles each here. Shuffles within 128 bits take one.
  const auto reduce_two = [d](hn::Vec<D> a, hn::Vec<D> b) HWY_ATTR {
    return Op::Apply(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
  };
  const auto reduce_four = [&](const hn::TFromD<D>* first) HWY_ATTR {
    return reduce_two(reduce_two(hn::Load(d, first), hn::Load(d, first + 16)),
                      reduce_two(hn::Load(d, first + 8), hn::Load(d, first + 24)));
  };
  const hn::Vec<D> low = reduce_four(values);
  const hn::Vec<D> high = reduce_four(values + 32);
  return Op::Apply(hn::ConcatUpperLower(d, high, low), hn::ConcatLowerUpper(d, high, low));
#else
  if (hn::Lanes(d) == 4) return ReduceSegments<Op, 4>(d, values);
  if (hn::Lanes(d) == 8) return ReduceSegments<Op, 8>(d, values);
  return ReduceSegments<Op, 16>(d, values);
#endif
}

struct SumOp {
  template <class V>
  static HWY_INLINE V Apply(V a, V b) {
    return hn::Add(a, b);
  }
};

struct MaxOp {
  template <class V>
  static HWY_INLINE V Apply(V a, V b) {
    return hn::Max(a, b);
  }
};

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
