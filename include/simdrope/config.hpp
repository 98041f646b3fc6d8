// Ownership over config.h, which holds the contract.
#ifndef SIMDROPE_CONFIG_HPP_
#define SIMDROPE_CONFIG_HPP_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "simdrope/config.h"
#include "simdrope/simdrope.hpp"

namespace simdrope {
inline namespace v0_3 {

using RotaryWidth = simdrope_rotary_width;
inline constexpr RotaryWidth kWidthFromConfig = SIMDROPE_WIDTH_FROM_CONFIG;
inline constexpr RotaryWidth kWidthFromTransformers = SIMDROPE_WIDTH_FROM_TRANSFORMERS;

// If the text is refused, status() says why, and so does each Layer made from it.
class Config : public detail::Owner<simdrope_config, simdrope_config_destroy> {
 public:
  Config() noexcept = default;
  explicit Config(std::string_view text, Pairing pairing = {},
                  RotaryWidth rotary_width = {}) noexcept
      : Owner([&](simdrope_config** config, simdrope_error* error) {
          return simdrope_config_parse_with_width(text.data(), text.size(), pairing, rotary_width,
                                                  config, error);
        }) {}

  Status CountLayers(int64_t& count) const noexcept {
    count = 0;
    if (!status().ok()) return status();
    return Status(
        [&](simdrope_error* error) { return simdrope_config_count_layers(get(), &count, error); });
  }

  std::vector<std::string> LayerTypes() const {
    std::vector<std::string> types;
    while (const char* type = simdrope_config_layer_type(get(), types.size()))
      types.emplace_back(type);
    return types;
  }
};

// If status() is a failure, every field is 0.
class Layer : public detail::Owner<simdrope_layer, simdrope_layer_destroy> {
 public:
  Layer() noexcept = default;
  // What all the layers of a type share, or all that have attention.
  explicit Layer(const Config& config, const char* layer_type = nullptr,
                 int64_t length = 0) noexcept
      : Owner(
            [&](simdrope_layer** layer, simdrope_error* error) {
              return simdrope_layer_create(config.get(), layer_type, length, layer, error);
            },
            &config.status()) {}

  // Not a constructor, as an index of 0 would also pass for a null type.
  static Layer At(const Config& config, int64_t index, int64_t length = 0) noexcept {
    return Layer(
        [&](simdrope_layer** layer, simdrope_error* error) {
          return simdrope_layer_create_at(config.get(), index, length, layer, error);
        },
        config.status());
  }

  const simdrope_layer* operator->() const& noexcept {
    static constexpr simdrope_layer kNone = {};
    return get() != nullptr ? get() : &kNone;
  }
  // The settings point into the layer. For its plan alone, write Plan plan{Layer(config)}.
  const simdrope_layer* operator->() const&& = delete;

 private:
  friend class Plan;

  template <class Call>
  Layer(Call call, const Status& before) noexcept : Owner(call, &before) {}

  Status WhyNoPlan() const noexcept {
    if (!status().ok() || get()->rotates != 0) return status();
    return Status([](simdrope_error* error) {
      *error = {"this layer has no RoPE, and needs no plan"};
      return SIMDROPE_NO_ROPE;
    });
  }
};

inline Plan::Plan(const Layer& layer) noexcept : Plan(layer->settings, layer.WhyNoPlan()) {}

}  // namespace v0_3
}  // namespace simdrope

#endif  // SIMDROPE_CONFIG_HPP_
