#include "config/rules.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "config/keys.h"

namespace simdrope::config {
namespace {

// Keys of a block that any rule may have, besides the base and the width. None of them starts a
// rule.
constexpr std::string_view kCommonKeys[] = {"rope_type",
                                            "attn_factor",
                                            "llama_4_scaling_beta",
                                            "interleaved",
                                            "mrope_interleaved",
                                            "mrope_section",
                                            "beta_fast",
                                            "beta_slow",
                                            "truncate",
                                            "original_max_position_embeddings",
                                            "max_position_embeddings",
                                            "finetuned"};

// Keys that only some rules read. For the others they must be 1, which changes nothing.
constexpr std::string_view kRuleKeys[] = {
    "alpha",        "attention_factor", "extrapolation_factor", "factor", "high_freq_factor",
    "long_factor",  "long_mscale",      "low_freq_factor",      "mscale", "mscale_all_dim",
    "short_factor", "short_mscale"};

template <class List>
bool Has(const List& keys, const std::string& key) {
  return std::find(std::begin(keys), std::end(keys), key) != std::end(keys);
}

struct Reading {
  const LayerView& view;
  int64_t length;
  Layer& layer;
  double proportion = 1;

  simdrope_scaling& Start(simdrope_rule rule, double factor, int64_t original_length = 0) const {
    layer.scaling = simdrope_scaling_of(rule, factor, original_length);
    layer.settings.scaling = &layer.scaling;
    return layer.scaling;
  }
  double Number(const char* key) const { return view.InBlock(key).Number(); }
  double NumberOr(const char* key, double fallback) const {
    return view.InBlock(key).NumberOr(fallback);
  }
  int64_t MaxLength() const { return view.Get(kMaxLength).Count(); }

  // As in transformers, one that stands beside the block wins.
  int64_t OriginalLength() const {
    const Field field = view.Stated(kOriginalLength)
                            .Or(view.InBlock(kOriginalLength.name()))
                            .Or(view.Implied(kOriginalLength));
    return field ? field.Count() : MaxLength();
  }
  double FactorOrRatio() const {
    const Field factor = view.InBlock("factor");
    return factor ? factor.Number()
                  : static_cast<double>(MaxLength()) / static_cast<double>(OriginalLength());
  }
  int64_t Length(int64_t threshold) const {
    if (length != 0) return length;
    throw Refusal("this model's frequencies change past " + std::to_string(threshold) +
                  " positions, so give the length that the plan is to serve");
  }
};

void ReadDefault(const Reading& /*read*/) {}

void ReadLinear(const Reading& read) { read.Start(SIMDROPE_LINEAR, read.Number("factor")); }

void ReadDynamic(const Reading& read) {
  if (const double alpha = read.NumberOr("alpha", 0); alpha != 0) {
    read.Start(SIMDROPE_NTK, alpha);
  } else {
    read.Start(SIMDROPE_DYNAMIC_NTK, read.Number("factor"), read.MaxLength()).length =
        read.Length(read.MaxLength());
  }
}

void ReadYarn(const Reading& read) {
  simdrope_scaling& yarn = read.Start(SIMDROPE_YARN, read.FactorOrRatio(), read.OriginalLength());
  yarn.beta_fast = read.NumberOr("beta_fast", yarn.beta_fast);
  yarn.beta_slow = read.NumberOr("beta_slow", yarn.beta_slow);
  yarn.truncate = read.view.InBlock("truncate").FlagOr(true) ? 1 : 0;
  yarn.attention_factor =
      read.NumberOr("attention_factor", read.view.defaults().yarn_attention_factor);
  yarn.mscale = read.NumberOr("mscale", 0);
  yarn.mscale_all_dim = read.NumberOr("mscale_all_dim", 0);
}

void ReadLongRope(const Reading& read) {
  const auto factors = [&](const char* key) {
    const int64_t pairs = read.layer.settings.rotary_dim / 2;
    std::vector<double> numbers = read.view.InBlock(key).Numbers();
    if (static_cast<int64_t>(numbers.size()) == pairs) return numbers;
    throw Refusal(Show(key) + " has " + std::to_string(numbers.size()) +
                  " numbers, but the rotary width has " + std::to_string(pairs) + " pairs");
  };
  read.layer.short_factors = factors("short_factor");
  read.layer.long_factors = factors("long_factor");
  simdrope_scaling& rule =
      read.Start(SIMDROPE_LONGROPE, read.FactorOrRatio(), read.OriginalLength());
  rule.short_factors = read.layer.short_factors.data();
  rule.long_factors = read.layer.long_factors.data();
  const double gain = read.NumberOr("attention_factor", 0);
  const double short_gain = read.NumberOr("short_mscale", gain);
  const double long_gain = read.NumberOr("long_mscale", gain);
  const bool alike = read.layer.short_factors == read.layer.long_factors && short_gain == long_gain;
  // If both are alike, the long factors serve every length.
  rule.length = alike ? rule.original_length + 1 : read.Length(rule.original_length);
  rule.attention_factor = rule.length > rule.original_length ? long_gain : short_gain;
}

void ReadLlama3(const Reading& read) {
  simdrope_scaling& rule =
      read.Start(SIMDROPE_LLAMA3, read.Number("factor"), read.OriginalLength());
  rule.low_freq_factor = read.Number("low_freq_factor");
  rule.high_freq_factor = read.Number("high_freq_factor");
}

void ReadProportional(const Reading& read) {
  read.Start(SIMDROPE_PROPORTIONAL, read.NumberOr("factor", 1)).proportion = read.proportion;
}

struct Rule {
  const char* name;
  void (*read)(const Reading&);
  std::array<std::string_view, 6> keys;  // that it reads, of kRuleKeys
};

constexpr Rule kRules[] = {
    {"default", ReadDefault, {}},
    {"linear", ReadLinear, {"factor"}},
    {"dynamic", ReadDynamic, {"factor", "alpha"}},
    {"yarn", ReadYarn, {"factor", "attention_factor", "mscale", "mscale_all_dim"}},
    {"longrope",
     ReadLongRope,
     {"factor", "attention_factor", "short_factor", "long_factor", "short_mscale", "long_mscale"}},
    {"llama3", ReadLlama3, {"factor", "low_freq_factor", "high_freq_factor"}},
    {"proportional", ReadProportional, {"factor"}}};

const Rule& FindRule(const LayerView& view) {
  const Field type = view.InBlock("rope_type");
  std::string name = type ? type.Text() : "default";
  if (name == "mrope") name = "default";
  if (name == "deepseek_yarn" && view.family().mscale_scales_softmax) name = "yarn";  // vLLM's name
  // Phi-3 has had three names for LongRoPE.
  if (name == "su" || (name == "yarn" && view.InBlock("long_factor"))) name = "longrope";
  std::vector<std::string> names;
  for (const Rule& rule : kRules) {
    if (name == rule.name) return rule;
    names.emplace_back(rule.name);
  }
  type.Decline("the known rope types are " + Join(names));
}

}  // namespace

bool IsProportional(const LayerView& view) { return FindRule(view).read == ReadProportional; }

bool HasScalingRule(const LayerView& view) { return FindRule(view).read != ReadDefault; }

void ReadScaling(const LayerView& view, int64_t length, double proportion, Layer& layer) {
  const Rule& rule = FindRule(view);
  for (const std::string& key : view.block().getMemberNames()) {
    if (Has(kCommonKeys, key) || (Has(kRuleKeys, key) && Has(rule.keys, key))) continue;
    if (InferKeyMeaning(key).key != nullptr) continue;  // read, or checked by CheckLayerKeys
    const Field field = view.InBlock(key);
    if (!Has(kRuleKeys, key))
      field.Decline("this rope key is unknown, and may change the rotation");
    if (AreEqual(field.value(), 1)) continue;
    field.Decline(view.InBlock("rope_type")
                      ? "the rope type " + Show(rule.name) + " has no use for it"
                      : std::string("no rope_type says what to do with it"));
  }
  rule.read({view, length, layer, proportion});
  layer.settings.amplitude = view.InBlock("attn_factor").NumberOr(1);
}

void ReadAttentionScales(const LayerView& view, Layer& layer) {
  const Reading read = {view, 0, layer};
  if (view.family().mscale_scales_softmax && HasScalingRule(view) && read.FactorOrRatio() > 1) {
    const double gain =
        1 + 0.1 * read.NumberOr("mscale_all_dim", 0) * std::log(read.FactorOrRatio());
    layer.softmax_multiplier = gain * gain;
  }
  layer.query_scale_beta = read.NumberOr("llama_4_scaling_beta", 0);
  if (layer.query_scale_beta != 0)
    layer.query_scale_period = view.InBlock(kOriginalLength.name()).Count();
  if (!view.family().tunes_temperature || layer.rotates != 0) return;
  // Llama 4's first files have a number here. The defaults are its config class's.
  const Field tuning = view.InFile("attn_temperature_tuning");
  if (tuning.value().isBool() ? !tuning.Flag() : tuning.NumberOr(1) == 0) return;
  const Field period = view.InFile("floor_scale");
  layer.query_scale_beta = view.InFile("attn_scale").NumberOr(0.1);
  layer.query_scale_period = period ? period.Count() : 8192;
  layer.query_scale_offset = 1;
}

}  // namespace simdrope::config
