#ifndef SIMDROPE_PLAN_PLAN_H_
#define SIMDROPE_PLAN_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "isa/isa.h"
#include "kernels/kernel_table.h"
#include "plan/frequencies.h"
#include "simdrope/simdrope.h"

struct simdrope_plan {
  // `settings` and `scaled` must have been checked. May throw std::bad_alloc.
  simdrope_plan(const simdrope_settings& settings, simdrope::ScaledFrequencies scaled,
                const simdrope::Isa& chosen_isa);
  // Has only kernels, for a call in which nothing rotates. It does not allocate.
  explicit simdrope_plan(const simdrope::Isa& chosen_isa) noexcept
      : kernels(chosen_isa.kernels), isa(chosen_isa.info.name) {}
  simdrope_plan(const simdrope_plan&) = delete;
  simdrope_plan& operator=(const simdrope_plan&) = delete;

  const simdrope::KernelTable* kernels;
  size_t pair_count = 0;
  size_t rotated_pair_count = 0;  // excludes trailing pairs of frequency zero
  simdrope_pairing pairing = SIMDROPE_HALF;
  int axis_count = 1;
  double amplitude = 1;
  int64_t max_length = 0;                        // 0 for none
  int64_t last_position = INT32_MAX;             // the highest position that a call may use
  simdrope::AngleScale angle_scales[2][3] = {};  // indexed [is_shift][direction - SIMDROPE_FORWARD]
  simdrope::PhaseIncrements phase_increments = {};  // points into `phase_storage`
  const char* isa;
  std::vector<double> frequencies;
  std::vector<uint8_t> axis_of_pair;
  std::vector<int32_t> phase_storage;
};

#endif  // SIMDROPE_PLAN_PLAN_H_
