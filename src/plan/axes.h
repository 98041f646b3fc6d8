#ifndef SIMDROPE_PLAN_AXES_H_
#define SIMDROPE_PLAN_AXES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "simdrope/simdrope.h"

namespace simdrope {

// Returns the axis of each pair. `axes` has been checked, or is null for one axis.
std::vector<uint8_t> AssignPairsToAxes(const simdrope_axes* axes, size_t pair_count);

}  // namespace simdrope

#endif  // SIMDROPE_PLAN_AXES_H_
