// The rotation kernels: the order of operations, non-finite values, and pairs with frequency 0.
#include <cmath>

#include "support/apply_out_of_place.h"
#include "support/scenario.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(RotateTest);

// ISAs give the same bits only if each rounds the product with cos and fuses the product with sin.
TEST_P(RotateTest, FusesTheProductWithSin) {
  if (!PromisesSameBits(GetParam())) GTEST_SKIP() << "no FMA";
  constexpr int kPairCount = 37;
  float cos[kPairCount], sin[kPairCount], x[2 * kPairCount], y[2 * kPairCount];
  for (int i = 0; i < 2 * kPairCount; ++i) x[i] = std::tan(static_cast<float>(i));
  for (const simdrope_pairing pairing : kPairings) {
    const Plan plan = MakePlan(int64_t{2} * kPairCount, pairing);
    ASSERT_TRUE(IsOk(
        plan.FillTable(simdrope_table_planes(cos, sin, SIMDROPE_F32, 1, kPairCount), From(9, 1))));
    ASSERT_TRUE(IsOk(plan.Apply({Dense(x, y, 1, 1, plan.rotary_dim())}, From(9, 1))));
    for (int i = 0; i < kPairCount; ++i) {
      const int a = pairing == kHalf ? i : 2 * i;
      const int b = pairing == kHalf ? i + kPairCount : a + 1;
      EXPECT_EQ(y[a], std::fma(-x[b], sin[i], x[a] * cos[i]));
      EXPECT_EQ(y[b], std::fma(x[a], sin[i], x[b] * cos[i]));
    }
  }
}

// Infinities, and NaNs with the smallest and the largest payloads.
std::vector<uint32_t> ListNonFiniteBits(simdrope_type type) {
  const uint32_t infinity = Encode(type, INFINITY);
  const uint32_t sign = Encode(type, -0.0);
  return {infinity, sign | infinity, infinity + 1, Encode(type, NAN), sign - 1, sign | (sign - 1)};
}

void ExpectOnlyOnePairIsNotFinite(const GuardedArray& dst, PairIndex pair) {
  for (int64_t i = 0; i < dst.count(); ++i) {
    ASSERT_EQ(std::isfinite(dst.Get(i)), i != pair.first && i != pair.second) << "element " << i;
  }
}

TEST_P(RotateTest, NonFiniteInputAffectsOnlyItsPair) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const int64_t pair_count : {3, 20, 64}) {
      const Plan plan = MakePlan(2 * pair_count, pairing);
      const PairIndex pair = LocatePair(pairing, pair_count, pair_count - 2);
      for (const uint32_t non_finite_bits : ListNonFiniteBits(types.src)) {
        for (const int64_t element : {pair.first, pair.second}) {
          GuardedArray src(types.src, std::vector<double>(static_cast<size_t>(2 * pair_count), 1));
          src.SetBits(element, non_finite_bits);
          ExpectOnlyOnePairIsNotFinite(ApplyOutOfPlace(plan, src, types.dst, 2 * pair_count, 0),
                                       pair);
          ExpectOnlyOnePairIsNotFinite(ApplyOutOfPlace(plan, src, types.dst, 2 * pair_count, 5),
                                       pair);
        }
      }
    }
  });
}

TEST_P(RotateTest, NonFiniteTableValueAffectsOnlyItsPair) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    const GuardedArray src(types.src, std::vector<double>(128, 1));
    for (const simdrope_type type : kTypes) {
      for (const uint32_t non_finite_bits : ListNonFiniteBits(type)) {
        GuardedArray row(type, std::vector<double>(128, 0.5));
        row.SetBits(9, non_finite_bits);
        const Table table = simdrope_table_cos_sin(row.GetAddress(0), type, 1, 64);
        ExpectOnlyOnePairIsNotFinite(
            ApplyOutOfPlace(MakePlan(128, pairing), src, types.dst, 128, 0, &table),
            LocatePair(pairing, 64, 9));
      }
    }
  });
}

SIMDROPE_ISA_SUITE(ZeroFrequencyTest);

TEST_P(ZeroFrequencyTest, MatchesOracleAtAnyAmplitude) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const double proportion : {0.0, 0.1, 0.25, 0.99}) {
      Scaling rule = simdrope_scaling_of(SIMDROPE_PROPORTIONAL, 1, 0);
      rule.proportion = proportion;
      Scenario scenario(160, pairing, types);
      scenario.settings.scaling = &rule;
      scenario.tensors = {{types, 2, 3, 5}, {types, 2, 0, 0, true}};
      EXPECT_TRUE(MatchesOracle(scenario, GetParam())) << proportion;
      scenario.settings.amplitude = 2;
      EXPECT_TRUE(MatchesOracle(scenario, GetParam())) << proportion;
    }
  });
}

// Rotating a pair that holds an infinity by an angle of 0 would make its other element NaN.
TEST_P(ZeroFrequencyTest, CopiesPairsUnchanged) {
  Scaling rule = simdrope_scaling_of(SIMDROPE_PROPORTIONAL, 1, 0);
  rule.proportion = 0.25;
  Settings settings = simdrope_settings_of(512, kHalf, 1e6);
  settings.scaling = &rule;
  std::vector<float> x(512);
  x[0] = 1;
  x[64] = INFINITY;
  std::vector<float> y(512, 7);
  ASSERT_TRUE(IsOk(MakePlan(settings).Apply({Dense(x.data(), y.data(), 1, 1, 512)}, From(1, 1))));
  EXPECT_NEAR(y[256], std::sin(1), kAngleBound);
  y[0] = 1;
  y[256] = 0;
  EXPECT_EQ(y, x);
}

}  // namespace
}  // namespace simdrope::test
