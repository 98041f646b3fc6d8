// Each kind of norm, before and after the rotation, and the scale.
#include <utility>

#include "support/oracle.h"
#include "support/scenario.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(NormTest);

TEST_P(NormTest, MatchesOracleForEachWeightTypeAndHeadDim) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    const NormSpec norms[] = {
        {}, {SIMDROPE_F32}, {SIMDROPE_BF16, true}, {SIMDROPE_F16, false, 0.5}};
    for (const int64_t suffix_size : {0, 1, 17, 122, 250, 2042}) {
      Scenario scenario(6, pairing, types);
      scenario.token_count = 1;
      scenario.guard = suffix_size % 2 == 0 ? Guard::kAfter : Guard::kBefore;
      scenario.tensors.clear();
      for (const NormSpec& norm : norms)
        scenario.tensors.push_back(
            {types, suffix_size < 200 ? 18 : 2, 0, suffix_size, norm.add_one, {}, {}, norm});
      scenario.tensors[1].scale = 0.088F;
      scenario.tensors[3].rotate = false;
      EXPECT_TRUE(MatchesOracle(scenario, GetParam())) << suffix_size;
    }
  });
}

TEST_P(NormTest, ScaleAppliesToTheWholeHead) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    Scenario scenario(64, pairing, types);
    scenario.tensors = {{types, 3, 128, 1, true, {}, {}, {}, {}, -0.072F}};
    EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
  });
}

NormSpec MakeNormSpec(simdrope_norm_kind kind, simdrope_type weights = SIMDROPE_F32) {
  return {weights, false, 1e-6, kind};
}

// Covers each strip width, the unrolled sums, and more heads and tokens than a tile holds.
TEST_P(NormTest, MatchesOracleForEachRotaryDimInAndOutOfPlace) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const int64_t rotary_dim :
         {2, 16, 30, 32, 40, 64, 72, 96, 112, 128, 160, 256, 320, 2048}) {
      Scenario scenario(rotary_dim, pairing, types);
      scenario.token_count = rotary_dim <= 64 ? 5 : 2;
      const int64_t head_count = rotary_dim <= 16 ? 67 : rotary_dim <= 256 ? 17 : 3;
      scenario.tensors = {{types, head_count, 0, 0, true, {}, {}, MakeNormSpec(SIMDROPE_RMS_NORM)},
                          {types,
                           1,
                           0,
                           0,
                           false,
                           {Order::kHeadMajor},
                           {},
                           MakeNormSpec(SIMDROPE_RMS_NORM, types.src)}};
      EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
    }
  });
}

TEST_P(NormTest, MatchesOracleForEachKindBeforeAndAfterRotation) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const simdrope_norm_kind kind : {SIMDROPE_RMS_NORM, SIMDROPE_LAYER_NORM}) {
      Scenario scenario(32, pairing, types);
      scenario.part_count = 3;
      scenario.tensors.clear();
      for (int choice = 0; choice < 8; ++choice) {
        NormSpec norm = MakeNormSpec(kind, kTypes[choice % 3]);
        norm.biases = (choice & 1) != 0;
        norm.per_head = (choice & 2) != 0;
        norm.after_rotation = (choice & 4) != 0;
        scenario.tensors.push_back(
            {types, choice == 3 ? 30 : 3, 0, 48, true, {}, {}, norm, {}, -0.3F});
      }
      EXPECT_TRUE(MatchesOracle(scenario, GetParam())) << kind;
    }
  });
}

// mean(x^2) - mean(x)^2 would lose every digit here.
TEST_P(NormTest, LayerNormIsAccurateForSmallVarianceAndLargeMean) {
  float x[] = {4095, 4097, 4095, 4097};
  const Norm norm = LayerNorm<float>(nullptr, 4, 0);
  Tensor tensor = Dense(x, 1, 1, 4);
  tensor.norm = &norm;
  ASSERT_TRUE(IsOk(MakePlan(4, kHalf).Apply({tensor}, From(0, 1))));
  EXPECT_EQ(std::vector<float>(x, x + 4), (std::vector<float>{-1, 1, -1, 1}));
}

TEST_P(NormTest, TokenNormGivesSameBitsForAnyLayoutAndPartCount) {
  for (const auto& [head_count, head_dim] :
       {std::pair<int64_t, int64_t>{128, 128}, {8, 2048}, {200, 6}}) {
    Scenario scenario(head_dim, kHalf, kConversions[2]);
    scenario.tensors = {
        {kConversions[2],
         head_count,
         0,
         0,
         true,
         {},
         {},
         MakeNormSpec(SIMDROPE_TOKEN_RMS_NORM, SIMDROPE_BF16)},
        {kConversions[0], 3, 0, 0, true, {}, {}, MakeNormSpec(SIMDROPE_TOKEN_RMS_NORM)}};
    for (const int64_t token_count : {1, 3}) {
      scenario.token_count = token_count;
      scenario.part_count = 1;
      const Bits expected = ComputeOutputBits(scenario, GetParam());
      scenario.part_count = 7;
      scenario.tensors[0].src.order = token_count == 1 ? Order::kReversed : Order::kHeadMajor;
      EXPECT_EQ(ComputeOutputBits(scenario, GetParam()), expected);
    }
  }
}

// Runs `norm` on two bf16 heads of ones, with `first_element` at index 0. Returns whether each
// output is non-finite.
std::vector<bool> FindNonFiniteOutputs(const Plan& plan, const Norm& norm, double first_element) {
  const int64_t head_dim = plan.rotary_dim();
  GuardedArray x(SIMDROPE_BF16, std::vector<double>(static_cast<size_t>(2 * head_dim), 1));
  x.Set(0, first_element);
  Tensor tensor = simdrope_dense(x.GetAddress(0), SIMDROPE_BF16, 1, 2, head_dim);
  tensor.norm = &norm;
  EXPECT_TRUE(IsOk(plan.Apply({tensor}, From(3, 1))));
  std::vector<bool> is_non_finite;
  for (int64_t i = 0; i < x.count(); ++i) is_non_finite.push_back(!std::isfinite(x.Get(i)));
  return is_non_finite;
}

TEST_P(NormTest, NanPropagatesOnlyToElementsNormalisedWithIt) {
  const Plan plan = MakePlan(64, kHalf);
  std::vector<bool> first_head(128);
  std::fill_n(first_head.begin(), 64, true);
  for (const Norm& norm :
       {RmsNorm(1e-6), AfterRotation(RmsNorm(1e-6)), LayerNorm<float>(nullptr, 64, 1e-6)}) {
    EXPECT_EQ(FindNonFiniteOutputs(plan, norm, NAN), first_head);
    const std::vector<bool> after_infinity = FindNonFiniteOutputs(plan, norm, INFINITY);
    EXPECT_TRUE(after_infinity[0]);
    EXPECT_EQ(std::count(after_infinity.begin() + 64, after_infinity.end(), true), 0);
  }
  EXPECT_EQ(FindNonFiniteOutputs(plan, TokenRmsNorm<float>(nullptr, 128, 1e-6), NAN),
            std::vector<bool>(128, true));
}

// Rounding to bf16 could carry the NaN's low bits into the sign bit, and give a zero.
TEST_P(NormTest, NanWeightGivesNonFiniteOutput) {
  for (const simdrope_pairing pairing : kPairings) {
    GuardedArray weights(SIMDROPE_F32, std::vector<double>(64, 1));
    weights.SetBits(0, 0x7FFFFFFF);
    const std::vector<bool> is_non_finite = FindNonFiniteOutputs(
        MakePlan(64, pairing), simdrope_rms_norm(weights.GetAddress(0), SIMDROPE_F32, 1e-6), 1);
    EXPECT_TRUE(is_non_finite[0] && is_non_finite[pairing == kHalf ? 32 : 1]);
    EXPECT_EQ(std::count(is_non_finite.begin(), is_non_finite.end(), true), 4);
  }
}

}  // namespace
}  // namespace simdrope::test
