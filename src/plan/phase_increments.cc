#include "plan/phase_increments.h"

#include <cmath>

namespace simdrope {
namespace {

// Returns `revolutions` modulo 1, in units of 2^-64. Every step is exact but the last, which
// truncates less than one unit.
uint64_t ConvertToFixedPoint(double revolutions) {
  const double magnitude = std::fabs(revolutions);
  const auto units = static_cast<uint64_t>((magnitude - std::floor(magnitude)) * 0x1p64);
  return revolutions < 0 ? 0 - units : units;
}

}  // namespace

// The product is kept as a sum of two doubles. With one, the angle would be off by 2e-7 near
// position 2^31.
PhaseIncrement ComputePhaseIncrement(double radians) {
  constexpr double kInverseTwoPi = 0x1.45f306dc9c883p-3;
  constexpr double kInverseTwoPiResidual = -0x1.6b01ec5417056p-57;
  const double revolutions = radians * kInverseTwoPi;
  const double residual =
      std::fma(radians, kInverseTwoPi, -revolutions) + radians * kInverseTwoPiResidual;
  const uint64_t fraction = ConvertToFixedPoint(revolutions) + ConvertToFixedPoint(residual);
  const auto low = static_cast<int32_t>(fraction);
  const auto high = static_cast<int32_t>((fraction - static_cast<uint64_t>(low)) >> 32);
  return {static_cast<int32_t>(std::lround(revolutions - high * 0x1p-32)), high, low};
}

}  // namespace simdrope
