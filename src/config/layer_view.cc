#include "config/layer_view.h"

#include <algorithm>
#include <utility>

namespace simdrope::config {
namespace {

Json::Value BlockOf(const DefaultBlock& block) {
  Json::Value keys;
  if (block.rope_type != nullptr) keys["rope_type"] = block.rope_type;
  if (!block.truncate) keys["truncate"] = false;
  for (const auto& [key, value] :
       {std::pair{"rope_theta", block.rope_theta},
        {"factor", block.factor},
        {"original_max_position_embeddings", block.original_max_position_embeddings},
        {"beta_fast", block.beta_fast},
        {"beta_slow", block.beta_slow},
        {"mscale", block.mscale},
        {"mscale_all_dim", block.mscale_all_dim},
        {"attention_factor", block.attention_factor},
        {"low_freq_factor", block.low_freq_factor},
        {"high_freq_factor", block.high_freq_factor},
        {"llama_4_scaling_beta", block.llama_4_scaling_beta}}) {
    if (value != 0) keys[key] = value;
  }
  return keys;
}

// A block of blocks may also hold a few keys that each of them has for itself.
void CheckStrayKeys(const Json::Value& blocks) {
  for (const std::string& key : blocks.getMemberNames()) {
    const Field stray(blocks, key);
    if (!stray || stray.value().isObject() || stray.value() == "default") continue;
    const auto repeats = [&](const Json::Value& block) {
      return AreEqual(Field(block, key).value(), stray.value());
    };
    if (std::none_of(blocks.begin(), blocks.end(), repeats))
      stray.Decline("it stands beside the blocks of the layer types, and is in none of them");
  }
}

// Whether two blocks make the same rule. Keys that are not the rule's may be in just one.
bool HaveOneRule(const Json::Value& a, const Json::Value& b) {
  const auto within = [](const Json::Value& part, const Json::Value& whole) {
    const std::vector<std::string> keys = part.getMemberNames();
    return std::all_of(keys.begin(), keys.end(), [&](const std::string& key) {
      const bool apart =
          key == kBase.name() || key == kRotaryShare.name() || key.rfind("mrope", 0) == 0;
      return (apart && !whole.isMember(key)) || AreEqual(part[key], whole[key]);
    });
  };
  return within(a, b) && within(b, a);
}

}  // namespace

LayerView::LayerView(const Model& model, const LayerKind& kind)
    : model_(model), kind_(kind), defaults_(model.family.DefaultsFor(kind.type)) {
  ReadBlock();
}

Field LayerView::Stated(const Key& key) const {
  if (Field field(kind_.own_keys, key.name()); field) return field;
  if (const Default& own = defaults_.*key.fallback; own.key != nullptr) {
    if (Field field = InFile(own.key); field || own.only_own_key) return field;
  }
  return FirstOf(model_.file, key.spellings);
}

Field LayerView::Implied(const Key& key) const {
  const double value = (defaults_.*key.fallback).value;
  return value != 0 ? Field::Of(key.name(), value) : Field({}, key.name());
}

Field LayerView::Get(const Key& key) const {
  const Field stated = Stated(key);
  // transformers takes a null count to mean "work it out", not "use the default".
  const bool nulled = (&key == &kHeadDim || &key == &kKvHeads) && IsNull(model_.file, stated.key());
  return nulled ? stated : stated.Or(Implied(key));
}

// What the file has for this layer under `key`, with the rule's name under rope_type.
Json::Value LayerView::StatedBlock(const char* key) const {
  const Field block = InFile(key);
  Json::Value own;
  if (IsNested(block.value())) {
    CheckStrayKeys(block.value());
    if (!block.value()[kind_.type].isObject() && kind_.rotates)
      block.Refuse("it has no block for the layer type " + Show(kind_.type));
    Overlay(own, block.value()[kind_.type]);
  } else if (!block.value().empty() && defaults_.flat_block != FlatBlock::kIsForOthers) {
    if (defaults_.flat_block == FlatBlock::kIsUnclear)
      block.Decline("this model type takes a block for each type of layer");
    Overlay(own, block.value());
  }
  Json::Value type;
  if (own.removeMember("type", &type) && !own.isMember("rope_type")) own["rope_type"] = type;
  return own;
}

void LayerView::ReadBlock() {
  Json::Value stated = StatedBlock("rope_parameters");
  const Json::Value scaling = StatedBlock("rope_scaling");
  const Json::Value rule = stated.get("rope_type", "default");
  if (rule != "default" && rule != "mrope" && !scaling.isNull() && !HaveOneRule(stated, scaling)) {
    throw Refusal("\"rope_parameters\" names the rule " + Show(rule) +
                  ", and \"rope_scaling\" is " + Show(scaling) +
                  ", which differs. The file does not say which of the two is meant");
  }
  Overlay(stated, scaling);
  stated_block_ = stated;
  const bool may_be_for_others =
      defaults_.flat_block == FlatBlock::kIsUnclear && defaults_.rope_theta.key == nullptr;
  if (const Field base = InFile(kBase.name()); base && may_be_for_others && stated.isNull())
    base.Decline("this model type takes one for each type of layer");
  if (stated.isNull()) {
    stated = BlockOf(defaults_.block);
    // What the file says beside the block beats a default block.
    if (Stated(kBase)) stated.removeMember(kBase.name());
  }
  if (kind_.is_scaled) block_ = stated;
  if (const Field own = Field(kind_.own_keys, kBase.name()).Or({stated, kBase.name()}); own)
    block_[kBase.name()] = own.value();
}

bool LayerView::IsFractionShadowed() const {
  return !model_.file["rope_scaling"].empty() &&
         !StatedBlock("rope_scaling").isMember(kRotaryShare.name());
}

double LayerView::ReadBase() const {
  if (const Field in_block = InBlock(kBase.name()); in_block) return in_block.Number();
  const Field stated = Stated(kBase);
  // Two spellings must not disagree.
  for (const char* name : kBase.spellings) {
    const Field other = name != nullptr && kBase.HasSpelling(stated.key()) ? InFile(name) : Field();
    if (stated && other && !AreEqual(other.value(), stated.value()))
      other.Refuse(Show(stated.key()) + " is " + Show(stated.value()) +
                   ". The file does not say which of the two is meant");
  }
  return stated.Or(Implied(kBase)).Number();
}

}  // namespace simdrope::config
