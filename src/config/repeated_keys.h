// Keys that the reader does not read, and accepts only if they repeat a layer's base or width.
#ifndef SIMDROPE_CONFIG_REPEATED_KEYS_H_
#define SIMDROPE_CONFIG_REPEATED_KEYS_H_

#include "config/layer_view.h"
#include "config/model.h"

namespace simdrope::config {

// Throws for a top-level key about RoPE that the reader does not read, unless it has no effect.
void CheckTopLevelKeys(const Model& model);

// Throws for an unknown spelling of the base or the width, in the layer's block or in its
// per_layer_config, whose value is not the one in effect.
void CheckLayerKeys(const Model& model, const LayerView& view);

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_REPEATED_KEYS_H_
