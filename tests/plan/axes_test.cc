// The assignment of pairs to position axes.

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

Settings MakeSettings(const simdrope_axes& axes, int64_t rotary_dim) {
  Settings settings = simdrope_settings_of(rotary_dim, kHalf, 10000);
  settings.axes = &axes;
  return settings;
}

std::string FormatAxisIndices(const simdrope_axes& axes, int64_t rotary_dim) {
  const Plan plan(MakeSettings(axes, rotary_dim));
  std::string digits;
  for (int64_t pair = 0; pair < plan.rotary_dim() / 2; ++pair)
    digits += std::to_string(plan.axis_of_pair()[pair]);
  return digits;
}

TEST(AxisLayoutTest, AssignsAnAxisToEachPair) {
  EXPECT_EQ(FormatAxisIndices(simdrope_axes_of(SIMDROPE_BLOCKS, 2, 3, 3, 0), 16), "00111222");
  EXPECT_EQ(FormatAxisIndices(simdrope_axes_of(SIMDROPE_BLOCKS, 1, 0, 2, 1), 8), "0223");
  EXPECT_EQ(FormatAxisIndices(simdrope_axes_of(SIMDROPE_ROUND_ROBIN, 4, 2, 2, 0), 16), "01201200");
  EXPECT_EQ(FormatAxisIndices(simdrope_axes_of(SIMDROPE_ROUND_ROBIN, 3, 3, 2, 0), 16), "01201201");
}

TEST(AxisLayoutTest, AxialRestartsFrequenciesOnEachAxisAndAppliesScaling) {
  const simdrope_axes axes = simdrope_axes_of(SIMDROPE_AXIAL, 2, 4, 0, 0);
  const Scaling halved = simdrope_scaling_of(SIMDROPE_LINEAR, 2, 0);
  Settings settings = MakeSettings(axes, 12);
  settings.scaling = &halved;
  const Plan plan(settings);
  const double expected[] = {1, 0.01, 1, 0.1, 0.01, 0.001};
  for (int pair = 0; pair < 6; ++pair)
    EXPECT_DOUBLE_EQ(plan.frequencies()[pair], expected[pair] / 2);
}

TEST(AxisLayoutTest, RejectsInvalidLayouts) {
  const auto create_plan = [](const simdrope_axes& axes) {
    return Plan(MakeSettings(axes, 8)).status();
  };
  EXPECT_TRUE(HasError(create_plan(simdrope_axes_of(SIMDROPE_BLOCKS, 2, 3, 0, 0)),
                       "add up to 5, but there are 4"));
  EXPECT_TRUE(
      HasError(create_plan(simdrope_axes_of(SIMDROPE_AXIAL, 5, -1, 0, 0)), "sections[1] is -1"));
  EXPECT_TRUE(HasError(create_plan(simdrope_axes_of({}, 2, 2, 0, 0)), "layout is 0"));
  simdrope_axes per_pair = simdrope_axes_of(SIMDROPE_PER_PAIR, 0, 0, 0, 0);
  EXPECT_TRUE(HasError(create_plan(per_pair), "axis_of_pair is null"));
  const uint8_t axis_of_pair[] = {0, 1, 2, 0};
  per_pair.axis_of_pair = axis_of_pair;
  EXPECT_TRUE(HasError(create_plan(per_pair), "axis_of_pair[2] is 2"));
  per_pair.count = 5;
  EXPECT_TRUE(HasError(create_plan(per_pair), "count is 5"));
}

}  // namespace
}  // namespace simdrope::test
