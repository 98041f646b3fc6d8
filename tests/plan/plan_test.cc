// Plan creation and the validation of its settings.
#include <cmath>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

Status CreatePlan(const Settings& settings) { return Plan(settings).status(); }

Settings MakeLlamaSettings() { return simdrope_settings_of(128, kHalf, 500000); }

TEST(PlanTest, ReportsItsSettings) {
  Settings settings = MakeLlamaSettings();
  settings.amplitude = 1.25;
  const Plan plan(settings);
  EXPECT_EQ(plan.rotary_dim(), 128);
  EXPECT_EQ(plan.pairing(), kHalf);
  EXPECT_EQ(plan.amplitude(), 1.25);
  EXPECT_EQ(plan.frequencies()[0], 1);
  EXPECT_DOUBLE_EQ(plan.frequencies()[32], 1 / std::sqrt(500000.0));
}

TEST(PlanTest, CopiesTheFrequencies) {
  double frequencies[] = {0.5, -3};
  Settings settings = simdrope_settings_of(4, kHalf, NAN);
  settings.frequencies = frequencies;
  const Plan plan(settings);
  frequencies[1] = INFINITY;
  EXPECT_EQ(plan.frequencies()[1], -3);
  EXPECT_TRUE(HasError(CreatePlan(settings), "settings.frequencies[1] is inf"));
}

TEST(PlanTest, RejectsInvalidSettings) {
  for (const int64_t rotary_dim :
       {int64_t{-2}, int64_t{0}, int64_t{127}, int64_t{16386}, int64_t{1} << 32}) {
    EXPECT_TRUE(HasError(Plan(rotary_dim, kHalf, 1e4).status(),
                         "rotary_dim is " + std::to_string(rotary_dim)));
  }
  EXPECT_TRUE(HasError(Plan(128, simdrope_pairing{}, 1e4).status(), "pairing is 0"));
  for (const double invalid_value : {0.0, -1.0, double{INFINITY}, double{NAN}, 1e-300}) {
    EXPECT_TRUE(HasError(Plan(128, kHalf, invalid_value).status(), "settings.base is"));
    Settings settings = MakeLlamaSettings();
    settings.amplitude = invalid_value;
    EXPECT_TRUE(HasError(CreatePlan(settings), "settings.amplitude is"));
  }
  EXPECT_TRUE(HasError(CreatePlan(Settings{}), "settings.size is 0"));
}

TEST(PlanTest, RejectsNullPointers) {
  const Settings settings = MakeLlamaSettings();
  simdrope_plan* plan = nullptr;
  EXPECT_EQ(simdrope_plan_create(nullptr, &plan, nullptr), SIMDROPE_INVALID_ARGUMENT);
  EXPECT_EQ(simdrope_plan_create(&settings, nullptr, nullptr), SIMDROPE_INVALID_ARGUMENT);
  EXPECT_EQ(simdrope_plan_isa(nullptr), nullptr);
  simdrope_plan_destroy(nullptr);
}

TEST(PlanTest, ReturnsItsCreationErrorFromEveryCall) {
  EXPECT_TRUE(HasError(Plan(3, kHalf, 1e4).Apply({}, From(0, 0)), "rotary_dim is 3"));
}

}  // namespace
}  // namespace simdrope::test
