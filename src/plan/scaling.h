// The scaling rules: the fields that each requires, and its effect on frequencies and the
// amplitude.
#ifndef SIMDROPE_PLAN_SCALING_H_
#define SIMDROPE_PLAN_SCALING_H_

#include <cstddef>
#include <cstdint>

#include "simdrope/simdrope.h"

namespace simdrope {

// A pair's unscaled frequency is base^(-index / count). In an axial layout, index and count start
// again for each axis.
struct FrequencyIndex {
  size_t pair;
  double index;
  double count;
  double base;
};

// A field whose value is invalid for the scaling rule. `name` is null if all fields are valid.
struct InvalidField {
  const char* name;
  double value;
  const char* requirement;
};

InvalidField FindInvalidField(const simdrope_scaling& scaling, double base, size_t pair_count);

double ScaleFrequency(const simdrope_scaling& scaling, const FrequencyIndex& frequency_index,
                      double frequency);

double ComputeAmplitude(const simdrope_scaling& scaling);

// The longest sequence that the frequencies are valid for; 0 if there is no limit.
int64_t ComputeMaxLength(const simdrope_scaling& scaling);

}  // namespace simdrope

#endif  // SIMDROPE_PLAN_SCALING_H_
