#include "isas/model_shape.h"

#include <fstream>
#include <iostream>
#include <stdexcept>

#include "simdrope/config.hpp"

namespace simdrope::bench {
namespace {

Config ReadConfig(const CommandLine& options) {
  std::ifstream file(options.config, std::ios::binary);
  std::string text(SIMDROPE_MAX_CONFIG_BYTES + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) throw std::runtime_error("cannot read " + options.config);
  text.resize(static_cast<size_t>(file.gcount()));
  RotaryWidth rotary_width = {};
  if (!options.rotary_width.empty())
    rotary_width = options.rotary_width == "config" ? kWidthFromConfig : kWidthFromTransformers;
  return Config(text, options.pairings.empty() ? Pairing{} : ParsePairing(options.pairings.front()),
                rotary_width);
}

void ThrowIfConfigError(const Status& status) {
  if (status.ok()) return;
  const bool has_options = status.code() != SIMDROPE_NO_ROPE;
  throw std::runtime_error(std::string(status.message()) +
                           (has_options ? "\n(set the config reader's arguments with --layer, "
                                          "--layer-type, --length, --pairings or --rotary-width)"
                                        : ""));
}

}  // namespace

void ListLayers(const CommandLine& options) {
  const Config config = ReadConfig(options);
  int64_t layer_count = 0;
  ThrowIfConfigError(config.CountLayers(layer_count));
  for (int64_t index = 0; index < layer_count; ++index) {
    const Layer layer = Layer::At(config, index, options.length);
    ThrowIfConfigError(layer.status());
    std::cout << "layer " << index << ": ";
    if (layer->rotates == 0) {
      std::cout << "no RoPE\n";
    } else if (layer->same_plan_as != index) {
      std::cout << "as layer " << layer->same_plan_as << '\n';
    } else {
      std::cout << GetPairingName(layer->settings.pairing) << ", " << layer->settings.rotary_dim
                << " of " << layer->head_dim << " elements, base " << layer->settings.base
                << (layer->settings.scaling != nullptr ? ", scaled\n" : "\n");
    }
  }
}

Case ReadModelShape(const CommandLine& options) {
  const Config config = ReadConfig(options);
  static const Layer kLayer =
      options.layer ? Layer::At(config, *options.layer, options.length)
                    : Layer(config, options.layer_type ? options.layer_type->c_str() : nullptr,
                            options.length);
  ThrowIfConfigError(Plan(kLayer).status());
  Case shape;
  shape.settings = kLayer->settings;
  shape.q_head_count = kLayer->heads;
  shape.k_head_count =
      kLayer->rotary_offset != 0 ? 1 : kLayer->kv_heads;  // MLA rotates one shared key
  shape.head_dim = kLayer->head_dim;
  shape.rotary_offset = kLayer->rotary_offset;
  return shape;
}

}  // namespace simdrope::bench
