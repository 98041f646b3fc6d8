// Published models' configs, which are kept outside the repository. The tests are skipped if they
// are absent.
#include <json/json.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <regex>
#include <set>
#include <stdexcept>
#include <utility>

#include "simdrope/config.hpp"
#include "support/each_isa.h"

namespace simdrope::test {
namespace {

class RealConfigsTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* name : {"configs", "more-configs"}) {
      const auto directory = std::filesystem::path(SIMDROPE_REAL_CONFIGS) / name;
      if (!std::filesystem::exists(directory))
        GTEST_SKIP() << "the directory " << directory << " does not exist";
      for (const auto& entry : std::filesystem::directory_iterator(directory)) {
        if (entry.path().extension() == ".json")
          std::ifstream(entry.path()) >> files_[entry.path().stem().string()];
      }
    }
  }

  Layer ReadLayer(const std::string& name, const char* layer_type = nullptr, int64_t length = 0,
                  simdrope_pairing pairing = {}) {
    return Layer(Config(files_.at(name)["config"].toStyledString(), pairing), layer_type, length);
  }

  Plan MakePlan(const std::string& name, const char* layer_type = nullptr, int64_t length = 0) {
    const Layer layer = ReadLayer(name, layer_type, length);
    if (!layer.status().ok()) throw std::runtime_error(name + ": " + layer.status().message());
    return Plan(layer);
  }

  double ReadFrequency(const std::string& name, int64_t length, size_t pair) {
    const Plan plan = MakePlan(name, nullptr, length);
    return plan.frequencies()[pair];
  }

  std::map<std::string, Json::Value> files_;
};

void ExpectPlan(const Layer& layer, const Json::Value& expected) {
  const Plan plan(layer);
  ASSERT_TRUE(IsOk(plan.status()));
  EXPECT_EQ(plan.pairing(), expected["pairing"] == "half" ? kHalf : kInterleaved);
  EXPECT_NEAR(plan.amplitude(), expected["amplitude"].asDouble(), 1e-12);
  ASSERT_EQ(plan.rotary_dim(), 2 * expected["frequencies"].size());
  const double* frequency = plan.frequencies();
  for (const Json::Value& expected_frequency : expected["frequencies"])
    EXPECT_NEAR(*frequency++, expected_frequency.asDouble(), 1e-5 * expected_frequency.asDouble());
}

TEST_F(RealConfigsTest, MatchesTransformers) {
  int checked_count = 0;
  for (const auto& [name, file] : files_) {
    if (file["config"]["model_type"] == "chatglm") continue;  // uses custom model code
    for (const Json::Value& expected : file["expected"]) {
      SCOPED_TRACE(name);
      const Json::Value& type = expected["layer_type"];
      ExpectPlan(ReadLayer(name, type.isNull() ? nullptr : type.asCString(),
                           expected["seq_len"].asInt64()),
                 expected);
      ++checked_count;
    }
  }
  EXPECT_GT(checked_count, 30);
}

// Simulates a user who follows each error message's advice, taking the requested values from
// `expected`.
Layer FollowAdvice(const Json::Value& file, const Json::Value& expected) {
  Pairing pairing = {};
  const char* type = nullptr;
  int64_t length = 0;
  for (int attempt = 0;; ++attempt) {
    Layer layer(Config(file["config"].toStyledString(), pairing), type, length);
    const std::string message = layer.status().message();
    EXPECT_FALSE(std::regex_search(
        message, std::regex(R"(\b(add|delete|keep|remove|drop|edit)\b)", std::regex::icase)))
        << message;
    const auto has_advice = [&](const char* advice) {
      return attempt < 3 && message.find(advice) != std::string::npos;
    };
    if (has_advice("Give the pairing")) {
      pairing = expected["pairing"] == "interleaved" ? kInterleaved : kHalf;
    } else if (has_advice("give a layer type") && expected["layer_type"].isString()) {
      type = expected["layer_type"].asCString();
    } else if (has_advice("give the length")) {
      length = expected["seq_len"].isNull() ? 100 : expected["seq_len"].asInt64();
    } else {
      // Without expected values, only a known model type, which needs no pairing, may give a plan.
      EXPECT_FALSE(layer.status().ok() && expected.isNull() && pairing != Pairing{});
      return layer;
    }
  }
}

TEST_F(RealConfigsTest, FollowingErrorAdviceNeverGivesAnIncorrectPlan) {
  for (const auto& [name, file] : files_) {
    SCOPED_TRACE(name);
    if (file["expected"].isNull()) FollowAdvice(file, {});
    for (const Json::Value& expected : file["expected"]) {
      if (const Layer layer = FollowAdvice(file, expected); layer.status().ok())
        ExpectPlan(layer, expected);
    }
  }
  EXPECT_EQ(FollowAdvice(files_.at("kimi-k3"), {}).status().code(), SIMDROPE_NO_ROPE);
  EXPECT_TRUE(HasError(FollowAdvice(files_.at("mistral-large-4"), {}).status(), "learned"));
  const Config learned(files_.at("mistral-large-4")["config"].toStyledString());
  EXPECT_TRUE(HasError(Layer::At(learned, 0).status(), "learned"));
  EXPECT_TRUE(HasError(ReadLayer("command-r7b").status(), "give a layer's index"));
}

TEST_F(RealConfigsTest, GivesTheSamePlansByLayerIndexAndByType) {
  for (const auto& [name, file] : files_) {
    const Config config(file["config"].toStyledString());
    if (file["expected"].isNull() || !config.status().ok()) continue;
    SCOPED_TRACE(name);
    int64_t layer_count = 0;
    ASSERT_TRUE(IsOk(config.CountLayers(layer_count)));
    std::set<std::vector<double>> by_index;
    std::set<std::vector<double>> by_type;
    const auto add_frequencies = [](const Layer& layer, std::set<std::vector<double>>& plans) {
      const Plan plan(layer);
      if (plan.status().code() != SIMDROPE_NO_ROPE)
        plans.emplace(plan.frequencies(), plan.frequencies() + plan.rotary_dim() / 2);
    };
    for (int64_t index = 0; index < layer_count; ++index)
      add_frequencies(Layer::At(config, index, 1), by_index);
    for (const Json::Value& expected : file["expected"])
      add_frequencies(
          Layer(config,
                expected["layer_type"].isNull() ? nullptr : expected["layer_type"].asCString(), 1),
          by_type);
    EXPECT_EQ(by_index, by_type);
  }
}

TEST_F(RealConfigsTest, FollowsTheConfigWhereTransformersDiffers) {
  EXPECT_NEAR(MakePlan("deepseek-r1-0528-qwen3-8b").amplitude(), 1, 1e-12);
  EXPECT_EQ(MakePlan("minimax-m2.7").rotary_dim(), 64);
  EXPECT_EQ(MakePlan("gpt-j-6b").pairing(), kInterleaved);
  EXPECT_EQ(MakePlan("gpt-j-6b").rotary_dim(), 64);
  EXPECT_NEAR(ReadFrequency("phi-3-vision-128k", 4097, 0), 1 / 1.03, 1e-7);
  EXPECT_NEAR(ReadFrequency("phi-3.5-moe", 4097, 0), 1 / 1.02, 1e-7);
  EXPECT_DOUBLE_EQ(MakePlan("phi-3.5-moe", nullptr, 1).amplitude(), 1.243163121016122);
  for (const auto& [length, base] : {std::pair{100, 1e6}, {65536, 3052773.67}, {100, 1e6}}) {
    EXPECT_NEAR(std::pow(ReadFrequency("internlm2.5-7b", length, 32), -2), base, 0.01);
  }
}

TEST_F(RealConfigsTest, RejectsCustomModelsEvenWithAPairing) {
  for (const auto& [name, expected_message] : {std::pair{"glm-4-9b-chat-1m", "original_rope"},
                                               {"mimo-v2.6-pro", "swa_rope_theta"},
                                               {"phi-2-msft", "has no"},
                                               {"phi-3-small-8k", "rope_embedding_base"},
                                               {"qwen-7b", "use_dynamic_ntk"},
                                               {"step-3.5-flash", "partial_rotary_factors"}}) {
    EXPECT_FALSE(ReadLayer(name).status().ok()) << name;
    EXPECT_TRUE(HasError(ReadLayer(name, nullptr, 100, kHalf).status(), expected_message));
  }
}

TEST_F(RealConfigsTest, ReportsHeadSizesAndSoftmaxMultiplier) {
  const auto get_sizes = [&](const char* name, const char* layer_type = nullptr) {
    const Layer layer = ReadLayer(name, layer_type);
    return std::vector{layer->heads, layer->kv_heads, layer->head_dim, layer->rotary_offset};
  };
  using Sizes = std::vector<int64_t>;
  EXPECT_EQ(get_sizes("deepseek-v3.1"), (Sizes{128, 128, 192, 128}));
  EXPECT_EQ(get_sizes("deepseek-v4-flash", "main"), (Sizes{64, 1, 512, 448}));
  EXPECT_EQ(get_sizes("gemma-4-31b", "full_attention"), (Sizes{32, 4, 512, 0}));
  EXPECT_EQ(get_sizes("gemma-4-31b", "sliding_attention"), (Sizes{32, 16, 256, 0}));
  EXPECT_EQ(get_sizes("laguna-s2.1", "sliding_attention"), (Sizes{72, 8, 128, 0}));
  const Layer deepseek = ReadLayer("deepseek-v3.1");
  const Layer ministral = ReadLayer("ministral-3-3b-reasoning-2512");
  EXPECT_NEAR(deepseek->softmax_multiplier, 1.873854, 1e-6);
  EXPECT_EQ(ministral->softmax_multiplier, 1);
}

TEST_F(RealConfigsTest, RoundRobinAssignsTheLastPairsToTheTimeAxis) {
  const Plan plan = MakePlan("qwen3-vl-30b-a3b");
  for (int pair = 0; pair < 64; ++pair)
    EXPECT_EQ(plan.axis_of_pair()[pair], pair < 60 ? pair % 3 : 0);
}

}  // namespace
}  // namespace simdrope::test
