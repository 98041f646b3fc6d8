#include "config/model.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "config/keys.h"

namespace simdrope::config {
namespace {

void FindLanguageModel(Json::Value root, Model& model) {
  model.file = std::move(root);
  for (bool nested = false;; nested = true) {
    const Field named(model.file, "model_type");
    const std::string implied = nested && model.family.text != nullptr ? model.family.text : "";
    model.type = named ? named.Text() : implied;
    // A model of several parts may have defaults of its own for its language model.
    if (model.type != implied || !model.IsKnown()) model.family = FamilyOf(model.type);
    const Field part =
        FirstOf(model.file, {"thinker_config", "text_config", "language_config", "llm_config"});
    if (!part) break;
    if (!part.value().isObject()) part.Refuse("it must be an object or null");
    for (const std::string& key : model.file.getMemberNames()) {
      if (const Field outer(model.file, key); outer && IsAboutRope(key))
        model.outer_keys[key] = outer.value();
    }
    Json::Value inner = std::move(model.file[part.key()]);
    model.file = std::move(inner);
  }
  // Older files have the language model's keys at the top.
  while (model.family.text != nullptr && !model.IsKnown()) {
    if (!Field(model.file, "hidden_size")) Field(model.file, "text_config").Refuse("");
    model.family = FamilyOf(model.family.text);
  }
}

// Checkpoints that keep a model type's name, and switch to the attention of another with one key.
void FollowSwitches(Model& model) {
  const Json::Value& file = model.file;
  if (model.type == "deepseek_v2" && file["use_mla"] == false) {
    model.family = FamilyOf("llama");
    model.family.has_own_code = true;
    for (const Key* key : {&kMlaPlainDim, &kMlaRotaryDim}) model.file.removeMember(key->name());
    for (const Key* key : {&kMlaPlainDim, &kMlaRotaryDim})
      model.outer_keys.removeMember(key->name());
  } else if (model.type == "xlm-roberta" && file["position_embedding_type"] == "rotary") {
    model.family = FamilyOf("jina_embeddings_v3");
    model.family.has_own_code = true;
    model.family.rope_theta = {};  // the two have different defaults
  }
}

bool NamesRope(const Field& embedding_type) {
  return embedding_type && IsAboutRope(embedding_type.Text()) && embedding_type.Text() != "nope";
}

void CheckHasRope(const Model& model) {
  CheckRopeIsOn(model.file, model.family);
  if (model.IsKnown()) return;
  const Field embedding(model.file, "position_embedding_type");
  if (NamesRope(embedding)) return;
  if (IsKnownToLackRope(model.type) && !FindRopeEvidence(model)) {
    throw Refusal("the model type " + Show(model.type) + " has no RoPE, and needs no plan",
                  SIMDROPE_NO_ROPE);
  }
  if (embedding) embedding.Decline("an unknown model type with it may have no RoPE");
}

}  // namespace

Field FindRopeEvidence(const Model& model) {
  if (Field embedding(model.file, "position_embedding_type"); NamesRope(embedding))
    return embedding;
  // Nemotron-H's checkpoints bring their own code, which has no RoPE either.
  const bool may_run_other_code = !model.file["auto_map"].empty() && model.type != "nemotron_h";
  for (const std::string& key : model.file.getMemberNames()) {
    Field field(model.file, key);
    const Json::Value& value = field.value();
    if (!IsAboutRope(key) || value.empty() || value == false || AreEqual(value, 0)) continue;
    // Exporters write transformers' standard keys whether or not the model uses them.
    const bool is_standard = key == kBase.name() || key == kRotaryShare.name() ||
                             std::count(std::begin(kBlockKeys), std::end(kBlockKeys), key) != 0;
    if (!is_standard || may_run_other_code) return field;
  }
  return {};
}

bool IsNested(const Json::Value& block) {
  return std::any_of(block.begin(), block.end(),
                     [](const Json::Value& value) { return value.isObject(); });
}

Model::Model(Json::Value root) {
  FindLanguageModel(std::move(root), *this);
  // DBRX keeps some keys one level down.
  Json::Value flat;
  Overlay(flat, std::as_const(file)["attn_config"]);
  for (const std::string& key : flat.getMemberNames()) {
    if (!Field(file, key)) file[key] = flat[key];
  }
  // So does Step 3.5, for its sliding layers.
  if (const Field heads(std::as_const(file)["attention_other_setting"], kHeads.name()); heads)
    file["num_sliding_attention_heads"] = heads.value();
  FollowSwitches(*this);
  CheckHasRope(*this);
}

}  // namespace simdrope::config
