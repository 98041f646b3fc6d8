#include "config/reader.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "config/keys.h"
#include "config/layer_types.h"
#include "config/parse.h"
#include "config/repeated_keys.h"

namespace simdrope::config {
namespace {

// One short length, and one past any that a model was trained on.
constexpr int64_t kTrialLengths[] = {1, int64_t{1} << 30};

// Refuses a model of an unknown type. Giving the pairing is advised only where that would lead to a
// plan which no other key of the file could change.
[[noreturn]] void RefuseUnknownType(Model model) {
  std::string unknown = model.type.empty() ? "the config has no model_type"
                                           : "the model_type " + Show(model.type) + " is unknown";
  if (const Field evidence = FindRopeEvidence(model); evidence && IsKnownToLackRope(model.type)) {
    unknown = Show(evidence.key()) + " is " + Show(evidence.value()) + ", but transformers' " +
              Show(model.type) + " does not rotate, so this model's code is unknown";
  }
  try {
    model.pairing = SIMDROPE_HALF;
    CheckTopLevelKeys(model);
    if (const Field doubtful = FindDoubtfulKey(model.file); doubtful)
      doubtful.Decline("it may change the rotation");
    for (const LayerKind& kind : Stack(model).kinds) Layer(model, kind, 1);
  } catch (const Refusal& refusal) {
    throw Refusal(unknown + ", and " + refusal.what(), SIMDROPE_UNSUPPORTED);
  }
  throw Refusal(unknown + ". Give the pairing, half or interleaved, as the model's own code has it",
                SIMDROPE_UNSUPPORTED);
}

// Nothing if the layer is refused.
std::unique_ptr<Layer> TryLayer(const Model& model, const LayerKind& kind, int64_t length) {
  try {
    return std::make_unique<Layer>(model, kind, length);
  } catch (const Refusal&) {
    return nullptr;
  }
}

// Whether every layer that `model` can answer for is the same in `other`.
bool GivesTheSameLayers(const Model& model, const Model& other) {
  const Stack stack(model);
  try {
    CheckRopeIsOn(other.file, other.family);
    CheckTopLevelKeys(other);
    if (Stack(other).kind_of_layer != stack.kind_of_layer) return false;
  } catch (const Refusal&) {
    return false;
  }
  for (const LayerKind& kind : stack.kinds) {
    for (const int64_t length : kTrialLengths) {
      const std::unique_ptr<Layer> before = TryLayer(model, kind, length);
      const std::unique_ptr<Layer> after = TryLayer(other, kind, length);
      if (before && !(after && before->SameAs(*after))) return false;
    }
  }
  return true;
}

// People add keys above text_config, where transformers does not look. Many files only repeat them
// there, so the test is whether moving them down would change a layer.
void CheckOuterKeys(const Model& model) {
  std::optional<Model> moved;
  std::vector<std::string> names;
  for (const std::string& key : model.outer_keys.getMemberNames()) {
    const Json::Value& outer = model.outer_keys[key];
    if (AreEqual(outer, model.file[key])) continue;
    if (!moved) moved = model;
    names.push_back(key);
    moved->file[key] = outer;
    for (const char* block : kBlockKeys) {
      if (Field(model.file[block], key) && moved->file[block].isObject())
        moved->file[block][key] = outer;
    }
  }
  if (!moved || GivesTheSameLayers(model, *moved)) return;
  throw Refusal("the config has " + Join(names) +
                " above the language model's own part, which says otherwise. The file does not say "
                "which of the two is meant");
}

Model ReadModel(std::string_view text, simdrope_pairing pairing,
                simdrope_rotary_width rotary_width) {
  Model model(ParseObject(text));
  const bool is_in_transformers = model.IsKnown() && !model.family.has_own_code;
  model.width_reading = is_in_transformers ? rotary_width : SIMDROPE_WIDTH_FROM_CONFIG;
  if (pairing == simdrope_pairing{} && !model.IsKnown()) RefuseUnknownType(std::move(model));
  CheckTopLevelKeys(model);
  model.pairing = pairing != simdrope_pairing{} ? pairing : PairingOf(model.file, model.family);
  CheckOuterKeys(model);
  return model;
}

}  // namespace

Reader::Reader(std::string_view text, simdrope_pairing pairing, simdrope_rotary_width rotary_width)
    : model_(ReadModel(text, pairing, rotary_width)), stack_(model_) {}

int64_t Reader::CountLayers() const {
  if (stack_.why_not_by_index) throw Refusal(*stack_.why_not_by_index);
  return static_cast<int64_t>(stack_.kind_of_layer.size());
}

std::unique_ptr<Layer> Reader::LayerAt(int64_t index, int64_t length) const {
  if (const int64_t count = CountLayers(); index < 0 || index >= count) {
    throw Refusal("the layer is " + std::to_string(index) + ", but this model's layers are 0 to " +
                  std::to_string(count - 1));
  }
  const LayerKind& kind = stack_.kinds[stack_.kind_of_layer[static_cast<size_t>(index)]];
  auto layer = std::make_unique<Layer>(model_, kind, length);
  const auto alike = [&](const LayerKind& earlier) {
    if (earlier.rotates != kind.rotates) return false;
    const std::unique_ptr<Layer> other = TryLayer(model_, earlier, length);
    return other && other->HasPlanOf(*layer);
  };
  layer->same_plan_as = std::find_if(stack_.kinds.data(), &kind, alike)->first_layer;
  return layer;
}

std::unique_ptr<Layer> Reader::CommonLayer(const char* type, int64_t length) const {
  const std::vector<const LayerKind*> kinds = stack_.KindsOf(type);
  const std::string layers =
      type != nullptr ? "the layers of the type " + Show(type) : "this model's layers";
  if (kinds.empty() && type != nullptr && HasAttention(type)) {
    throw Refusal("this model has no layer type " + Show(type) + "; those with RoPE are " +
                  Join(rotating_types()));
  }
  const auto rotates = [](const LayerKind* kind) { return kind->rotates; };
  if (std::none_of(kinds.begin(), kinds.end(), rotates))
    throw Refusal(layers + " have no RoPE, and need no plan", SIMDROPE_NO_ROPE);

  const auto refuse = [&](const std::string& why) {
    // Advise asking by type only if no two kinds of layer share a type.
    const auto shares_type = [&](const LayerKind* kind) {
      return stack_.KindsOf(kind->type.c_str()).size() > 1;
    };
    const bool by_type = std::none_of(kinds.begin(), kinds.end(), shares_type);
    const std::string types = "give a layer type: one of " + Join(rotating_types());
    if (!stack_.why_not_by_index)
      throw Refusal(why + ", so give a layer's index" + (by_type ? ", or " + types : ""));
    throw Refusal(why + (by_type ? ", so " + types
                                 : ", and " + std::string(stack_.why_not_by_index->what())));
  };
  // Say this before asking which layer is meant, as no answer to that would help.
  if (model_.family.learns_frequencies) RefuseLearnedFrequencies();
  if (!std::all_of(kinds.begin(), kinds.end(), rotates))
    refuse("only some of " + layers + " rotate");
  auto first = std::make_unique<Layer>(model_, *kinds.front(), length);
  for (size_t i = 1; i < kinds.size(); ++i) {
    if (!first->SameAs(Layer(model_, *kinds[i], length))) refuse(layers + " differ");
  }
  return first;
}

}  // namespace simdrope::config
