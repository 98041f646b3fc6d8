// Stores into a cache by slot, and shifts of cached keys.

#include "support/scenario.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(KeyCacheTest);

Scenario MakeQkvStoreScenario(simdrope_pairing pairing, TypePair types, int64_t batch_size,
                              Order order, int64_t page_size) {
  Scenario scenario(72, pairing, types);
  scenario.batch_size = batch_size;
  scenario.token_count = 6 / batch_size;
  const SlotSpec slots = {{11, 0, -1, 5, 4, 7},
                          12 / page_size,
                          page_size,
                          batch_size == 1 ? SIMDROPE_I32 : SIMDROPE_I64};
  const NormSpec norm = {SIMDROPE_F32};
  scenario.tensors = {{{types.src, types.src}, 4, 0, 0, true, {}, {}, norm},
                      {types, 2, 0, 0, false, {}, {order, 1}, norm, slots},
                      {types, 2, 0, 3, false, {}, {order}, {}, slots, 1, false},
                      {types, 1, 5, 0, false, {}, {order}, {}, slots}};
  return scenario;
}

TEST_P(KeyCacheTest, GivesSameBitsForAnyLayoutAndPartCount) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const int64_t batch_size : {1, 2, 6}) {
      const Bits expected = ComputeOutputBits(
          MakeQkvStoreScenario(pairing, types, batch_size, Order::kTokenMajor, 12), GetParam());
      Scenario paged = MakeQkvStoreScenario(
          pairing, types, batch_size, batch_size == 2 ? Order::kTokenMajor : Order::kHeadMajor, 4);
      paged.part_count = 5;
      EXPECT_EQ(ComputeOutputBits(paged, GetParam()), expected);
    }
  });
}

TEST_P(KeyCacheTest, DuplicateSlotAffectsOnlyItsRow) {
  const std::vector<float> k = {1, 2, 3, 4, 5, 6};
  std::vector<float> cache(6, 9);
  const int32_t values[] = {0, 2, 0};
  const Slots slots = simdrope_slots_of(values, SIMDROPE_I32, 3, 1, 3);
  ASSERT_TRUE(IsOk(MakePlan(2, kHalf).Apply(
      {IntoCache(Dense(k.data(), cache.data(), 3, 1, 2), cache.data(), slots)}, Constant(0, 3))));
  EXPECT_EQ(std::vector<float>(cache.begin() + 2, cache.end()), (std::vector<float>{9, 9, 3, 4}));
}

TEST_P(KeyCacheTest, ShiftsByConstantOrPerTokenDeltas) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    Scenario scenario(72, pairing, types);
    scenario.is_shift = true;
    scenario.settings.amplitude = 1.3;
    scenario.batch_size = 2;
    scenario.token_count = 3;
    scenario.tensors = {{types, 2, 0, 8, true, {Order::kHeadMajor}},
                        {types, 2},
                        {{types.dst, types.dst},
                         2,
                         0,
                         0,
                         true,
                         {},
                         {Order::kHeadMajor},
                         {},
                         SlotSpec{{7, -1, 0, 2, 3, 5}, 2, 4}}};
    scenario.kind = SIMDROPE_CONSTANT;
    scenario.positions = {-93};
    EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
    scenario.kind = SIMDROPE_IDS;
    scenario.positions = {-5, 0, 0, 1000000, 0, 1};
    scenario.part_count = 2;
    EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
  });
}

TEST_P(KeyCacheTest, ZeroShiftDoesNotModifyItsRow) {
  std::vector<float> k = {INFINITY, -0.0F, 1, 0};
  const int32_t deltas[] = {0, 1};
  ASSERT_TRUE(IsOk(MakePlan(2, kHalf).Shift({Dense(k.data(), 2, 1, 2)}, Ids(deltas, 1, 2))));
  EXPECT_TRUE(k[1] == 0 && std::signbit(k[1]));
  EXPECT_NEAR(k[3], std::sin(1), kAngleBound);
}

TEST_P(KeyCacheTest, ShiftDoesNotApplyTheAmplitudeAgain) {
  const Scaling yarn = simdrope_scaling_of(SIMDROPE_YARN, 4, 4096);
  for (const simdrope_pairing pairing : kPairings) {
    Settings settings = simdrope_settings_of(2, pairing, 10000);
    settings.scaling = &yarn;
    const Plan plan = MakePlan(settings);
    float k[] = {1, 0};
    ASSERT_TRUE(IsOk(plan.Apply({Dense(k, 1, 1, 2)}, From(10, 1))));
    ASSERT_TRUE(IsOk(plan.Shift({Dense(k, 1, 1, 2)}, Constant(-3, 1))));
    EXPECT_NEAR(std::hypot(k[0], k[1]), 1.138629, 1e-6);
  }
}

TEST_P(KeyCacheTest, ShiftUsesThePlanSettings) {
  const Plan phi2 = MakePlan(32, kHalf);
  std::vector<float> shifted(80, 1);
  std::vector<float> direct = shifted;
  ASSERT_TRUE(IsOk(phi2.Apply({Dense(shifted.data(), 1, 1, 80)}, From(100, 1))));
  ASSERT_TRUE(IsOk(phi2.Shift({Dense(shifted.data(), 1, 1, 80)}, Constant(-93, 1))));
  ASSERT_TRUE(IsOk(phi2.Apply({Dense(direct.data(), 1, 1, 80)}, From(7, 1))));
  for (size_t i = 0; i < 80; ++i) EXPECT_NEAR(shifted[i], direct[i], 1e-6);
}

// This is why the docs recommend accumulating deltas into one shift.
TEST_P(KeyCacheTest, RoundingLosesSmallShiftsButNotTheirSum) {
  const double frequency = 1e-4;
  Settings settings = simdrope_settings_of(2, kHalf, 0);
  settings.frequencies = &frequency;
  const Plan plan = MakePlan(settings);
  const GuardedArray k(SIMDROPE_F16, {1.0, 1.0});
  const Tensor tensor = simdrope_dense(k.GetAddress(0), SIMDROPE_F16, 1, 1, 2);
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(IsOk(plan.Shift({tensor}, Constant(1, 1))));
  EXPECT_EQ(k.Get(0), 1);
  ASSERT_TRUE(IsOk(plan.Shift({tensor}, Constant(1000, 1))));
  EXPECT_NEAR(k.Get(0), std::cos(0.1) - std::sin(0.1), 1e-3);
}

}  // namespace
}  // namespace simdrope::test
