#ifndef SIMDROPE_CONFIG_LAYER_TYPES_H_
#define SIMDROPE_CONFIG_LAYER_TYPES_H_

#include <string>
#include <vector>

#include "config/model.h"

namespace simdrope::config {

// Returns each layer's type, from the file or else from the family's pattern. The names are empty
// if the model has no layer types. Throws if the file does not determine the types.
std::vector<std::string> ReadLayerTypes(const Model& model);

// Returns the per-layer list under `key`, or an absent field. Throws if it has fewer than
// `layer_count` elements.
Field FindPerLayerList(const Model& model, const char* key, size_t layer_count);

// Cohere 2 MoE: the number of leading dense layers, and the period of full attention among them.
int64_t ReadDensePrefixLength(const Model& model);
int64_t ReadDensePrefixPeriod(const Model& model);

bool HasAttention(const std::string& layer_type);

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_LAYER_TYPES_H_
