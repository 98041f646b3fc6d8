#include "config/layer_stack.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "config/keys.h"
#include "config/layer_types.h"

namespace simdrope::config {
namespace {

// Bounds the time of a request, which may read every layer kind in full.
constexpr size_t kMaxKindCount = 64;

bool IsRotatingType(const Model& model, const std::string& type) {
  // With a temporary Field, GCC 13 and 14 warn of a dangling reference.
  const Field field = FindFirstField(model.file, kBlockKeys);
  const Json::Value& block = field.value();
  if (!HasAttention(type) || type == kCrossAttention || (IsNested(block) && IsNull(block, type)))
    return false;
  return model.family.GetDefaults(type).rotates ||
         (model.family.rotates_without_window && IsNull(model.file, "sliding_window"));
}

// A 0 in no_rope_layers or layer_rope_theta marks a layer without RoPE.
bool IsNoRopeLayer(const Model& model, Json::ArrayIndex layer, size_t layer_count) {
  const Field flags = FindPerLayerList(model, "no_rope_layers", layer_count);
  const Field bases = FindPerLayerList(model, "layer_rope_theta", layer_count);
  const auto is_zero = [&](const Field& list) {
    return list &&
           (list.GetElement(layer).value().isBool() ? !list.GetElement(layer).AsBool()
                                                    : list.GetElement(layer).AsNumberOr(0) == 0);
  };
  const NoRopePattern& no_rope_pattern = model.family.no_rope_pattern;
  if (flags || bases || no_rope_pattern.period == 0) return is_zero(flags) || is_zero(bases);
  const Field stated =
      FindFirstField(model.file, {"no_rope_layer_interval", "nope_layer_interval"});
  const auto period = static_cast<size_t>(stated ? stated.AsPositiveInt() : no_rope_pattern.period);
  return (no_rope_pattern.from_end ? layer_count - 1 - layer : layer + 1) % period == 0;
}

bool IsDenseAndRotates(const Model& model, Json::ArrayIndex layer, size_t layer_count) {
  if (!model.family.has_dense_prefix || ReadDensePrefixPeriod(model) != 1) return false;
  const Field listed = FindPerLayerList(model, "mlp_layer_types", layer_count);
  return listed ? listed.GetElement(layer).AsString() == "dense"
                : layer < ReadDensePrefixLength(model);
}

// Copies the keys that the reader uses from one layer's object in per_layer_config.
void AddLayerOverrides(const Json::Value& keys, Json::Value& layer_keys) {
  for (const Key* key : kKeys) {
    // The next loop copies nonstandard spellings of RoPE keys under their original names.
    const Field field =
        IsAboutRope(key->name()) ? Field(keys, key->name()) : FindFirstField(keys, key->spellings);
    if (field) layer_keys[key->name()] = field.AsNumber();
  }
  for (const std::string& key : keys.getMemberNames()) {
    const Field field(keys, key);
    if (!IsAboutRope(key) || !field || layer_keys.isMember(key)) continue;
    if (InferKeyMeaning(key).key == nullptr)
      field.ThrowUnsupported("this key is not supported in per_layer_config");
    layer_keys[key] = field.AsNumber();
  }
}

// Returns each layer's overrides, from per-layer lists and per_layer_config.
std::vector<Json::Value> ReadPerLayerKeys(const Model& model, size_t layer_count) {
  std::vector<Json::Value> layer_keys(layer_count);
  for (const auto& [list_key, key] :
       {std::pair{"num_attention_heads_per_layer", &kHeadCount}, {"layer_rope_theta", &kBase}}) {
    const Field list = FindPerLayerList(model, list_key, layer_count);
    for (Json::ArrayIndex layer = 0; list && layer < layer_count; ++layer) {
      if (const double value = list.GetElement(layer).AsNumberOr(0); value != 0)
        layer_keys[layer][key->name()] = value;
    }
  }
  const Field overrides(model.file, "per_layer_config");
  if (overrides && !overrides.value().isObject())
    overrides.ThrowInvalid("it must be an object or null");
  for (const std::string& name : overrides.value().getMemberNames()) {
    size_t layer = 0;
    const Json::Value& keys = overrides.value()[name];
    if (std::from_chars(name.data(), name.data() + name.size(), layer).ec != std::errc() ||
        !keys.isObject())
      overrides.ThrowInvalid("it must map layer indices to objects");
    if (layer >= layer_count) continue;
    AddLayerOverrides(keys, layer_keys[layer]);
  }
  return layer_keys;
}

size_t AddKind(std::vector<LayerKind>& kinds, const LayerKind& kind) {
  for (size_t i = 0; i < kinds.size(); ++i) {
    const LayerKind& existing_kind = kinds[i];
    if (existing_kind.type == kind.type && existing_kind.rotates == kind.rotates &&
        existing_kind.is_scaled == kind.is_scaled &&
        existing_kind.per_layer_keys == kind.per_layer_keys)
      return i;
  }
  if (kinds.size() == kMaxKindCount)
    throw ConfigError("the config has more than 64 distinct layer configurations");
  kinds.push_back(kind);
  return kinds.size() - 1;
}

void AddLayers(const Model& model, LayerStack& stack) {
  const std::vector<std::string> types = ReadLayerTypes(model);
  const std::vector<Json::Value> per_layer_keys = ReadPerLayerKeys(model, types.size());
  const Field scaled_list(model.file, "rope_scaling_layers");
  const std::vector<double> listed = scaled_list ? scaled_list.AsNumbers() : std::vector<double>();
  const std::set<double> scaled_layers(listed.begin(), listed.end());
  for (Json::ArrayIndex layer = 0; layer < types.size(); ++layer) {
    const bool is_scaled = !scaled_list || scaled_layers.count(layer) != 0;
    const bool rotates =
        IsDenseAndRotates(model, layer, types.size()) ||
        (IsRotatingType(model, types[layer]) && !IsNoRopeLayer(model, layer, types.size()));
    stack.kind_of_layer.push_back(
        AddKind(stack.kinds, {types[layer], rotates, is_scaled, per_layer_keys[layer], layer}));
  }
}

// Whether two layers of one type may differ.
bool DiffersWithinTypes(const Model& model) {
  const auto lists = {"no_rope_layers", "layer_rope_theta", "num_attention_heads_per_layer",
                      "per_layer_config", "rope_scaling_layers"};
  return model.family.no_rope_pattern.period != 0 || model.family.has_dense_prefix ||
         std::any_of(lists.begin(), lists.end(),
                     [&](const char* key) { return !model.file[key].empty(); });
}

// Returns the layer types that a caller may request, including those that no layer has.
std::vector<std::string> ListLayerTypeNames(const Model& model) {
  std::vector<std::string> names;
  const Field listed(model.file, "layer_types");
  if (listed && !listed.value().isArray()) listed.ThrowInvalid("it must be a list of strings");
  for (Json::ArrayIndex i = 0; i < listed.value().size() && !model.family.has_custom_type_names;
       ++i)
    names.push_back(listed.GetElement(i).AsString());
  if (!names.empty()) return names;
  const Field field = FindFirstField(model.file, kBlockKeys);
  const Json::Value& block = field.value();
  if (IsNested(block)) {
    for (const std::string& name : block.getMemberNames()) {
      if (block[name].isObject() || block[name].isNull()) names.push_back(name);
    }
    return names;
  }
  for (const TypeDefaults& type : model.family.types) names.emplace_back(type.name);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace

LayerStack::LayerStack(const Model& model) {
  std::vector<std::string> names = ListLayerTypeNames(model);
  requires_known_type = !names.empty();
  try {
    AddLayers(model, *this);
    if (!names.empty() && kinds.front().type.empty())
      throw ConfigError("the config has a RoPE block for each layer type, but no \"layer_types\"");
  } catch (const ConfigError& error) {
    if (DiffersWithinTypes(model)) throw;
    index_lookup_error = error;
    kinds.clear();
    kind_of_layer.clear();
    if (names.empty())
      names.assign(model.family.pattern.cycle.begin(), model.family.pattern.cycle.end());
    if (names.empty()) names.emplace_back();
  }
  for (const LayerKind& kind : kinds) names.push_back(kind.type);
  for (const std::string& name : names) {
    const auto is_named = [&](const LayerKind& kind) { return kind.type == name; };
    if (std::none_of(kinds.begin(), kinds.end(), is_named))
      AddKind(kinds, {name, IsRotatingType(model, name), true, {}});
    const auto rotates = [&](const LayerKind& kind) { return is_named(kind) && kind.rotates; };
    if (!name.empty() && std::any_of(kinds.begin(), kinds.end(), rotates) &&
        std::count(rotating_types.begin(), rotating_types.end(), name) == 0) {
      rotating_types.push_back(name);
    }
  }
  if (!model.family.has_known_layers) {
    index_lookup_error =
        ConfigError("it is not known which layers of the model type " + FormatValue(model.type) +
                        " rotate: see the model's source code",
                    SIMDROPE_UNSUPPORTED);
  }
}

std::vector<const LayerKind*> LayerStack::FindAttentionKinds(const char* type) const {
  std::vector<const LayerKind*> matching_kinds;
  for (const LayerKind& kind : kinds) {
    const bool exists = kind.first_layer >= 0 || kind_of_layer.empty();
    const bool is_selected = type == nullptr ? exists : kind.type == type;
    if (is_selected && HasAttention(kind.type)) matching_kinds.push_back(&kind);
  }
  const bool is_type_missing = matching_kinds.empty() && type != nullptr && HasAttention(type);
  return is_type_missing && !requires_known_type ? FindAttentionKinds(nullptr) : matching_kinds;
}

}  // namespace simdrope::config
