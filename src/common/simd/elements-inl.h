// Loads and stores fp32, fp16 and bf16 elements as fp32 lanes, rounding to nearest even.
#if defined(SIMDROPE_COMMON_SIMD_ELEMENTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_COMMON_SIMD_ELEMENTS_INL_H_
#undef SIMDROPE_COMMON_SIMD_ELEMENTS_INL_H_
#else
#define SIMDROPE_COMMON_SIMD_ELEMENTS_INL_H_
#endif

#include "common/simd/access-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

template <class Access, class D = DF>
HWY_INLINE hn::Vec<D> LoadFloats(const float* src, Access access, D d = D()) {
  return MakeOpaque(access.Load(d, src));
}

template <class Access, class D = DF>
HWY_INLINE hn::Vec<D> LoadFloats(const BF16* src, Access access, D d = D()) {
  const hn::Rebind<BF16, D> dbf16;
  return hn::PromoteTo(d, hn::BitCast(dbf16, access.Load(hn::Rebind<uint16_t, D>(), src)));
}

template <class D = DF>
HWY_INLINE hn::Vec<D> PromoteF16(hn::Vec<hn::Rebind<uint16_t, D>> bits, D d = D()) {
  const hn::Vec<D> v = hn::PromoteTo(d, hn::BitCast(hn::Rebind<F16, D>(), bits));
  if constexpr (kNativeF16) return v;
  // Without F16C, Highway 1.2 to 1.4 read exponent 31, infinity and NaN, as 2^16.
  const auto special = hn::Ge(hn::Abs(v), hn::Set(d, 65536.0F));
  return hn::Or(v, hn::IfThenElseZero(special, hn::Inf(d)));
}

template <class Access, class D = DF>
HWY_INLINE hn::Vec<D> LoadFloats(const F16* src, Access access, D d = D()) {
  return PromoteF16(access.Load(hn::Rebind<uint16_t, D>(), src), d);
}

// The carry, 0 or 1, that rounding to bf16 adds to the upper 16 bits of each fp32 value. This is
// twice as fast as rounding in 32-bit lanes.
HWY_INLINE V16 ComputeBF16Carry(V16 upper, V16 lower) {
  const V16 is_even = hn::AndNot(upper, hn::Set(D16(), 1));
  return hn::ShiftRight<15>(hn::SaturatedSub(lower, is_even));
}

HWY_INLINE VF CanonicalizeNaN(VF v) {
  return hn::IfThenElse(hn::IsNaN(v), hn::BitCast(DF(), hn::Set(DU(), 0x7FC00000U)), v);
}

// Rounds `first`, then `second`, to one vector of bf16. NaNs must be quiet, as arithmetic results
// are.
HWY_INLINE V16 ConcatBF16(VF first, VF second) {
  const D16 d;
  if constexpr (kNativeBF16) {
    return hn::BitCast(d, hn::OrderedDemote2To(hn::Repartition<BF16, DF>(), first, second));
  }
  const V16 low = hn::BitCast(d, first);
  const V16 high = hn::BitCast(d, second);
  const V16 upper = hn::ConcatOdd(d, high, low);
  const V16 carry = ComputeBF16Carry(upper, hn::ConcatEven(d, high, low));
  // A carry must not wrap the NaNs 7FFF and FFFF around to zeros.
  const hn::RebindToSigned<D16> di;
  return hn::Max(hn::BitCast(d, hn::SaturatedAdd(hn::BitCast(di, upper), hn::BitCast(di, carry))),
                 upper);
}

// A vector of bf16 splits into its even and odd lanes with no shuffle.
HWY_INLINE VF PromoteEvenBF16(V16 v) {
  return hn::BitCast(DF(), hn::ShiftLeft<16>(hn::BitCast(DU(), v)));
}

HWY_INLINE VF PromoteOddBF16(V16 v) {
  return hn::BitCast(DF(), hn::And(hn::BitCast(DU(), v), hn::Set(DU(), 0xFFFF0000U)));
}

// Rounds and interleaves. A NaN must have zeros in its lower 16 bits, as the default NaN and any
// that came from bf16 have.
HWY_INLINE V16 InterleaveBF16(VF even, VF odd) {
  const D16 d;
  if constexpr (kNativeBF16) {
    const V16 lane = hn::Iota(d, 0);
    const V16 is_odd = hn::And(lane, hn::Set(d, 1));
    const V16 source =
        hn::Add(hn::ShiftRight<1>(lane),
                hn::Mul(is_odd, hn::Set(d, static_cast<uint16_t>(CountFloatLanes()))));
    return hn::TableLookupLanes(ConcatBF16(even, odd), hn::IndicesFromVec(d, source));
  }
  const V16 even16 = hn::BitCast(d, even);
  const V16 odd16 = hn::BitCast(d, odd);
  const V16 upper = hn::InterleaveOdd(d, even16, odd16);
  return hn::Add(upper, ComputeBF16Carry(upper, hn::InterleaveEven(d, even16, odd16)));
}

// Stores take two vectors, because rounding two to bf16 costs no more than rounding one.
template <class T, class Access, class SecondAccess>
HWY_INLINE void StoreTwo(VF first, T* first_to, Access first_access, VF second, T* second_to,
                         SecondAccess second_access) {
  if constexpr (hwy::IsSame<T, float>()) {
    first_access.Store(first, DF(), first_to);
    second_access.Store(second, DF(), second_to);
  } else if constexpr (hwy::IsSame<T, F16>()) {
    const DHalf16 d;
    const hn::Rebind<F16, DF> df16;
    first_access.Store(hn::BitCast(d, hn::DemoteTo(df16, first)), d, first_to);
    second_access.Store(hn::BitCast(d, hn::DemoteTo(df16, second)), d, second_to);
  } else {
    const DHalf16 d;
    const V16 both = ConcatBF16(first, second);
    first_access.Store(hn::LowerHalf(d, both), d, first_to);
    second_access.Store(hn::UpperHalf(d, both), d, second_to);
  }
}

// `access` covers both vectors.
template <class T, class Access>
HWY_INLINE void LoadAdjacent(const T* src, Access access, VF& first, VF& second) {
  first = LoadFloats(src, access);
  second = LoadFloats(src + CountFloatLanes(), access.SkipOneVector());
}

template <class T, class Access>
HWY_INLINE void StoreAdjacent(VF first, VF second, T* dst, Access access) {
  if constexpr (hwy::IsSame<T, BF16>()) {
    access.Store(ConcatBF16(first, second), D16(), dst);
  } else {
    StoreTwo(first, dst, access, second, dst + CountFloatLanes(), access.SkipOneVector());
  }
}

template <class T, class Access>
HWY_INLINE void LoadEvenOdd(const T* src, Access access, VF& even, VF& odd) {
  VF first;
  VF second;
  LoadAdjacent(src, access, first, second);
  even = hn::ConcatEven(DF(), second, first);
  odd = hn::ConcatOdd(DF(), second, first);
}

template <class T, class Access>
HWY_INLINE void StoreEvenOdd(VF even, VF odd, T* dst, Access access) {
  StoreAdjacent(hn::InterleaveWholeLower(DF(), even, odd),
                hn::InterleaveWholeUpper(DF(), even, odd), dst, access);
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
