#ifndef SIMDROPE_CONFIG_LAYER_H_
#define SIMDROPE_CONFIG_LAYER_H_

#include <cstdint>
#include <vector>

#include "config/layer_stack.h"
#include "config/model.h"
#include "simdrope/config.h"

namespace simdrope::config {

// A simdrope_layer that owns the data that its pointers refer to.
struct Layer : simdrope_layer {
  Layer(const Model& model, const LayerKind& kind, int64_t length);
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;

  bool HasSamePlan(const Layer& other) const;
  // True if the plans, head counts, head sizes, rotary offsets and attention scales are equal.
  bool Equals(const Layer& other) const;

  simdrope_scaling scaling = {};
  simdrope_axes axes = {};
  std::vector<double> short_factors;
  std::vector<double> long_factors;
  // After the scaling rule, as a plan reports them.
  std::vector<double> frequencies;
  std::vector<uint8_t> axis_of_pair;
  double amplitude = 1;
  int64_t max_length = 0;
};

[[noreturn]] void ThrowLearnedFrequenciesError();

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_LAYER_H_
