#include "plan/axes.h"

#include <algorithm>

namespace simdrope {

std::vector<uint8_t> AssignPairsToAxes(const simdrope_axes* axes, size_t pair_count) {
  std::vector<uint8_t> axis_of_pair(pair_count);
  if (axes == nullptr) return axis_of_pair;
  if (axes->layout == SIMDROPE_PER_PAIR)
    return {axes->axis_of_pair, axes->axis_of_pair + pair_count};
  const auto axis_count = static_cast<size_t>(axes->count);
  auto next = axis_of_pair.begin();
  for (size_t axis = 0; axis < axis_count; ++axis) {
    const auto section = static_cast<size_t>(axes->sections[axis]);
    if (axes->layout != SIMDROPE_ROUND_ROBIN) {
      next = std::fill_n(next, section, static_cast<uint8_t>(axis));
      continue;
    }
    for (size_t pair = axis; pair < std::min(pair_count, section * axis_count);
         pair += axis_count) {
      axis_of_pair[pair] = static_cast<uint8_t>(axis);
    }
  }
  return axis_of_pair;
}

}  // namespace simdrope
