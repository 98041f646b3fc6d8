#ifndef SIMDROPE_PLAN_PHASE_INCREMENTS_H_
#define SIMDROPE_PLAN_PHASE_INCREMENTS_H_

#include <cstdint>

namespace simdrope {

// In radians per position. Up to this frequency, ComputePhaseIncrement keeps all 64 bits.
inline constexpr double kMaxFrequency = 0x1p30;

// One pair's entry in each of the arrays of PhaseIncrements.
struct PhaseIncrement {
  int32_t integer;
  int32_t high;
  int32_t low;
};

PhaseIncrement ComputePhaseIncrement(double radians);

}  // namespace simdrope

#endif  // SIMDROPE_PLAN_PHASE_INCREMENTS_H_
