// The scaling rules, against values computed from their papers' formulas.
#include <cmath>
#include <functional>
#include <utility>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

Plan MakeScaledPlan(const Scaling& scaling, int64_t rotary_dim = 128, double base = 10000) {
  Settings settings = simdrope_settings_of(rotary_dim, kHalf, base);
  settings.scaling = &scaling;
  return Plan(settings);
}

void ExpectFrequency(const Plan& plan, int pair, double expected) {
  ASSERT_TRUE(IsOk(plan.status()));
  EXPECT_NEAR(plan.frequencies()[pair], expected, 1e-6 * expected) << "pair " << pair;
}

TEST(ScalingTest, LinearDividesEveryFrequency) {
  ExpectFrequency(MakeScaledPlan(simdrope_scaling_of(SIMDROPE_LINEAR, 8, 0), 128, 1e6), 1,
                  0.1007303);
}

TEST(ScalingTest, NtkRaisesTheBase) {
  const Plan plan = MakeScaledPlan(simdrope_scaling_of(SIMDROPE_NTK, 1000, 0));
  ExpectFrequency(plan, 1, 0.776034355);
  ExpectFrequency(plan, 63, std::pow(10000.0, -63.0 / 64) / 1000);
  ExpectFrequency(MakeScaledPlan(simdrope_scaling_of(SIMDROPE_NTK, 4, 0), 2), 0, 1);
}

TEST(ScalingTest, DynamicNtkDependsOnlyOnTheCurrentLength) {
  Scaling scaling = simdrope_scaling_of(SIMDROPE_DYNAMIC_NTK, 2, 32768);
  for (const auto& [length, base] : {std::pair{100, 1e6}, {65536, 3052773.67}, {100, 1e6}}) {
    scaling.length = length;
    ExpectFrequency(MakeScaledPlan(scaling, 128, 1e6), 32, 1 / std::sqrt(base));
  }
}

TEST(ScalingTest, YarnRampsBetweenItsBounds) {
  Scaling yarn = simdrope_scaling_of(SIMDROPE_YARN, 32, 4096);
  const auto compute_unscaled = [](int pair) { return std::pow(150000.0, -pair / 32.0); };
  const Plan truncated = MakeScaledPlan(yarn, 64, 150000);
  ExpectFrequency(truncated, 8, compute_unscaled(8));
  ExpectFrequency(truncated, 13, compute_unscaled(13) * (0.5 + 0.5 / 32));
  ExpectFrequency(truncated, 18, compute_unscaled(18) / 32);
  yarn.truncate = 0;
  ExpectFrequency(MakeScaledPlan(yarn, 64, 150000), 17, 1.293187e-4);
}

TEST(ScalingTest, YarnComputesTheAmplitudeFromItsParameters) {
  Scaling yarn = simdrope_scaling_of(SIMDROPE_YARN, 64, 4096);
  EXPECT_NEAR(MakeScaledPlan(yarn).amplitude(), 1.415888, 1e-6);
  yarn.mscale = 2;
  EXPECT_NEAR(MakeScaledPlan(yarn).amplitude(), 1.415888, 1e-6);
  yarn.mscale_all_dim = 1;
  EXPECT_NEAR(MakeScaledPlan(yarn).amplitude(), 1.831777 / 1.415888, 1e-6);
  yarn.attention_factor = 1;
  EXPECT_EQ(MakeScaledPlan(yarn).amplitude(), 1);
}

TEST(ScalingTest, LongRopeSwitchesJustPastTheOriginalLength) {
  const double short_factors[] = {1, 2};
  const double long_factors[] = {4, 8};
  Scaling rule = simdrope_scaling_of(SIMDROPE_LONGROPE, 32, 4096);
  rule.short_factors = short_factors;
  rule.long_factors = long_factors;
  rule.length = 4096;
  ExpectFrequency(MakeScaledPlan(rule, 4), 1, 0.01 / 2);
  rule.length = 4097;
  ExpectFrequency(MakeScaledPlan(rule, 4), 1, 0.01 / 8);
  EXPECT_DOUBLE_EQ(MakeScaledPlan(rule, 4).amplitude(), 1.1902380714238083);
}

TEST(ScalingTest, Llama3HasThreeBands) {
  Scaling rule = simdrope_scaling_of(SIMDROPE_LLAMA3, 8, 8192);
  const Plan plan = MakeScaledPlan(rule, 128, 500000);
  ExpectFrequency(plan, 28, 3.211446e-3);
  ExpectFrequency(plan, 32, 5.248462e-4);
  ExpectFrequency(plan, 63, 3.068926e-7);
  rule.high_freq_factor = 1;  // as in Llama 4
  ExpectFrequency(MakeScaledPlan(rule, 128, 500000), 32, 1.414214e-3);
  ExpectFrequency(MakeScaledPlan(rule, 128, 500000), 63, 3.068926e-7);
}

TEST(ScalingTest, RejectsInvalidFieldsByName) {
  const auto has_error = [](simdrope_rule rule, const std::function<void(Scaling&)>& modify,
                            const char* expected_message) {
    Scaling scaling = simdrope_scaling_of(rule, 4, 4096);
    modify(scaling);
    return HasError(MakeScaledPlan(scaling).status(), expected_message);
  };
  EXPECT_TRUE(has_error({}, [](Scaling&) {}, "scaling.rule is 0"));
  EXPECT_TRUE(
      has_error(SIMDROPE_LINEAR, [](Scaling& scaling) { scaling.size = 0; }, "scaling.size is 0"));
  EXPECT_TRUE(has_error(
      SIMDROPE_LINEAR, [](Scaling& scaling) { scaling.factor = NAN; }, "scaling.factor is nan"));
  EXPECT_TRUE(has_error(
      SIMDROPE_LINEAR, [](Scaling& scaling) { scaling.factor = 1e-20; }, "after scaling"));
  EXPECT_TRUE(has_error(SIMDROPE_DYNAMIC_NTK, [](Scaling&) {}, "scaling.length is 0"));
  EXPECT_TRUE(has_error(
      SIMDROPE_YARN, [](Scaling& scaling) { scaling.original_length = 0; },
      "original_length is 0"));
  EXPECT_TRUE(has_error(
      SIMDROPE_YARN, [](Scaling& scaling) { scaling.beta_fast = 0.5; }, "beta_fast is 0.5"));
  EXPECT_TRUE(
      has_error(SIMDROPE_LONGROPE, [](Scaling& scaling) { scaling.length = 1; }, "short_factors"));
  EXPECT_TRUE(has_error(
      SIMDROPE_LLAMA3, [](Scaling& scaling) { scaling.high_freq_factor = 0; },
      "high_freq_factor is 0"));
  EXPECT_TRUE(has_error(
      SIMDROPE_PROPORTIONAL, [](Scaling& scaling) { scaling.proportion = 2; }, "proportion is 2"));
}

}  // namespace
}  // namespace simdrope::test
