#include "python/from_config.h"

#include <map>
#include <tuple>
#include <utility>

#include "python/call.h"
#include "python/pickling.h"
#include "simdrope/config.hpp"

namespace simdrope::python {
namespace {

RotaryWidth ParseRotaryWidth(const std::string& name) {
  return IndexOfName("rotary_width", name, {"config", "transformers"}) == 0
             ? kWidthFromConfig
             : kWidthFromTransformers;
}

Config ConfigOf(nb::handle source, const Name& pairing, const Name& rotary_width) {
  const auto text =
      nb::cast<nb::bytes>(nb::module_::import_("simdrope._config").attr("config_text")(source));
  return Config(std::string_view(text.c_str(), text.size()),
                pairing ? PairingNamed(*pairing) : Pairing{},
                rotary_width ? ParseRotaryWidth(*rotary_width) : RotaryWidth{});
}

LayerFacts FactsOf(const Layer& layer) {
  const auto count = [](int64_t value) { return value != 0 ? std::optional(value) : std::nullopt; };
  return {count(layer->heads),     count(layer->kv_heads),    layer->softmax_multiplier,
          layer->query_scale_beta, layer->query_scale_period, layer->query_scale_offset};
}

nb::object RopeOf(nb::handle type, const Config& config, const Layer& layer, const Name& isa) {
  Rope rope(layer->settings, isa, layer->head_dim, layer->rotary_offset);
  static_cast<LayerFacts&>(rope) = FactsOf(layer);
  rope.layer_types = config.LayerTypes();
  if (PyObject_IsSubclass(type.ptr(), nb::type<Rope>().ptr()) != 1)
    ThrowTypeError("type is no Rope");
  nb::object made = nb::inst_alloc(type);
  new (nb::inst_ptr<Rope>(made)) Rope(std::move(rope));
  nb::inst_mark_ready(made);
  AttachPlanJson({nb::inst_ptr<Rope>(made), made});
  return made;
}

}  // namespace

nb::object RopeFromConfig(nb::handle type, nb::handle source, const Name& layer_type,
                          std::optional<int64_t> seq_len, std::optional<int64_t> index,
                          const Name& pairing, const Name& rotary_width, const Name& isa) {
  if (index && layer_type) ThrowValueError("give layer or layer_type, not both");
  const Config config = ConfigOf(source, pairing, rotary_width);
  const int64_t length = seq_len.value_or(0);
  const Layer layer = index ? Layer::At(config, *index, length)
                            : Layer(config, layer_type ? layer_type->c_str() : nullptr, length);
  Check(layer.status());
  if (index && layer->rotates == 0)
    throw NoRope("layer " + std::to_string(*index) + " has no RoPE, and needs no plan");
  return RopeOf(type, config, layer, isa);
}

std::vector<ModelLayer> LayersOf(nb::handle type, nb::handle source, std::optional<int64_t> seq_len,
                                 const Name& pairing, const Name& rotary_width, const Name& isa) {
  const Config config = ConfigOf(source, pairing, rotary_width);
  int64_t count = 0;
  Check(config.CountLayers(count));
  std::vector<ModelLayer> layers;
  // A Rope holds sizes as well as a plan, so layers share one only if those agree too.
  std::map<std::tuple<int64_t, int64_t, int64_t, int64_t>, nb::object> ropes;
  for (int64_t index = 0; index < count; ++index) {
    const Layer layer = Layer::At(config, index, seq_len.value_or(0));
    Check(layer.status());
    nb::object& rope = ropes[{layer->same_plan_as, layer->heads, layer->kv_heads, layer->head_dim}];
    if (!rope.is_valid())
      rope = layer->rotates != 0 ? RopeOf(type, config, layer, isa) : nb::none();
    layers.push_back({FactsOf(layer), rope});
  }
  return layers;
}

}  // namespace simdrope::python
