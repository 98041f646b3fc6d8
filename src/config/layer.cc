#include "config/layer.h"

#include <algorithm>
#include <new>
#include <tuple>

#include "config/layer_types.h"
#include "config/layer_view.h"
#include "config/repeated_keys.h"
#include "config/rotary_width.h"
#include "config/rules.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::config {
namespace {

int64_t KvHeadsOf(const LayerView& view, int64_t heads) {
  // Falcon's first models.
  const Field multi_query = view.InFile("multi_query");
  if ((multi_query || view.family().multi_query) &&
      !view.InFile("new_decoder_architecture").FlagOr(false))
    return multi_query.FlagOr(true) ? 1 : heads;
  const Field kv_heads = view.Get(kKvHeads);
  if (!kv_heads) return heads;
  // A count that is stated for this type of layer alone needs no factor.
  const bool own = view.defaults().num_key_value_heads.key != nullptr &&
                   kv_heads.key() == view.defaults().num_key_value_heads.key;
  const int64_t count = kv_heads.Count() * (own ? 1 : view.defaults().kv_multiple);
  // A default that is meant for a larger model does not apply.
  return view.Stated(kKvHeads) ? count : std::min(count, heads);
}

// For an unknown model type: other code's names for the sizes must not say otherwise.
void CheckOtherSizes(const LayerView& view, const Layer& layer) {
  const auto require = [&](int64_t size, std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (const Field field = view.InFile(key);
          field && field.Number() != static_cast<double>(size))
        field.Decline("the file's other keys make it " + std::to_string(size));
    }
  };
  require(layer.head_dim,
          {"kv_channels", "attention_head_dim", "head_size", "global_head_dim", "swa_head_dim"});
  require(layer.heads, {"swa_num_attention_heads"});
  require(layer.kv_heads, {"multi_query_group_num", "num_query_groups", "num_attention_groups",
                           "swa_num_key_value_heads"});
}

// Empty if the block has none.
std::vector<int> SectionsOf(const Field& listed) {
  const std::vector<double> numbers = listed ? listed.Numbers() : std::vector<double>();
  if (listed && (numbers.empty() || numbers.size() > SIMDROPE_MAX_AXES))
    listed.Refuse("a plan has from 1 to 4 axes");
  std::vector<int> sections(numbers.size());
  for (Json::ArrayIndex axis = 0; axis < sections.size(); ++axis)
    sections[axis] = static_cast<int>(numbers[axis] == 0 ? 0 : listed.At(axis).Count());
  return sections;
}

void ReadAxes(const LayerView& view, Layer& layer) {
  const LayerDefaults& defaults = view.defaults();
  const Field listed = view.InBlock("mrope_section");
  const Field in_turn = view.InBlock("mrope_interleaved").Or(view.InBlock("interleaved"));
  const std::vector<int> usual(
      defaults.mrope_section.begin(),
      std::find(defaults.mrope_section.begin(), defaults.mrope_section.end(), 0));
  const std::vector<int> sections = listed ? SectionsOf(listed) : usual;
  if (defaults.axes == SIMDROPE_PER_PAIR) {
    const std::string_view digits = defaults.axis_of_pair;
    if (sections != usual || static_cast<int64_t>(2 * digits.size()) != layer.settings.rotary_dim) {
      throw Refusal(
          std::string(
              "this model type's axes are known only at its usual width and mrope_section. ") +
              kByHand,
          SIMDROPE_UNSUPPORTED);
    }
    for (const char digit : digits) layer.axis_of_pair.push_back(static_cast<uint8_t>(digit - '0'));
    layer.axes =
        PerPairAxes(layer.axis_of_pair.data(),
                    1 + *std::max_element(layer.axis_of_pair.begin(), layer.axis_of_pair.end()));
  } else if (!sections.empty()) {
    if (defaults.axes == 0 && !in_turn)
      listed.Decline("this model type's layout of axes is unknown");
    layer.axes = in_turn.FlagOr(defaults.axes == SIMDROPE_ROUND_ROBIN) ? RoundRobinAxes(0, 0)
                                                                       : BlockAxes(0, 0);
    layer.axes.count = static_cast<int>(sections.size());
    std::copy(sections.begin(), sections.end(), layer.axes.sections);
  } else {
    return;
  }
  layer.settings.axes = &layer.axes;
}

// Makes the plan once, so that settings which leave here are sure to make one.
void TryPlan(const Family& family, Layer& layer) {
  Settings trial = layer.settings;
  trial.isa = "scalar";
  const Plan plan(trial);
  if (plan.status().code() == SIMDROPE_OUT_OF_MEMORY) throw std::bad_alloc();
  if (!plan.status().ok())
    throw Refusal(std::string("the config's values make no plan: ") + plan.status().message(),
                  plan.status().code());
  const auto pairs = static_cast<size_t>(trial.rotary_dim / 2);
  layer.frequencies.assign(plan.frequencies(), plan.frequencies() + pairs);
  layer.axis_of_pair.assign(plan.axis_of_pair(), plan.axis_of_pair() + pairs);
  layer.axes.axis_of_pair = layer.axis_of_pair.data();
  layer.amplitude = plan.amplitude();
  layer.max_length = plan.max_length();
  if (!family.turns_backwards) return;
  for (double& frequency : layer.frequencies) frequency = -frequency;
  layer.settings.frequencies = layer.frequencies.data();
  layer.settings.amplitude = layer.amplitude;
  layer.settings.max_length = layer.max_length;
  layer.settings.scaling = nullptr;
}

}  // namespace

void RefuseLearnedFrequencies() {
  throw Refusal(
      "this model's frequencies are learned, and the config does not hold them. Pass them as a "
      "plan's "
      "frequencies: each of the scaling rule's, times exp(alpha) from the checkpoint's "
      "rotary_emb.alpha. "
      "Its scale on the queries is learned too",
      SIMDROPE_UNSUPPORTED);
}

Layer::Layer(const Model& model, const LayerKind& kind, int64_t length) : simdrope_layer{} {
  rotates = kind.rotates ? 1 : 0;
  same_plan_as = -1;
  softmax_multiplier = 1;
  query_scale_period = 1;
  if (!HasAttention(kind.type)) return;
  const LayerView view(model, kind);
  heads = view.Get(kHeads).Count();
  kv_heads = KvHeadsOf(view, heads);
  const LayerWidth width = kind.rotates ? ReadRotaryWidth(view, model.width_reading)
                                        : LayerWidth{ReadHeadDim(view, model.width_reading)};
  head_dim = width.head_dim;
  if (!model.IsKnown()) CheckOtherSizes(view, *this);
  ReadAttentionScales(view, *this);
  if (!kind.rotates) return;
  if (model.family.learns_frequencies) {
    RefuseLearnedFrequencies();
  }
  settings = SettingsOf(width.rotary_dim, model.pairing, view.ReadBase());
  CheckLayerKeys(model, view);
  const bool last = model.IsKnown() ? model.family.slice_ends_head : width.is_mla;
  rotary_offset = last ? head_dim - settings.rotary_dim : 0;
  ReadScaling(view, length, width.proportion, *this);
  ReadAxes(view, *this);
  TryPlan(model.family, *this);
}

bool Layer::HasPlanOf(const Layer& other) const {
  const auto values = [](const Layer& layer) {
    return std::tie(layer.frequencies, layer.axis_of_pair, layer.axes.count, layer.amplitude,
                    layer.max_length);
  };
  return values(*this) == values(other);
}

bool Layer::SameAs(const Layer& other) const {
  const auto values = [](const Layer& layer) {
    return std::tie(layer.heads, layer.kv_heads, layer.head_dim, layer.rotary_offset,
                    layer.softmax_multiplier, layer.query_scale_beta, layer.query_scale_period,
                    layer.query_scale_offset);
  };
  return HasPlanOf(other) && values(*this) == values(other);
}

}  // namespace simdrope::config
