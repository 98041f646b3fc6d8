// A model's layers, and which of them rotate.
#ifndef SIMDROPE_CONFIG_LAYER_STACK_H_
#define SIMDROPE_CONFIG_LAYER_STACK_H_

#include <optional>
#include <string>
#include <vector>

#include "config/model.h"

namespace simdrope::config {

// A group of layers that have the same settings in the file.
struct LayerKind {
  std::string type;  // empty if the model names none
  bool rotates = true;
  bool is_scaled = true;       // false if rope_scaling_layers excludes these layers
  Json::Value per_layer_keys;  // from per-layer lists and per_layer_config
  int64_t first_layer = -1;    // -1 if no layer is known to be of this kind
};

struct LayerStack {
  explicit LayerStack(const Model& model);

  // Returns the kinds that have attention and the given `type`, or any type if `type` is null.
  std::vector<const LayerKind*> FindAttentionKinds(const char* type) const;

  // The layers' kinds in order of first use, then one kind for each layer type that no layer has.
  std::vector<LayerKind> kinds;
  std::vector<size_t> kind_of_layer;
  std::optional<ConfigError> index_lookup_error;  // set if layers cannot be selected by index
  std::vector<std::string> rotating_types;
  bool requires_known_type;  // if false, an unknown type name means all layers
};

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_LAYER_STACK_H_
