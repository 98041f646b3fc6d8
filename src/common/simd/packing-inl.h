// Rounding, narrowing and widening of integer lanes, which the cache codecs share.
#if defined(SIMDROPE_COMMON_SIMD_PACKING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_COMMON_SIMD_PACKING_INL_H_
#undef SIMDROPE_COMMON_SIMD_PACKING_INL_H_
#else
#define SIMDROPE_COMMON_SIMD_PACKING_INL_H_
#endif

#include "common/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

using DCappedI = hn::RebindToSigned<DCapped>;
using DCappedU = hn::RebindToUnsigned<DCapped>;
using DCapped16 = hn::Repartition<uint16_t, DCapped>;
using VCapped16 = hn::Vec<DCapped16>;
using VCappedI = hn::Vec<DCappedI>;

// Adding this rounds a small float to an integer, ties to even, and leaves that in the lowest bits.
inline constexpr float kRoundingAddend = 0x1.8p23F;

// The low 16 bits of each lane of `first`, then of `second`.
HWY_INLINE VCapped16 PackLowHalves(VCapped first, VCapped second) {
  return hn::OrderedTruncate2To(DCapped16(), hn::BitCast(DCappedU(), first),
                                hn::BitCast(DCappedU(), second));
}

HWY_INLINE void StoreLowBytes(VCapped16 v, char* dst) {
  const hn::Rebind<uint8_t, DCapped16> d8;
  hn::StoreU(hn::TruncateTo(d8, v), d8, reinterpret_cast<uint8_t*>(dst));
}

template <class Byte>
HWY_INLINE VCappedI LoadBytes(const char* src) {
  return hn::PromoteTo(DCappedI(),
                       hn::LoadU(hn::Rebind<Byte, DCapped>(), reinterpret_cast<const Byte*>(src)));
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
