// Vector codecs for the one-byte cache types, int8 and fp8. common/scalar/cache_codecs.h defines
// them in plain C++.
#if defined(SIMDROPE_COMMON_SIMD_BYTE_CODECS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_COMMON_SIMD_BYTE_CODECS_INL_H_
#undef SIMDROPE_COMMON_SIMD_BYTE_CODECS_INL_H_
#else
#define SIMDROPE_COMMON_SIMD_BYTE_CODECS_INL_H_
#endif

#include "common/simd/elements-inl.h"
#include "common/simd/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// A byte format's Encode takes two fp32 vectors, and its Decode returns one.
struct I8Format {
  static HWY_INLINE float ComputeFactor(float scale) { return scale; }
  static HWY_INLINE VCapped ApplyScale(VCapped x, VCapped factor) { return hn::Div(x, factor); }

  static HWY_INLINE VCapped ClampAndRound(VCapped x) {
    const DCapped d;
    const VCapped clamped = hn::Min(hn::Max(x, hn::Set(d, -128)), hn::Set(d, 127));
    return hn::IfThenZeroElse(hn::IsNaN(x), hn::Add(clamped, hn::Set(d, kRoundingAddend)));
  }

  static HWY_INLINE void Encode(VCapped first, VCapped second, char* dst) {
    StoreLowBytes(PackLowHalves(ClampAndRound(first), ClampAndRound(second)), dst);
  }

  static HWY_INLINE VCapped Decode(const char* src) {
    return hn::ConvertTo(DCapped(), LoadBytes<int8_t>(src));
  }
};

struct F8Format {
  static constexpr int kExponentBiasDifference = 127 - 7;  // between fp32's bias and fp8's

  static HWY_INLINE float ComputeFactor(float scale) { return 1 / scale; }
  static HWY_INLINE VCapped ApplyScale(VCapped x, VCapped factor) { return hn::Mul(x, factor); }

  // Most of the work is in 16-bit lanes, which halves it.
  static HWY_INLINE void Encode(VCapped first, VCapped second, char* dst) {
    const DCapped16 d;
    const hn::RebindToSigned<DCapped16> di;
    const VCapped16 upper = hn::ConcatOdd(d, hn::BitCast(d, second), hn::BitCast(d, first));
    // A sticky bit: it is set if any of the lower 16 bits is, which distinguishes ties from near
    // ties.
    const VCapped16 sticky = hn::Min(PackLowHalves(first, second), hn::Set(d, 1));
    const VCapped16 magnitude = hn::OrAnd(sticky, upper, hn::Set(d, 0x7FFF));
    const VCapped16 is_odd = hn::And(hn::ShiftRight<4>(magnitude), hn::Set(d, 1));
    const VCapped16 normal = hn::ShiftRight<4>(hn::SaturatedSub(
        hn::Add(magnitude, is_odd), hn::Set(d, (kExponentBiasDifference << 7) - 7)));
    // Floats near 2^14 are as far apart as fp8's subnormals, so the sum does the rounding.
    const VCapped addend = hn::Set(DCapped(), 0x1p14F);
    const VCapped16 subnormal =
        PackLowHalves(hn::Add(hn::Abs(first), addend), hn::Add(hn::Abs(second), addend));
    // Outside its own range each result is the smaller of the two, so the maximum selects the valid
    // one.
    const VCapped16 code =
        hn::Min(hn::Max(normal, hn::Min(subnormal, hn::Set(d, 8))), hn::Set(d, 0x7E));
    const auto is_nan = hn::RebindMask(d, hn::Gt(hn::BitCast(di, magnitude), hn::Set(di, 0x7F80)));
    StoreLowBytes(hn::IfThenElse(is_nan, hn::Set(d, 0x7F),
                                 hn::OrAnd(code, hn::ShiftRight<8>(upper), hn::Set(d, 0x80))),
                  dst);
  }

  // The seven low bits become those below the top bit of an fp16's exponent, which gives the value
  // divided by 256, subnormals included.
  static HWY_INLINE VCapped Decode(const char* src) {
    const hn::Rebind<int16_t, DCapped> d;
    const auto bytes =
        hn::LoadU(hn::Rebind<int8_t, DCapped>(), reinterpret_cast<const int8_t*>(src));
    // The top exponent bit is now a copy of the sign. Adding 0x80 carries into it only for a NaN,
    // so the XOR sets it for a NaN and clears it otherwise.
    const auto shifted = hn::ShiftLeft<7>(hn::PromoteTo(d, bytes));
    const auto bits =
        hn::Xor(shifted, hn::And(hn::Add(shifted, hn::Set(d, 0x80)), hn::Set(d, 0x4000)));
    return hn::Mul(PromoteF16(hn::BitCast(hn::Rebind<uint16_t, DCapped>(), bits), DCapped()),
                   hn::Set(DCapped(), 256));
  }
};

template <CacheType kType>
using ByteFormat = hwy::If<kType == CacheType::kF8, F8Format, I8Format>;

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
