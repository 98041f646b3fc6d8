// The config reader, on inline configs.
#include <cmath>
#include <locale>
#include <utility>

#include "simdrope/config.hpp"
#include "support/each_isa.h"

namespace simdrope::test {
namespace {

std::string MakeLlamaConfig(const std::string& keys) {
  return R"({"model_type": "llama", "hidden_size": 4096, "num_attention_heads": 32, )" + keys + "}";
}

// Returns the plan's frequencies, followed by its pairing, the layer's head_dim and the amplitude.
std::vector<double> ReadPlanValues(const std::string& text, const char* layer_type = nullptr,
                                   int64_t length = 0, RotaryWidth rotary_width = {}) {
  const Layer layer(Config(text, {}, rotary_width), layer_type, length);
  EXPECT_TRUE(IsOk(layer.status())) << text;
  if (!layer.status().ok()) return std::vector<double>(64);
  const Plan plan(layer->settings);
  std::vector<double> values(plan.frequencies(), plan.frequencies() + plan.rotary_dim() / 2);
  values.insert(values.end(), {static_cast<double>(plan.pairing()),
                               static_cast<double>(layer->head_dim), plan.amplitude()});
  return values;
}

testing::AssertionResult HasConfigError(const std::string& text,
                                        const std::string& expected_message,
                                        const char* layer_type = nullptr,
                                        simdrope_pairing pairing = {}) {
  return HasError(Layer(Config(text, pairing), layer_type).status(), expected_message);
}

TEST(ConfigReaderTest, ReadsBaseFromRopeParameters) {
  EXPECT_NEAR(ReadPlanValues(MakeLlamaConfig(
                  R"("rope_parameters": {"rope_type": "default", "rope_theta": 500000})"))[32],
              1.41421e-3, 1e-8);
}

TEST(ConfigReaderTest, UsesAnExplicitAttentionFactor) {
  EXPECT_EQ(ReadPlanValues(
                MakeLlamaConfig(
                    R"("rope_scaling": {"type": "yarn", "factor": 64, "attention_factor": 1.0})"))
                .back(),
            1);
}

TEST(ConfigReaderTest, AppliesBothSectionsAndYarn) {
  const Layer layer(
      Config(R"({"model_type": "qwen2_vl", "hidden_size": 3584, "num_attention_heads": 28,
      "rope_scaling": {"type": "yarn", "mrope_section": [16, 24, 24], "factor": 4, "original_max_position_embeddings": 32768}})"));
  ASSERT_TRUE(IsOk(layer.status()));
  const Plan plan(layer->settings);
  EXPECT_NEAR(plan.amplitude(), 1.138629, 1e-6);
  EXPECT_DOUBLE_EQ(plan.frequencies()[63], std::pow(1e6, -63.0 / 64) / 4);
  EXPECT_EQ(plan.axis_of_pair()[40], 2);
}

TEST(ConfigReaderTest, ReadsEquivalentKeysAndEncodingsIdentically) {
  const std::string canonical = MakeLlamaConfig(
      R"("rope_theta": 1000000, "rope_scaling": {"rope_type": "linear", "factor": 2})");
  for (
      const std::string& text :
      {"\xEF\xBB\xBF" + canonical + "\r\n",
       MakeLlamaConfig("\r\n\"rope_scaling\": {\"factor\": 2.0,\r\n\"type\": "
                       "\"linear\"},\r\n\t\"rope_theta\": 1e6"),
       MakeLlamaConfig(
           R"("rope_scaling": null, "rope_parameters": {"rope_type": "linear", "factor": 2, "rope_theta": 1E+6})"),
       MakeLlamaConfig(
           R"("rope_parameters": {"rope_type": "default", "rope_theta": 1e6}, "rope_scaling": {"type": "linear", "factor": 2})"),
       MakeLlamaConfig(
           R"("limit": [NaN, Infinity, -Infinity], "text_config": null, "head_dim": 128.0, "rotary_emb_base": 1e6,
                    "rope_scaling": {"type": "linear", "factor": 2, "truncate": null}, "europe": 1)"),
       R"({"model_type": "llava", "vision_config": {"rope_theta": 5}, "text_config": )" +
           canonical + "}"}) {
    EXPECT_EQ(ReadPlanValues(text), ReadPlanValues(canonical));
  }
  for (const char* key : {R"("rotary_pct": 0.25)", R"("rotary_dim": 32)",
                          R"("rope_parameters": {"partial_rotary_factor": 0.25})"}) {
    EXPECT_EQ(ReadPlanValues(MakeLlamaConfig(key), nullptr, 0, kWidthFromConfig),
              ReadPlanValues(MakeLlamaConfig(R"("partial_rotary_factor": 0.25)"), nullptr, 0,
                             kWidthFromConfig));
  }
}

TEST(ConfigReaderTest, AmbiguousWidthErrorNamesBothWidthsAndBothOptions) {
  const Config config(R"({"model_type": "qwen3", "partial_rotary_factor": 0.25})");
  const Layer layer = Layer::At(config, 0);
  EXPECT_EQ(layer.status().code(), SIMDROPE_INVALID_ARGUMENT);
  for (const char* expected :
       {R"("partial_rotary_factor" is 0.25)", "32 of 128", "128 of 128", R"("qwen3")",
        R"(rotary_width to "config" (SIMDROPE_WIDTH_FROM_CONFIG))",
        R"("transformers" (SIMDROPE_WIDTH_FROM_TRANSFORMERS))"}) {
    EXPECT_TRUE(HasError(layer.status(), expected));
  }
}

TEST(ConfigReaderTest, TransformersWidthIgnoresConflictingAndInvalidKeys) {
  const std::string text =
      MakeLlamaConfig(R"("rotary_pct": 0.5, "rotary_dim": 256, "qk_nope_head_dim": 8)");
  EXPECT_EQ(ReadPlanValues(text, nullptr, 0, kWidthFromTransformers),
            ReadPlanValues(MakeLlamaConfig(R"("head_dim": 128)")));
  EXPECT_FALSE(Layer(Config(text, {}, kWidthFromConfig)).status().ok());
}

TEST(ConfigReaderTest, RejectsValuesOfOtherEnums) {
  const std::string text = MakeLlamaConfig(R"("head_dim": 128)");
  EXPECT_TRUE(HasError(Config(text, {}, static_cast<RotaryWidth>(kHalf)).status(),
                       "rotary_width is 3001; it must be SIMDROPE_WIDTH_FROM_CONFIG"));
  EXPECT_TRUE(HasError(Config(text, static_cast<Pairing>(kWidthFromConfig)).status(),
                       "pairing is 9001; it must be SIMDROPE_HALF"));
}

// A locale with a decimal comma. Its thousands separator is '.' in Germany and ' ' in France, where
// a '.' would end the number.
struct DecimalComma : std::numpunct<char> {
  explicit DecimalComma(char thousands_separator) : thousands_separator_(thousands_separator) {}
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return thousands_separator_; }
  std::string do_grouping() const override { return "\3"; }

 private:
  char thousands_separator_;
};

TEST(ConfigReaderTest, ParsesNumbersIndependentlyOfTheLocale) {
  const auto make_linear_config = [](const std::string& factor) {
    return MakeLlamaConfig(
        R"("note": "a \"1.5\\", /* " */ "rope_theta": 10000.000, "rope_scaling": {"type": "linear", "factor": )" +
        factor + "}");
  };
  for (const char thousands_separator : {'.', ' '}) {
    const std::locale original_locale =
        std::locale::global({std::locale::classic(), new DecimalComma(thousands_separator)});
    for (const char* factor : {"2.5", "2.500", "0.25e1", "0.025E+2", "250.0e-2", "25e-1"}) {
      const std::vector<double> values = ReadPlanValues(make_linear_config(factor));
      EXPECT_EQ(values[0], 1 / 2.5) << factor;
      EXPECT_DOUBLE_EQ(values[32], 0.01 / 2.5) << factor;
    }
    std::locale::global(original_locale);
  }
  for (const char* malformed : {"2.5e", "2.5.1", "2.5e+", "2.5e99999999999"})
    EXPECT_TRUE(HasConfigError(make_linear_config(malformed), "not a JSON object")) << malformed;
}

TEST(ConfigReaderTest, ExplicitValuesOverrideDefaults) {
  const Layer falcon(Config(R"({"model_type": "falcon", "hidden_size": 2048, "n_head": 32})"));
  const Layer qwen(Config(R"({"model_type": "qwen2", "head_dim": 64, "num_attention_heads": 14})"));
  const Layer exaone(Config(R"({"model_type": "exaone4", "sliding_window": null})"),
                     "full_attention");
  ASSERT_TRUE(IsOk(falcon.status()) && IsOk(qwen.status()));
  EXPECT_EQ(falcon->head_dim, 64);
  EXPECT_EQ(qwen->kv_heads, 14);
  EXPECT_TRUE(IsOk(exaone.status()));
}

TEST(ConfigReaderTest, UsesModelTypeDefaultsForMissingKeys) {
  const Config config(
      R"({"model_type": "gemma3", "text_config": {"rope_scaling": {"rope_type": "linear", "factor": 8}}})");
  EXPECT_EQ(config.LayerTypes(), (std::vector<std::string>{"full_attention", "sliding_attention"}));
  const Layer full(config, "full_attention");
  const Layer sliding(config, "sliding_attention");
  ASSERT_TRUE(IsOk(full.status()) && IsOk(sliding.status()));
  EXPECT_EQ((std::vector{full->heads, full->kv_heads, full->head_dim}),
            (std::vector<int64_t>{8, 4, 256}));
  EXPECT_EQ(full->settings.base, 1e6);
  EXPECT_EQ(sliding->settings.base, 1e4);
  EXPECT_EQ(sliding->settings.scaling, nullptr);
  EXPECT_TRUE(HasError(Layer(config).status(),
                       R"(give a layer type: one of "full_attention", "sliding_attention")"));
  EXPECT_TRUE(HasError(Layer(config, "full").status(), "no layer type \"full\""));
}

TEST(ConfigReaderTest, UnknownModelTypeRequiresAPairingAndHasNoDefaults) {
  const std::string prefix = R"({"model_type": "new", "hidden_size": 64, "num_attention_heads": 2)";
  EXPECT_TRUE(
      HasConfigError(prefix + R"(, "rope_theta": 100})", "\"new\" is unknown. Give the pairing"));
  EXPECT_TRUE(HasConfigError(R"({"head_dim": 64, "n_head": 1, "rope_theta": 100})",
                             "has no model_type. Give the pairing"));
  EXPECT_TRUE(HasConfigError(prefix + "}", "no \"rope_theta\"", nullptr, kHalf));
  const Layer layer(Config(prefix + R"(, "rope_theta": 100})", kInterleaved));
  ASSERT_TRUE(IsOk(layer.status()));
  EXPECT_EQ(layer->settings.pairing, kInterleaved);
  EXPECT_EQ(layer->settings.rotary_dim, 32);
}

TEST(ConfigReaderTest, RejectsAmbiguousRopeKeys) {
  for (const auto& [keys, expected_message] :
       std::initializer_list<std::pair<const char*, const char*>>{
           {R"("rope_scaling": {"type": "newer"})", "known rope types are"},
           {R"("rope_scaling": {"type": "linear", "factor": 2, "tilt": 1})",
            "\"tilt\" is 1; this rope key is unknown"},
           {R"("rope_ratio": 50)", "\"rope_ratio\" is 50; this key is unknown"},
           {R"("rope_scaling": {"factor": 2})", "no rope_type"},
           {R"("rope_scaling": {"type": "linear"})", "no \"factor\""},
           {R"("rope_scaling": {"type": "linear", "factor": -2})", "scaling.factor is -2"},
           {R"("rope_scaling": {"type": "dynamic", "factor": 2})", "give the length"},
           {R"("rope_scaling": {"type": "su", "short_factor": [1], "long_factor": [1]})",
            "has 1 numbers, but the rotary width has 64"},
           {R"("rope_scaling": {"mrope_section": [16, 24, 24]})", "layout of axes is unknown"},
           {R"("rope_scaling": "linear")", "must be an object"},
           {R"("rope_theta": "1e6")", "must be a finite number"},
           {R"("rope_theta": Infinity)", "must be a finite number"},
           {R"("rope_local_base_freq": 10)", "unknown for this model type"},
           {R"("rope_interleaved": true)", "Give the pairing"},
           {R"("rotary_dim": 32, "partial_rotary_factor": 0.5)", "makes the width 64"},
           {R"("rotary_dim": 256)", "more than the head size"},
           {R"("head_dim": 0)", "positive integer"},
           {R"("alibi": true)", "has no RoPE"}}) {
    EXPECT_TRUE(HasConfigError(MakeLlamaConfig(keys), expected_message));
  }
  EXPECT_TRUE(HasConfigError(R"({"model_type": "gpt2"})", "has no RoPE", nullptr, kHalf));
  EXPECT_TRUE(HasConfigError(R"({"model_type": "zamba2"})", "\"use_mem_rope\" is null or absent"));
  EXPECT_TRUE(HasConfigError(R"({"model_type": "cohere2"})", "have no RoPE", "full_attention"));
  EXPECT_TRUE(HasConfigError(
      R"({"model_type": "qwen3_vl", "rope_scaling": {"type": "yarn", "factor": 4}, "text_config": {}})",
      "conflicts with the sub-config"));
}

TEST(ConfigReaderTest, RejectsInvalidJsonAndInputAboveTheLimits) {
  for (const char* text : {"", "[]", "{\"model_type\": \"llama\"", "{} {}", "\xFF\xFE{"})
    EXPECT_TRUE(HasConfigError(text, "not a JSON object"));
  EXPECT_TRUE(HasConfigError("models/config.json", "a path in place of"));
  const auto make_nested_config = [](size_t depth) {
    return MakeLlamaConfig("\"x\": " + std::string(depth - 1, '[') + std::string(depth - 1, ']'));
  };
  EXPECT_TRUE(IsOk(Config(make_nested_config(64)).status()));
  EXPECT_TRUE(HasConfigError(make_nested_config(65), "64 levels"));
  EXPECT_TRUE(HasConfigError(make_nested_config(1000000), "64 levels"));
  EXPECT_TRUE(HasConfigError(std::string(SIMDROPE_MAX_CONFIG_BYTES + 1, ' '), "16 MiB"));
}

}  // namespace
}  // namespace simdrope::test
