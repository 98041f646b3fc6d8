#ifndef SIMDROPE_CONFIG_RULES_H_
#define SIMDROPE_CONFIG_RULES_H_

#include <cstdint>

#include "config/layer.h"
#include "config/layer_view.h"

namespace simdrope::config {

// If so, partial_rotary_factor counts the pairs that turn, and leaves the width alone.
bool IsProportional(const LayerView& view);

bool HasScalingRule(const LayerView& view);

// Sets the layer's scaling, its amplitude and its softmax multiplier. It has its width already.
// `proportion` is for the proportional rule.
void ReadScaling(const LayerView& view, int64_t length, double proportion, Layer& layer);

// What the runtime applies outside the rotation: the softmax multiplier and the query scale.
void ReadAttentionScales(const LayerView& view, Layer& layer);

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_RULES_H_
