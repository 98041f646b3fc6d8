// The sequence length up to which a plan's frequencies are valid.
#include <algorithm>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

const double kShortFactors[] = {1, 1};
const double kLongFactors[] = {2, 4};

TEST(MaxLengthTest, IsTheLengthForWhichTheFrequenciesAreValid) {
  const auto get_max_length = [](const Scaling& scaling) {
    return Plan(4, kHalf, 1e4, scaling).max_length();
  };
  EXPECT_EQ(get_max_length(DynamicNtkScaling(2, 4096, 100)), 4096);
  EXPECT_EQ(get_max_length(DynamicNtkScaling(2, 4096, 5000)), 5000);
  EXPECT_EQ(get_max_length(LongRopeScaling(2, 4096, 100, kShortFactors, kLongFactors)), 4096);
  EXPECT_EQ(get_max_length(LongRopeScaling(2, 4096, 4097, kShortFactors, kLongFactors)), 0);
  EXPECT_EQ(get_max_length(YarnScaling(2, 4096)), 0);

  const Scaling dynamic = DynamicNtkScaling(2, 4096, 4096);
  Settings settings = SettingsOf(4, kHalf, 1e4);
  settings.scaling = &dynamic;
  for (const int64_t max_length : {int64_t{7}, INT64_MAX}) {
    settings.max_length = max_length;
    EXPECT_EQ(Plan(settings).max_length(), std::min<int64_t>(max_length, 4096));
  }
  settings.max_length = -1;
  EXPECT_TRUE(HasError(Plan(settings).status(), "max_length is -1"));
}

TEST(MaxLengthTest, LimitsEveryKindOfPosition) {
  for (const Scaling& scaling : {DynamicNtkScaling(2, 4096, 4096),
                                 LongRopeScaling(2, 4096, 4096, kShortFactors, kLongFactors)}) {
    const Plan plan(4, kHalf, 1e4, scaling);
    float x[8] = {};
    float table_data[8] = {};
    const Tensor tensor = Dense(x, 2, 1, 4);
    const Table table = CosSinTable(table_data, 2, 2);
    const int64_t ids[] = {65534, 65535};
    const double float_ids[] = {0, 65535};
    for (const Positions& too_large :
         {From(65534, 2), Constant(65535, 2), FromEach(ids, 1, 2), Ids(float_ids, 1, 2)}) {
      EXPECT_TRUE(
          HasError(plan.Apply({tensor}, too_large),
                   "position 65535, but this plan's frequencies are for a length of at most "
                   "4096. Make the plan for a length of 65536 or more"));
      EXPECT_TRUE(
          HasError(plan.Apply({tensor}, too_large), "the cached keys must then be computed again"));
      EXPECT_TRUE(HasError(plan.FillTable(table, too_large), "Make the plan for a length"));
    }
    EXPECT_TRUE(IsOk(plan.Apply({tensor}, From(4094, 2))));
    EXPECT_TRUE(HasError(plan.Apply({tensor}, From(4095, 2)), "a length of 4097"));
    EXPECT_TRUE(HasError(plan.Apply({tensor}, From(INT32_MAX, 2)), "to 2147483647"));
    EXPECT_TRUE(IsOk(plan.Shift({tensor}, Constant(5000, 2))));

    // A table replaces the plan's frequencies, so max_length does not apply.
    Table long_table = table;
    long_table.rows = 70000;
    long_table.row_stride = 0;
    Options options;
    options.table = &long_table;
    EXPECT_TRUE(IsOk(plan.Apply({tensor}, From(65534, 2), options)));
  }
}

}  // namespace
}  // namespace simdrope::test
