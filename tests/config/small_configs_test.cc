// The test cases in tests/config/data: one for each kind of rule, layer pattern and key.
//
// A case has a "description" and a "config". It may select a "layer", "type" or "length", and pass
// a "pairing_argument". Its other keys are expected values:
//   "error"   a substring of the error message
//   "layers"  each layer's same_plan_as, or a dot for a layer without RoPE
//   "widths"  the number of rotated elements with kWidthFromConfig and with kWidthFromTransformers
// The expected frequencies of the scaling rules come from transformers 5.27.
#include <json/json.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>

#include "simdrope/config.hpp"
#include "support/each_isa.h"

namespace simdrope::test {
namespace {

Pairing ParsePairing(const Json::Value& name) {
  return name.isNull() ? Pairing{} : name == "half" ? kHalf : kInterleaved;
}

std::string FormatLayerPattern(const Config& config) {
  int64_t layer_count = 0;
  EXPECT_TRUE(IsOk(config.CountLayers(layer_count)));
  std::string pattern;
  for (int64_t index = 0; index < layer_count; ++index) {
    const Layer layer = Layer::At(config, index);
    EXPECT_TRUE(IsOk(layer.status()));
    EXPECT_EQ(Plan(layer).status().code(), layer->rotates != 0 ? SIMDROPE_OK : SIMDROPE_NO_ROPE);
    pattern += layer->rotates != 0 ? std::to_string(layer->same_plan_as) : ".";
  }
  return pattern;
}

void ExpectValue(const Layer& layer, const std::string& key, const Json::Value& expected) {
  ASSERT_TRUE(IsOk(layer.status()));
  const Plan plan(layer);
  const auto to_double = [](int64_t value) { return static_cast<double>(value); };
  const std::map<std::string, double> numbers = {
      {"amplitude", plan.amplitude()},
      {"base", layer->settings.base},
      {"head_dim", to_double(layer->head_dim)},
      {"kv_heads", to_double(layer->kv_heads)},
      {"max_length", to_double(plan.max_length())},
      {"query_scale_beta", layer->query_scale_beta},
      {"query_scale_offset", to_double(layer->query_scale_offset)},
      {"query_scale_period", to_double(layer->query_scale_period)},
      {"rotary_dim", to_double(plan.rotary_dim())},
      {"rotary_offset", to_double(layer->rotary_offset)},
      {"rotates", layer->rotates},
      {"softmax_multiplier", layer->softmax_multiplier}};
  const auto expect_near = [&](double actual, const Json::Value& value) {
    EXPECT_NEAR(actual, value.asDouble(), 1e-6 * std::fabs(value.asDouble())) << key;
  };
  if (key == "pairing") {
    EXPECT_EQ(plan.pairing(), ParsePairing(expected));
  } else if (key == "frequencies") {
    for (const std::string& pair : expected.getMemberNames())
      expect_near(plan.frequencies()[std::stoi(pair)], expected[pair]);
  } else {
    expect_near(numbers.at(key), expected);
  }
}

int64_t CountRotatedElements(const Layer& layer) {
  const Plan plan(layer);
  EXPECT_TRUE(IsOk(plan.status()));
  if (!plan.status().ok()) return 0;
  return 2 * std::count_if(plan.frequencies(), plan.frequencies() + plan.rotary_dim() / 2,
                           [](double frequency) { return frequency != 0; });
}

void CheckCase(Json::Value test_case) {
  const auto extract = [&](const char* key) {
    Json::Value value;
    test_case.removeMember(key, &value);
    return value;
  };
  SCOPED_TRACE(extract("description").asString());
  const std::string text = extract("config").toStyledString();
  const Pairing pairing = ParsePairing(extract("pairing_argument"));
  const Config config(text, pairing);
  const Json::Value index = extract("layer");
  const Json::Value type = extract("type");
  const int64_t length = extract("length").asInt64();
  const auto create_layer = [&](const Config& source) {
    return index.isNull() ? Layer(source, type.isNull() ? nullptr : type.asCString(), length)
                          : Layer::At(source, index.asInt64(), length);
  };
  const Layer layer = create_layer(config);
  EXPECT_FALSE(test_case.empty());
  for (const std::string& key : test_case.getMemberNames()) {
    const Json::Value& expected = test_case[key];
    if (key == "layers") {
      EXPECT_EQ(FormatLayerPattern(config), expected.asString());
    } else if (key == "widths") {
      EXPECT_EQ(CountRotatedElements(create_layer(Config(text, pairing, kWidthFromConfig))),
                expected[0].asInt64());
      EXPECT_EQ(CountRotatedElements(create_layer(Config(text, pairing, kWidthFromTransformers))),
                expected[1].asInt64());
    } else if (key == "error") {
      EXPECT_TRUE(HasError(layer.status(), expected.asString()));
      EXPECT_EQ(layer.status().code() == SIMDROPE_NO_ROPE,
                expected.asString().find("no RoPE") != std::string::npos);
    } else {
      ExpectValue(layer, key, expected);
    }
  }
}

using SmallConfigsTest = testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(File, SmallConfigsTest,
                         testing::Values("keys", "layers", "redundant_keys", "rules", "widths"));

TEST_P(SmallConfigsTest, MatchesTheExpectedValues) {
  Json::Value cases;
  std::ifstream(std::string(SIMDROPE_SMALL_CONFIGS "/") + GetParam() + ".json") >> cases;
  ASSERT_GT(cases.size(), 10U);
  for (const Json::Value& test_case : cases) CheckCase(test_case);
}

}  // namespace
}  // namespace simdrope::test
