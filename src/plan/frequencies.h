#ifndef SIMDROPE_PLAN_FREQUENCIES_H_
#define SIMDROPE_PLAN_FREQUENCIES_H_

#include <cstdint>
#include <vector>

#include "simdrope/simdrope.h"

namespace simdrope {

// The result of applying a plan's scaling rule and axis layout to its settings.
struct ScaledFrequencies {
  std::vector<double> frequencies;  // radians per position
  std::vector<uint8_t> axis_of_pair;
  double amplitude;
  int64_t max_length;  // the longest sequence that the frequencies are valid for; 0 for no limit
};

// `settings` must have passed CheckSettings.
ScaledFrequencies ComputeScaledFrequencies(const simdrope_settings& settings);

}  // namespace simdrope

#endif  // SIMDROPE_PLAN_FREQUENCIES_H_
