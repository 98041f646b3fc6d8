#include "support/oracle.h"
#include "support/scenario.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(HadamardTest);

TEST_P(HadamardTest, MatchesOracleForEachGroupSize) {
  for (const int group_size : {32, 64, 128, 256, 512}) {
    for (const TypePair types :
         {kConversions[0], kConversions[2], kConversions[3], kRareConversions[0]}) {
      Scenario scenario(group_size, group_size == 64 ? kInterleaved : kHalf, types);
      scenario.token_count = group_size == 32 ? 9 : 1;
      scenario.tensors = {
          {types, 2, 0, 0, true, {}, {}, NormSpec{SIMDROPE_F32}},
          {types, 1, 0, group_size, false, {}, {Order::kHeadMajor, 1}, {}, {}, 1, false},
          {types, 1, 0, 0, true, {}, {}, {}, {}, 1, false}};
      for (TensorSpec& tensor : scenario.tensors) tensor.hadamard = group_size;
      EXPECT_TRUE(MatchesOracle(scenario, GetParam())) << group_size;
    }
  }
}

TEST_P(HadamardTest, UsesSylvesterOrderAndPreservesLength) {
  std::vector<float> x(128);
  x[1] = 8;
  x[64 + 34] = 16;
  Tensor tensor = Dense(x.data(), 1, 1, 128);
  tensor.rotate = 0;
  tensor.hadamard = 64;
  ASSERT_TRUE(IsOk(MakePlan(2, kHalf).Apply({tensor}, From(0, 1))));
  for (size_t i = 0; i < 64; ++i) {
    EXPECT_EQ(x[i], i % 2 == 0 ? 1 : -1) << i;
    EXPECT_EQ(x[64 + i], (i / 2 % 2 == 1) == (i >= 32) ? 2 : -2) << i;
  }
}

TEST_P(HadamardTest, RestoresTheInputAfterApplyShiftAndInverse) {
  const Plan plan = MakePlan(48, kHalf);
  std::vector<float> original(64);
  for (size_t i = 0; i < original.size(); ++i) original[i] = std::sin(static_cast<float>(i * i));
  const auto make_tensor = [](std::vector<float>& x) {
    Tensor tensor = Dense(x.data(), 1, 1, 64);
    tensor.hadamard = 32;
    return tensor;
  };
  std::vector<float> x = original;
  Options inverse;
  inverse.direction = kInverse;
  ASSERT_TRUE(IsOk(plan.Apply({make_tensor(x)}, From(100, 1))));
  ASSERT_TRUE(IsOk(plan.Shift({make_tensor(x)}, Constant(-93, 1))));
  ASSERT_TRUE(IsOk(plan.Apply({make_tensor(x)}, From(7, 1), inverse)));
  for (size_t i = 0; i < x.size(); ++i) EXPECT_NEAR(x[i], original[i], 2e-6);
}

}  // namespace
}  // namespace simdrope::test
