// What a model type implies. scripts/dev/derive-families writes families.inc, which fills these in.
#ifndef SIMDROPE_CONFIG_FAMILIES_H_
#define SIMDROPE_CONFIG_FAMILIES_H_

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "simdrope/simdrope.h"

namespace simdrope::config {

// As in a config's layer_types.
using LayerType = const char*;
inline constexpr LayerType kChunkedAttention = "chunked_attention";
inline constexpr LayerType kConv = "conv";
inline constexpr LayerType kCrossAttention = "cross_attention";
inline constexpr LayerType kFullAttention = "full_attention";
inline constexpr LayerType kHybrid = "hybrid";
inline constexpr LayerType kIndexedAttention = "indexed_attention";
inline constexpr LayerType kLinearAttention = "linear_attention";
inline constexpr LayerType kSlidingAttention = "sliding_attention";
// DeepSeek V4's names for its two rotations.
inline constexpr LayerType kMain = "main";
inline constexpr LayerType kCompress = "compress";

// A number that a file may leave out.
struct Default {
  double value = 0;           // 0 for none
  const char* key = nullptr;  // the family's own spelling, if it has one
  bool only_own_key = false;  // the usual spelling is for the other types of layer
};

// The rope_parameters of a file that has none. A number of 0 is left out.
struct DefaultBlock {
  const char* rope_type = nullptr;
  double rope_theta = 0, partial_rotary_factor = 0;
  double factor = 0, original_max_position_embeddings = 0;
  double beta_fast = 0, beta_slow = 0, mscale = 0, mscale_all_dim = 0, attention_factor = 0;
  bool truncate = true;
  double low_freq_factor = 0, high_freq_factor = 0;
  double llama_4_scaling_beta = 0;
};

// What a rope_scaling that is not split by type of layer does to one type.
enum class FlatBlock { kApplies, kIsForOthers, kIsUnclear };

// The keys from which transformers takes the rotary width, by the block that the file states.
struct WidthKeys {
  // Each element is a top-level key, "per_layer." and a key of per_layer_config, or one of these:
  // - "block": the block's partial_rotary_factor.
  // - "shadowed_block": that of rope_parameters, in a file that also has rope_scaling.
  // - "no_default": without any of the keys, the whole head rotates, whatever the family's default.
  using List = std::vector<std::string_view>;

  List no_block, plain_block, scaled_block, proportional_block;
  bool splits_blocks = false;  // the family has a block for each type of layer
  List unsplit_block;          // if so, for a file with one block for all types
};

struct LayerDefaults {
  Default rope_theta, partial_rotary_factor, rotary_dim;
  Default hidden_size, num_attention_heads, num_key_value_heads, head_dim;
  Default qk_nope_head_dim, qk_rope_head_dim;
  Default max_position_embeddings, original_max_position_embeddings;
  DefaultBlock block;
  WidthKeys width_keys;
  FlatBlock flat_block = FlatBlock::kApplies;
  double yarn_attention_factor = 0;  // if the block has none
  int kv_multiple = 1;               // a factor on num_key_value_heads
  simdrope_axis_layout axes = {};    // 0 for one axis
  const char* axis_of_pair = "";     // for SIMDROPE_PER_PAIR: a digit for each pair
  std::array<int, SIMDROPE_MAX_AXES> mrope_section = {};
  bool rotates = true;
};

struct TypeDefaults : LayerDefaults {
  LayerType name = nullptr;
};

// The type of each layer, for a file with no layer_types.
struct Pattern {
  // A list in the file that, if present, overrides the pattern.
  struct List {
    enum Holds { kNames, kNumbers, kIndices };
    const char* key = nullptr;
    Holds holds = kNames;        // names repeat if there are too few
    LayerType marked = nullptr;  // a number that is not 0, or an index in the list
    LayerType not_marked = nullptr;
  };
  // A key that changes the pattern in a way that is not described here, unless it has this value.
  struct Assumption {
    const char* key;
    double value;
  };

  List list;
  std::vector<LayerType> first;     // of the first layers
  std::vector<LayerType> cycle;     // of the others, by index; empty if all layers are alike
  LayerType last = nullptr;         // if not null, of the last layer
  bool last_has_attention = false;  // if no other layer has
  bool from_end = false;            // the cycle starts at the last layer, and runs backwards
  const char* period_key =
      nullptr;  // gives the cycle's length; the layer that differs stays at its own end
  std::vector<Assumption> assumes;
};

// Layers that go without RoPE whatever their type, unless the file lists its own.
struct Gaps {
  int period = 0;         // the last layer of each period; 0 for none
  bool from_end = false;  // periods count back from the last layer
};

// The LayerDefaults that it inherits apply to any type of layer that is not in `types`.
struct Family : LayerDefaults {
  // A copy of the family's defaults, to change for one type.
  LayerDefaults& AddType(LayerType name);
  const LayerDefaults& DefaultsFor(const std::string& type) const;

  simdrope_pairing pairing = {};  // 0 if the type is unknown, or only wraps a language model
  const char* text = nullptr;     // for a model of several parts: the type of its language model
  bool has_own_code = false;      // transformers does not run it, so `width_keys` does not apply

  // Without this key there is no RoPE. It must be `switch_value`, or true if that is null.
  const char* switch_key = nullptr;
  const char* switch_value = nullptr;
  bool null_base_is_no_rope = false;

  bool slice_ends_head = false;
  bool turns_backwards = false;
  bool reads_rope_interleave = false;
  bool mscale_scales_softmax = false;
  bool learns_frequencies = false;
  bool tunes_temperature = false;  // of the layers without RoPE, as Llama 4 does
  bool multi_query = false;        // the default of Falcon's key
  int hidden_multiple = 1;         // a factor on hidden_size

  bool layers_known = false;  // its whole model was run, or its source read
  Default num_hidden_layers;
  std::vector<TypeDefaults> types;
  Pattern pattern;
  Gaps gaps;
  bool has_own_type_names = false;      // layer_types maps to the two types of pattern.list
  bool rotates_without_window = false;  // with a null sliding_window, every type rotates
  bool has_dense_prefix = false;        // Cohere 2 MoE's first layers have rules of their own
};

// For an unknown type, the result has neither a `pairing` nor a `text`.
Family FamilyOf(std::string_view model_type);

bool IsKnownToLackRope(std::string_view model_type);

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_FAMILIES_H_
