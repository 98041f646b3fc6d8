// The keys that stand beside a config's RoPE block: their spellings, and which can be passed over.
#ifndef SIMDROPE_CONFIG_KEYS_H_
#define SIMDROPE_CONFIG_KEYS_H_

#include <array>
#include <string>
#include <vector>

#include "config/families.h"
#include "config/fields.h"

namespace simdrope::config {

// A number that every family has, under one of several names.
struct Key {
  const char* name() const { return spellings[0]; }
  bool HasSpelling(const std::string& key) const;

  Default LayerDefaults::* fallback;
  std::array<const char*, 6> spellings;  // the usual one first, and null past the last
};

inline constexpr Key kBase = {&LayerDefaults::rope_theta, {"rope_theta", "rotary_emb_base"}};
inline constexpr Key kRotaryShare = {&LayerDefaults::partial_rotary_factor,
                                     {"partial_rotary_factor", "rotary_pct", "rope_pct",
                                      "rotary_emb_fraction", "rotary_percentage", "rope_percent"}};
inline constexpr Key kRotaryDim = {&LayerDefaults::rotary_dim, {"rotary_dim", "attn_rotary_emb"}};
inline constexpr Key kHiddenSize = {&LayerDefaults::hidden_size,
                                    {"hidden_size", "n_embd", "d_model"}};
inline constexpr Key kHeads = {&LayerDefaults::num_attention_heads,
                               {"num_attention_heads", "n_head", "n_heads", "num_heads"}};
inline constexpr Key kKvHeads = {&LayerDefaults::num_key_value_heads,
                                 {"num_key_value_heads", "num_kv_heads", "n_head_kv"}};
inline constexpr Key kHeadDim = {&LayerDefaults::head_dim, {"head_dim"}};
inline constexpr Key kMlaPlainDim = {&LayerDefaults::qk_nope_head_dim, {"qk_nope_head_dim"}};
inline constexpr Key kMlaRotaryDim = {&LayerDefaults::qk_rope_head_dim, {"qk_rope_head_dim"}};
inline constexpr Key kMaxLength = {&LayerDefaults::max_position_embeddings,
                                   {"max_position_embeddings"}};
inline constexpr Key kOriginalLength = {&LayerDefaults::original_max_position_embeddings,
                                        {"original_max_position_embeddings"}};
inline constexpr const Key* kKeys[] = {
    &kBase,    &kRotaryShare, &kRotaryDim,    &kHiddenSize, &kHeads,         &kKvHeads,
    &kHeadDim, &kMlaPlainDim, &kMlaRotaryDim, &kMaxLength,  &kOriginalLength};

inline constexpr const char* kBlockKeys[] = {"rope_parameters", "rope_scaling"};
inline constexpr std::array<const char*, 4> kLayerCountKeys = {"num_hidden_layers", "n_layer",
                                                               "n_layers", "num_layers"};

// Whether a key's name says that it is about the language model's RoPE, in any style of spelling.
bool IsAboutRope(const std::string& key);

// What a key's name says that it holds, in any style of spelling.
struct KeyMeaning {
  const Key* key = nullptr;       // kBase, kRotaryShare or kRotaryDim; null for anything else
  bool names_layer_type = false;  // as "local_rope_theta" does
};
KeyMeaning InferKeyMeaning(const std::string& key);

// Refuses with NoRope if a key turns RoPE off.
void CheckRopeIsOn(const Json::Value& file, const Family& family);

// The pairing that the family has with this file. Refuses if a key contradicts it.
simdrope_pairing PairingOf(const Json::Value& file, const Family& family);

// The keys about RoPE that the reader neither uses nor knows to change nothing.
std::vector<Field> FindUnknownKeys(const Json::Value& file, const Family& family);

// For an unknown model type: a key that could change the rotation in the model's own code, if any.
// The file must have passed CheckTopLevelKeys.
Field FindDoubtfulKey(const Json::Value& file);

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_KEYS_H_
