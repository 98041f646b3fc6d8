// A layer's head size and rotary width, as the file states them or as transformers reads them.
#ifndef SIMDROPE_CONFIG_ROTARY_WIDTH_H_
#define SIMDROPE_CONFIG_ROTARY_WIDTH_H_

#include <cstdint>
#include <string>

#include "config/layer_view.h"
#include "simdrope/config.h"

namespace simdrope::config {

struct LayerWidth {
  // Less than rotary_dim only under the proportional rule.
  int64_t CountRotatedElements() const;

  int64_t head_dim = 0;
  int64_t rotary_dim = 0;
  double proportion = 1;  // of the pairs, under the proportional rule
  bool is_mla = false;
};

// With a `reading` of 0, throws if the file and transformers give different widths.
LayerWidth ReadRotaryWidth(const LayerView& view, simdrope_rotary_width reading);

// For a layer with attention but without RoPE.
int64_t ReadHeadDim(const LayerView& view, simdrope_rotary_width reading);

// Whether ReadRotaryWidth reads this key: at the top level, in a block and in per_layer_config.
bool IsWidthKey(const std::string& key);

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_ROTARY_WIDTH_H_
