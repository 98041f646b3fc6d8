#include "config/layer_types.h"

#include <algorithm>

#include "config/keys.h"
#include "simdrope/config.h"

namespace simdrope::config {
namespace {

// Some files prefix the key with an underscore, from a private attribute of the config class.
Field FindPublicOrPrivateField(const Model& model, const char* key) {
  if (key == nullptr) return {};
  return Field(model.file, key).OrElse({model.file, std::string("_") + key});
}

size_t CountLayers(const Model& model) {
  const KeyDefault& default_count = model.family.num_hidden_layers;
  const Field stated =
      (default_count.key != nullptr ? Field(model.file, default_count.key) : Field())
          .OrElse(FindFirstField(model.file, kLayerCountKeys));
  auto count = stated ? static_cast<size_t>(stated.AsPositiveInt()) : 0;
  const LayerTypePattern::List& family_list = model.family.pattern.list;
  const char* family_key =
      family_list.element_kind == LayerTypePattern::List::kNumbers ? family_list.key : nullptr;
  for (const char* key : {"layer_types", "no_rope_layers", "layer_rope_theta", family_key}) {
    if (count == 0 && key != nullptr) count = model.file[key].size();
  }
  if (count == 0) count = static_cast<size_t>(default_count.value);
  if (count == 0) stated.ThrowInvalid("");
  if (count > SIMDROPE_MAX_CONFIG_LAYERS) {
    throw ConfigError("the config has " + std::to_string(count) + " layers; the maximum is " +
                      std::to_string(SIMDROPE_MAX_CONFIG_LAYERS));
  }
  return count;
}

void ReadFamilyList(const Model& model, const Field& list, std::vector<std::string>& types) {
  const LayerTypePattern::List& family_list = model.family.pattern.list;
  if (!list.value().isArray()) list.ThrowInvalid("it must be a list");
  if (family_list.element_kind == LayerTypePattern::List::kIndices) {
    const std::vector<double> indices = list.AsNumbers();
    std::fill(types.begin(), types.end(), family_list.unmarked_type);
    for (const double index : indices) {
      if (index >= 0 && index < static_cast<double>(types.size()))
        types[static_cast<size_t>(index)] = family_list.marked_type;
    }
    return;
  }
  if (family_list.element_kind == LayerTypePattern::List::kNumbers)
    FindPerLayerList(model, family_list.key, types.size());
  for (Json::ArrayIndex layer = 0; layer < types.size(); ++layer) {
    const Field value = list.GetElement(layer % list.value().size());
    if (family_list.element_kind == LayerTypePattern::List::kNames) {
      types[layer] = value.AsString();
    } else {
      types[layer] = value.AsNumberOr(0) != 0 ? family_list.marked_type : family_list.unmarked_type;
    }
  }
}

size_t ReadPeriod(const Field& field) {
  if (!field.value().isString()) return static_cast<size_t>(field.AsPositiveInt());
  // EXAONE writes the period as a string such as "LLLG", for local and global layers.
  const std::string letters = field.AsString();
  if (letters.empty() ||
      letters.substr(std::min(letters.find_first_not_of('L'), letters.size())) != "G")
    field.ThrowUnsupported("only a number or a pattern of the form \"LLLG\" is supported");
  return letters.size();
}

// Returns the type at `index` of the repeating `cycle`, after resizing the cycle to `period`.
LayerType GetTypeInCycle(const std::vector<LayerType>& cycle, size_t period, size_t index) {
  if (period == cycle.size()) return cycle[index % period];
  const bool starts_with_distinct_type = std::string_view(cycle[0]) != cycle[1];
  if (starts_with_distinct_type) return index % period == 0 ? cycle.front() : cycle.back();
  return index % period == period - 1 ? cycle.back() : cycle.front();
}

void ApplyPattern(const Model& model, std::vector<std::string>& types) {
  const LayerTypePattern& pattern = model.family.pattern;
  for (const auto& [key, value] : pattern.assumptions) {
    const Field field(model.file, key);
    if (field && (field.value().isBool() ? double(field.AsBool()) : field.AsNumber()) != value)
      field.ThrowUnsupported(
          "its effect on the layers' types is unknown, and the file has no layer_types");
  }
  const Field period = FindPublicOrPrivateField(model, pattern.period_key);
  const size_t length = period ? ReadPeriod(period) : pattern.cycle.size();
  const auto prefix_length = static_cast<size_t>(ReadDensePrefixLength(model));
  for (size_t layer = 0; layer < types.size(); ++layer) {
    if (layer < pattern.first_types.size()) {
      types[layer] = pattern.first_types[layer];
    } else if (layer < prefix_length) {
      types[layer] =
          GetTypeInCycle(pattern.cycle, static_cast<size_t>(ReadDensePrefixPeriod(model)), layer);
    } else {
      types[layer] =
          GetTypeInCycle(pattern.cycle, length,
                         pattern.from_end ? types.size() - 1 - layer : layer - prefix_length);
    }
  }
  if (pattern.last_type != nullptr) types.back() = pattern.last_type;
  if (pattern.last_has_attention && std::none_of(types.begin(), types.end(), HasAttention))
    types.back() = kFullAttention;
}

}  // namespace

std::vector<std::string> ReadLayerTypes(const Model& model) {
  const LayerTypePattern& pattern = model.family.pattern;
  std::vector<std::string> types(CountLayers(model));
  const Field list_field = FindPublicOrPrivateField(model, pattern.list.key);
  const bool is_index_list =
      list_field.value().isArray() && pattern.list.element_kind == LayerTypePattern::List::kIndices;
  if (const Field type_list = FindPerLayerList(model, "layer_types", types.size()); type_list) {
    for (Json::ArrayIndex layer = 0; layer < types.size(); ++layer) {
      types[layer] = type_list.GetElement(layer).AsString();
      if (model.family.has_custom_type_names)
        types[layer] = types[layer] == kSlidingAttention ? pattern.list.unmarked_type
                                                         : pattern.list.marked_type;
    }
    return types;
  }
  if (!list_field.value().empty() || is_index_list) {
    ReadFamilyList(model, list_field, types);
  } else if (!pattern.cycle.empty()) {
    ApplyPattern(model, types);
  }
  if (IsNull(model.file, "attention_chunk_size"))
    std::replace(types.begin(), types.end(), std::string(kChunkedAttention),
                 std::string(kFullAttention));
  return types;
}

Field FindPerLayerList(const Model& model, const char* key, size_t layer_count) {
  Field list(model.file, key);
  if (list.value().empty()) return {};
  if (!list.value().isArray()) list.ThrowInvalid("it must be a list");
  // A longer list is fine: its extra entries are for multi-token prediction layers.
  if (list.value().size() >= layer_count) return list;
  list.ThrowInvalid("it has " + std::to_string(list.value().size()) + " values for " +
                    std::to_string(layer_count) + " layers");
}

int64_t ReadDensePrefixLength(const Model& model) {
  const Field dense(model.file, "first_k_dense_replace");
  return model.family.has_dense_prefix && dense.AsNumberOr(0) != 0 ? dense.AsPositiveInt() : 0;
}

int64_t ReadDensePrefixPeriod(const Model& model) {
  const Field period(model.file, "prefix_dense_sliding_window_pattern");
  return period ? period.AsPositiveInt() : 1;
}

bool HasAttention(const std::string& layer_type) {
  constexpr std::string_view kNonAttentionTypes[] = {"conv", "linear_attention", "mamba", "mlp",
                                                     "moe",  "recurrent"};
  return std::find(std::begin(kNonAttentionTypes), std::end(kNonAttentionTypes), layer_type) ==
         std::end(kNonAttentionTypes);
}

}  // namespace simdrope::config
