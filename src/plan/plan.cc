#include "plan/plan.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "plan/phase_increments.h"

static_assert(simdrope::kMaxAxes == SIMDROPE_MAX_AXES);

simdrope_plan::simdrope_plan(const simdrope_settings& settings, simdrope::ScaledFrequencies scaled,
                             const simdrope::Isa& chosen_isa)
    : kernels(chosen_isa.kernels),
      pair_count(scaled.frequencies.size()),
      rotated_pair_count(pair_count),
      pairing(settings.pairing),
      axis_count(settings.axes != nullptr ? settings.axes->count : 1),
      amplitude(scaled.amplitude),
      max_length(scaled.max_length),
      last_position(max_length != 0 ? std::min<int64_t>(max_length - 1, INT32_MAX) : INT32_MAX),
      isa(chosen_isa.info.name),
      frequencies(std::move(scaled.frequencies)),
      axis_of_pair(std::move(scaled.axis_of_pair)) {
  while (rotated_pair_count != 0 && frequencies[rotated_pair_count - 1] == 0) --rotated_pair_count;
  for (const bool is_shift : {false, true}) {
    const double factor = is_shift ? 1 : amplitude;
    simdrope::AngleScale* by_direction = angle_scales[is_shift ? 1 : 0];
    by_direction[0] = {static_cast<float>(factor), false};
    by_direction[SIMDROPE_INVERSE - SIMDROPE_FORWARD] = {static_cast<float>(1 / factor), true};
    by_direction[SIMDROPE_TRANSPOSE - SIMDROPE_FORWARD] = {static_cast<float>(factor), true};
  }

  // Four padded arrays, each starting on a cache line.
  const size_t stride = (pair_count / simdrope::kMaxLanes + 2) * simdrope::kMaxLanes;
  phase_storage.resize(4 * stride + simdrope::kCacheLineBytes);
  void* start = phase_storage.data();
  size_t capacity = phase_storage.size() * sizeof(int32_t);
  auto* integer = static_cast<int32_t*>(std::align(simdrope::kCacheLineBytes, 1, start, capacity));
  int32_t* high = integer + stride;
  int32_t* low = high + stride;
  int32_t* selectors = low + stride;
  phase_increments = {integer, high, low, selectors};
  for (size_t pair = 0; pair < pair_count; ++pair) {
    const simdrope::PhaseIncrement fixed = simdrope::ComputePhaseIncrement(frequencies[pair]);
    integer[pair] = fixed.integer;
    high[pair] = fixed.high;
    low[pair] = fixed.low;
    selectors[pair] = simdrope::MakeAxisSelector(axis_of_pair[pair]);
  }
}
