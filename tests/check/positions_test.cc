// The validation of floating-point positions.
#include <cmath>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

TEST(PositionArgumentsTest, RejectsInvalidFloatingPointPositions) {
  const Plan plan(2, kHalf, 10000);
  float x[] = {1, 2};
  for (const float position : {NAN, INFINITY, -INFINITY, 0x1p31F}) {
    EXPECT_TRUE(
        HasError(plan.Apply({Dense(x, 1, 1, 2)}, Ids(&position, 1, 1)), "outside int32's range"));
  }
  const float row[] = {1, 0};
  const Table table = simdrope_table_complex(row, SIMDROPE_F32, 1, 1);
  Options options = Part(0, 1);
  options.table = &table;
  EXPECT_TRUE(HasError(plan.Apply({Dense(x, 1, 1, 2)}, Ids(&row[1], 1, 1), options),
                       "row indices must be integers"));
  EXPECT_EQ(x[0], 1);
}

}  // namespace
}  // namespace simdrope::test
