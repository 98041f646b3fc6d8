#include "config/repeated_keys.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "config/rotary_width.h"
#include "config/stack.h"

namespace simdrope::config {
namespace {

// The values in effect for one kind of layer.
class LayerValues {
 public:
  LayerValues(const Model& model, const LayerView& view) : base_(view.ReadBase()) {
    const bool follows_transformers = model.width_reading == SIMDROPE_WIDTH_FROM_TRANSFORMERS;
    if (follows_transformers) widths_.push_back(ReadRotaryWidth(view, model.width_reading));
    try {
      widths_.push_back(ReadRotaryWidth(view, SIMDROPE_WIDTH_FROM_CONFIG));
    } catch (const Refusal&) {
      if (!follows_transformers) throw;
    }
  }

  // `value` is a number, or a list with a number for each layer.
  bool IsRepeatedBy(const Key& key, const Json::Value& value) const {
    const auto matches = [&](const Json::Value& number) {
      return number.isDouble() && MatchesNumber(key, number.asDouble());
    };
    return value.isArray() ? std::all_of(value.begin(), value.end(), matches) : matches(value);
  }

  std::string DescribeValue(const Key& key) const {
    if (&key == &kBase) return "the base in effect, " + Show(base_);
    return "the rotary width in effect, " + std::to_string(widths_.front().CountRotatedElements()) +
           " of " + std::to_string(widths_.front().head_dim);
  }

 private:
  bool MatchesNumber(const Key& key, double number) const {
    if (&key == &kBase) return number == base_;
    return std::any_of(widths_.begin(), widths_.end(), [&](const LayerWidth& width) {
      const auto element_count = static_cast<double>(width.CountRotatedElements());
      if (&key == &kRotaryDim) return number == element_count;
      // MLA's files also state the fraction of qk_rope_head_dim, which is 1.
      return (width.is_mla && number == 1) ||
             std::floor(number * static_cast<double>(width.head_dim)) == element_count;
    });
  }

  double base_;
  std::vector<LayerWidth> widths_;  // the one in effect first
};

// For each kind of layer that rotates. Empty if the file does not determine them.
std::vector<LayerValues> ReadLayerValues(const Model& model) {
  std::vector<LayerValues> values;
  try {
    const Stack stack(model);
    for (const LayerKind* kind : stack.KindsOf(nullptr)) {
      if (kind->rotates) values.emplace_back(model, LayerView(model, *kind));
    }
  } catch (const Refusal&) {
    return {};
  }
  return values;
}

constexpr const char* kUnknownKey = "this key is unknown for this model type, and ";

[[noreturn]] void RejectDifferentValue(const Field& field, const Key& key,
                                       const LayerValues& values) {
  field.Decline(kUnknownKey + ("differs from " + values.DescribeValue(key)));
}

}  // namespace

void CheckTopLevelKeys(const Model& model) {
  std::optional<std::vector<LayerValues>> layers;
  for (const Field& field : FindUnknownKeys(model.file, model.family)) {
    const KeyMeaning meaning = InferKeyMeaning(field.key());
    if (meaning.key != nullptr && !layers) layers = ReadLayerValues(model);
    if (meaning.key == nullptr || !layers || layers->empty())
      field.Decline(kUnknownKey + std::string("may change the rotation"));
    const auto is_repeated = [&](const LayerValues& values) {
      return values.IsRepeatedBy(*meaning.key, field.value());
    };
    const auto mismatch = std::find_if_not(layers->begin(), layers->end(), is_repeated);
    if (mismatch == layers->end()) continue;
    // The standard key may apply to only some layers, as Gemma 3's rope_theta does.
    const bool repeats_standard_key = !meaning.names_layer_type &&
                                      AreEqual(field.value(), model.file[meaning.key->name()]) &&
                                      std::any_of(layers->begin(), layers->end(), is_repeated);
    if (!repeats_standard_key) RejectDifferentValue(field, *meaning.key, *mismatch);
  }
  for (const char* key : kBlockKeys) {
    if (const Field block(model.file, key); block && !block.value().isObject())
      block.Refuse("it must be an object or null");
  }
}

void CheckLayerKeys(const Model& model, const LayerView& view) {
  const LayerValues values(model, view);
  for (const Json::Value* object : {&view.stated_block(), &view.own_keys()}) {
    for (const std::string& name : object->getMemberNames()) {
      if (name == kBase.name() || (object == &view.own_keys() && !IsAboutRope(name)) ||
          IsWidthKey(name))
        continue;
      const Field field(*object, name);
      const Key* key = InferKeyMeaning(name).key;
      if (key != nullptr && !values.IsRepeatedBy(*key, field.value()))
        RejectDifferentValue(field, *key, values);
    }
  }
}

}  // namespace simdrope::config
