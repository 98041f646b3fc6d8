// cos and sin from a fixed-point phase, equally exact at every position.
#if defined(SIMDROPE_KERNELS_ANGLES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_ANGLES_INL_H_
#undef SIMDROPE_KERNELS_ANGLES_INL_H_
#else
#define SIMDROPE_KERNELS_ANGLES_INL_H_
#endif

#include "common/simd/vectors-inl.h"
#include "kernels/kernel_arguments.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// `phase` is in units of 2^-32 revolutions.
HWY_INLINE void ComputeCosSin(VI phase, AngleScale angle_scale, VF& cos, VF& sin) {
  const DF df;
  const DI di;
  // The distance to the nearest multiple of pi/2, in units of pi/4.
  const VF x = hn::Mul(hn::ConvertTo(df, hn::ShiftLeft<2>(phase)), hn::Set(df, 0x1p-31F));
  const VF xx = hn::Mul(x, x);

  // Minimax fits of sin(x pi/4) and cos(x pi/4) on [-1, 1]. The amplitude is multiplied into the
  // coefficients, which the compiler computes once for the caller's loop.
  const float a = angle_scale.amplitude;
  VF s = hn::MulAdd(xx, hn::Set(df, a * -3.55794182e-05F), hn::Set(df, a * 0.00248937076F));
  s = hn::MulAdd(xx, s, hn::Set(df, a * -0.0807451308F));
  s = hn::MulAdd(xx, s, hn::Set(df, a * 0.785398126F));
  s = hn::Mul(x, s);
  VF c = hn::MulAdd(xx, hn::Set(df, a * 3.49052038e-06F), hn::Set(df, a * -0.000325863337F));
  c = hn::MulAdd(xx, c, hn::Set(df, a * 0.0158542823F));
  c = hn::MulAdd(xx, c, hn::Set(df, a * -0.308425128F));
  c = hn::MulAdd(xx, c, hn::Set(df, a));

  // The top two bits are the quadrant. Odd quadrants swap cos and sin; the top bit is sin's sign.
  constexpr int32_t kEighth = 1 << 29;
  const VI sin_quarter =
      hn::Add(phase, hn::Set(di, angle_scale.negates_sin ? -3 * kEighth : kEighth));
  const VI cos_quarter = hn::Add(phase, hn::Set(di, 3 * kEighth));
  const auto swap = hn::RebindMask(df, hn::TestBit(sin_quarter, hn::Set(di, 2 * kEighth)));
  const VF sign = hn::SignBit(df);
  cos = hn::Xor(hn::IfThenElse(swap, s, c), hn::And(hn::BitCast(df, cos_quarter), sign));
  sin = hn::Xor(hn::IfThenElse(swap, c, s), hn::And(hn::BitCast(df, sin_quarter), sign));
}

// The low 32 bits of (high + low / 2^32) * position.
HWY_INLINE VI ComputePhase(const int32_t* high, const int32_t* low, VI position) {
  return hn::Add(hn::Mul(hn::LoadU(DI(), high), position),
                 hn::MulHigh(hn::LoadU(DI(), low), position));
}

// The arguments are copies, so the compiler knows that the stores below do not change them.
template <Coordinates::Kind kKind>
HWY_INLINE void ComputeAnglesByValue(PhaseIncrements phase_increments,
                                     const Coordinates& coordinates, AngleScale angle_scale,
                                     Angles angles) {
  const DI di;
  for (size_t token = 0; token < angles.token_count; ++token) {
    const VI integers = kKind == Coordinates::kOneAxis
                            ? hn::Set(di, coordinates.integer[token][0])
                            : hn::LoadDup128(di, coordinates.integer[token]);
    for (size_t i = 0; i < angles.pair_count; i += CountFloatLanes()) {
      const size_t pair = angles.first_pair + i;
      VI position = integers;
      if constexpr (kKind != Coordinates::kOneAxis)
        position = hn::TableLookupBytes(integers, hn::LoadU(di, phase_increments.selectors + pair));
      VI phase = ComputePhase(phase_increments.high + pair, phase_increments.low + pair, position);
      if constexpr (kKind == Coordinates::kFractions) {
        const VI fraction = hn::TableLookupBytes(hn::LoadDup128(di, coordinates.fraction[token]),
                                                 hn::LoadU(di, phase_increments.selectors + pair));
        phase = hn::Add(phase, ComputePhase(phase_increments.integer + pair,
                                            phase_increments.high + pair, fraction));
      }
      VF cos;
      VF sin;
      ComputeCosSin(phase, angle_scale, cos, sin);
      hn::StoreU(cos, DF(), angles.cos + token * angles.stride + i);
      hn::StoreU(sin, DF(), angles.sin + token * angles.stride + i);
    }
  }
}

template <Coordinates::Kind kKind>
void ComputeAngles(const PhaseIncrements& phase_increments, const Coordinates& coordinates,
                   const AngleScale& angle_scale, const Angles& angles) {
  ComputeAnglesByValue<kKind>(phase_increments, coordinates, angle_scale, angles);
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
