#include "config/keys.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace simdrope::config {
namespace {

using Names = std::initializer_list<std::string_view>;

// A key's words in lower case, whether it is in snake case, camel case or has hyphens.
class Words {
 public:
  explicit Words(const std::string& key) : words_(1) {
    bool after_lower = false;
    for (const char letter : key) {
      const bool upper = letter >= 'A' && letter <= 'Z';
      const bool lower = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
      if (!lower && (!upper || after_lower)) words_.emplace_back();
      if (upper || lower) words_.back() += upper ? static_cast<char>(letter - 'A' + 'a') : letter;
      after_lower = lower;
      joined_ += words_.back().empty() ? "" : words_.back().substr(words_.back().size() - 1);
    }
  }

  bool HasAny(Names names) const {
    return std::find_first_of(words_.begin(), words_.end(), names.begin(), names.end()) !=
           words_.end();
  }
  // For "RoPETheta" and "ropetheta", whose words cannot be told apart.
  bool StartsWith(std::string_view start) const { return joined_.rfind(start, 0) == 0; }
  const std::string& joined() const { return joined_; }

 private:
  std::vector<std::string> words_;
  std::string joined_;
};

template <class List>
bool IsIn(const std::string& key, const List& names) {
  return std::any_of(std::begin(names), std::end(names),
                     [&](const char* name) { return name != nullptr && key == name; });
}

// Keys that turn RoPE off when false, and when true.
constexpr const char* kRopeSwitches[] = {"rope", "rotary", "use_rope", "use_rotary_pos_emb",
                                         "use_pos_enc"};
constexpr const char* kNoRopeSwitches[] = {"alibi", "mla_use_nope", "use_mla_nope"};

// Keys that say that the pairing is interleaved when true, and when false.
constexpr const char* kInterleavedKeys[] = {"rope_interleave", "rope_interleaved",
                                            "rotary_emb_interleaved", "rope_traditional"};
constexpr const char* kHalfKeys[] = {"rope_is_neox_style", "is_neox_style"};

// Keys that say whether positions have several axes.
constexpr const char* kAxesKeys[] = {"use_mrope", "use_3d_rope", "rope_3d"};

bool IsCommonKey(const std::string& key) {
  return IsIn(key, kBlockKeys) || IsIn(key, kLayerCountKeys) || IsIn(key, kRopeSwitches) ||
         IsIn(key, kNoRopeSwitches) ||
         std::any_of(std::begin(kKeys), std::end(kKeys),
                     [&](const Key* common) { return IsIn(key, common->spellings); });
}

bool IsOwnKey(const std::string& key, const LayerDefaults& defaults) {
  return std::any_of(std::begin(kKeys), std::end(kKeys), [&](const Key* common) {
    return IsIn(key, std::array{(defaults.*common->fallback).key});
  });
}

bool IsRead(const std::string& key, const Family& family) {
  const auto is_own = [&](const LayerDefaults& defaults) { return IsOwnKey(key, defaults); };
  const bool has_gaps = family.gaps.period != 0;
  return IsCommonKey(key) || IsIn(key, kInterleavedKeys) || IsIn(key, kHalfKeys) ||
         is_own(family) || std::any_of(family.types.begin(), family.types.end(), is_own) ||
         IsIn(key, std::array{"rope_style", "layer_rope_theta", "rope_scaling_layers",
                              family.switch_key}) ||
         (has_gaps &&
          IsIn(key, std::array{"no_rope_layers", "no_rope_layer_interval", "nope_layer_interval"}));
}

// Judged by the key's words, because real files have many spellings of each of these.
bool ChangesNothing(const Field& field, const Family& family) {
  const Json::Value& value = field.value();
  const Words words(field.key());
  const auto is_one = [](const Json::Value& number) {
    return number.isDouble() && number.asDouble() == 1;
  };
  if (value.empty()) return true;
  if (IsIn(field.key(), kAxesKeys)) return value == (family.axes != 0);
  if (field.key() == "rope_type") return value == "default" || value == "rope";
  if (field.key() == "no_rope_layers")
    return value.isArray() && std::all_of(value.begin(), value.end(), is_one);
  if (value == false)
    return words.HasAny({"mrope", "ntk", "yarn", "nope", "logn", "scaling", "scaled", "value"});
  return is_one(value) && InferKeyMeaning(field.key()).key == nullptr &&
         !words.HasAny({"base", "theta"}) &&
         words.HasAny({"factor", "fraction", "pct", "percent", "ratio", "scale"});
}

// Removes the longest of `prefixes` from `text`, given that each precedes its own prefixes.
bool ConsumePrefix(std::string_view& text, Names prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (text.substr(0, prefix.size()) != prefix) continue;
    text.remove_prefix(prefix.size());
    return true;
  }
  return false;
}

}  // namespace

bool Key::HasSpelling(const std::string& key) const { return IsIn(key, spellings); }

// Every word must be known, because "rotary_emb_scale_base" is not a base.
KeyMeaning InferKeyMeaning(const std::string& key) {
  if (kRotaryDim.HasSpelling(key)) return {&kRotaryDim};
  const Words words(key);
  std::string_view rest = words.joined();
  KeyMeaning meaning;
  while (!rest.empty()) {
    const Key* named = nullptr;
    if (ConsumePrefix(rest, {"bases", "base", "thetas", "theta"})) {
      named = &kBase;
    } else if (ConsumePrefix(rest, {"fractions", "fraction", "frac", "partial", "pct", "percentage",
                                    "percent", "proportion", "share"}) ||
               (meaning.key == &kRotaryShare && ConsumePrefix(rest, {"factors", "factor"}))) {
      named = &kRotaryShare;
    } else if (ConsumePrefix(rest, {"channels", "dimensions", "dimension", "dims", "dim", "ndims",
                                    "size", "width"})) {
      named = &kRotaryDim;
    } else if (ConsumePrefix(rest, {"full", "global", "local", "sliding", "swa"})) {
      meaning.names_layer_type = true;
    } else if (!ConsumePrefix(rest, {"attention", "attn", "embeddings", "embedding", "embed", "emb",
                                     "frequency", "freq", "head", "positional", "position", "pos",
                                     "qk", "rope", "rotary"})) {
      return {};
    }
    if (named == nullptr) continue;
    if (meaning.key != nullptr && meaning.key != named) return {};
    meaning.key = named;
  }
  return meaning;
}

bool IsAboutRope(const std::string& key) {
  const Words words(key);
  const bool other_part = words.HasAny({"vision", "visual", "vit", "audio", "indexer", "mtp"});
  const bool only_how =
      words.HasAny({"flash", "fused", "fusion", "impl", "precision", "validation"});
  return !other_part && !only_how &&
         (words.HasAny({"rope", "rotary", "mrope", "nope", "ntk", "yarn", "logn"}) ||
          words.StartsWith("rope") || words.StartsWith("rotary"));
}

void CheckRopeIsOn(const Json::Value& file, const Family& family) {
  const auto off = [](const Field& field) {
    const std::string is = field ? Show(field.value()) : "null or absent";
    throw Refusal(
        Show(field.key()) + " is " + is + ", so this model has no RoPE, and needs no plan",
        SIMDROPE_NO_ROPE);
  };
  for (const char* key : kRopeSwitches) {
    if (const Field on(file, key); !on.FlagOr(true)) off(on);
  }
  for (const char* key : kNoRopeSwitches) {
    if (const Field without(file, key); without.FlagOr(false)) off(without);
  }
  if (family.switch_key != nullptr) {
    const Field field(file, family.switch_key);
    const Json::Value on =
        family.switch_value != nullptr ? Json::Value(family.switch_value) : Json::Value(true);
    if (field.value() != on) off(field);
  }
  if (file["qk_rope_head_dim"] == 0 && Field(file, "qk_nope_head_dim").NumberOr(0) > 0)
    off({file, "qk_rope_head_dim"});
  if (!family.null_base_is_no_rope) return;
  for (const Json::Value* holder : {&file["rope_scaling"], &file["rope_parameters"], &file}) {
    if (!holder->isObject() || !holder->isMember("rope_theta")) continue;
    if (const Field base(*holder, "rope_theta"); !base) off(base);
    return;
  }
}

simdrope_pairing PairingOf(const Json::Value& file, const Family& family) {
  bool interleaved = family.pairing == SIMDROPE_INTERLEAVED;
  if (family.reads_rope_interleave)
    interleaved = Field(file, "rope_interleave").FlagOr(interleaved);
  const auto require = [](const Field& field, bool agrees) {
    if (agrees) return;
    field.Refuse(
        "transformers pairs this model type the other way regardless. Give the pairing, half or "
        "interleaved, as the code that you are matching has it");
  };
  for (const char* key : kInterleavedKeys)
    require({file, key}, Field(file, key).FlagOr(interleaved) == interleaved);
  for (const char* key : kHalfKeys)
    require({file, key}, Field(file, key).FlagOr(!interleaved) != interleaved);
  if (const Field style(file, "rope_style"); style)
    require(style, (style.Text().rfind("interleave", 0) == 0) == interleaved);
  return interleaved ? SIMDROPE_INTERLEAVED : SIMDROPE_HALF;
}

std::vector<Field> FindUnknownKeys(const Json::Value& file, const Family& family) {
  std::vector<Field> unknown_keys;
  for (const std::string& key : file.getMemberNames()) {
    const Field field(file, key);
    if (IsAboutRope(key) && !IsRead(key, family) && !ChangesNothing(field, family))
      unknown_keys.push_back(field);
  }
  return unknown_keys;
}

Field FindDoubtfulKey(const Json::Value& file) {
  for (const std::string& key : file.getMemberNames()) {
    Field field(file, key);
    const bool harmless =
        IsIn(key, std::array{"model_type", "attention_bias", "auto_map", "pretraining_tp",
                             "use_cache"}) ||
        Words(key).HasAny({"act",      "activation",  "architectures", "dropout",      "dtype",
                           "eps",      "epsilon",     "expert",        "experts",      "ffn",
                           "id2label", "initializer", "intermediate",  "label2id",     "mlp",
                           "moe",      "path",        "pdrop",         "quantization", "router",
                           "tie",      "token",       "version",       "vocab"});
    const bool idle =
        field.value().empty() ||
        (IsAboutRope(key) && (ChangesNothing(field, {}) || InferKeyMeaning(key).key != nullptr));
    if (!harmless && !idle && !IsCommonKey(key)) return field;
  }
  return {};
}

}  // namespace simdrope::config
