// Filling a table, and applying one.
#include "support/scenario.h"
#include "support/test_tensor.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(TableTest);

// Calls visit(layout, type, pair_count, guard).
template <class Visit>
void ForEachTable(Visit visit) {
  for (const TableLayout layout : kTableLayouts) {
    for (const simdrope_type type : kTypes) {
      for (const int pair_count : {1, 3, 8, 13, 16, 36, 64, 65, 2054, 2112}) {
        SCOPED_TRACE(testing::Message() << "form " << static_cast<int>(layout) << ", type " << type
                                        << ", " << pair_count << " pairs");
        visit(layout, type, pair_count, Guard::kBefore);
        visit(layout, type, pair_count, Guard::kAfter);
      }
    }
  }
}

TEST_P(TableTest, FillRoundsOnceInEveryLayout) {
  ForEachTable([](TableLayout layout, simdrope_type type, int pair_count, Guard guard) {
    Settings settings = simdrope_settings_of(int64_t{2} * pair_count, kHalf, 10000);
    settings.amplitude = 1.25;
    const Plan plan = MakePlan(settings);
    const int64_t ids[] = {5, -3, INT32_MAX, 0};
    const TestTable table(layout, type, 2, 2, pair_count, guard);
    const TestTable unrounded(TableLayout::kPlanes, SIMDROPE_F32, 2, 2, pair_count);
    ASSERT_TRUE(IsOk(plan.FillTable(unrounded.get(), Ids(ids, 2, 2))));
    for (int part = 0; part < 3; ++part) {
      ASSERT_TRUE(IsOk(plan.FillTable(table.get(), Ids(ids, 2, 2), Part(part, 3))));
    }
    EXPECT_TRUE(VisitHeads({2, 2, pair_count}, [&](HeadIndex entry) {
      const auto [sequence, token, pair] = entry;
      const auto position = static_cast<double>(ids[2 * sequence + token]);
      const std::complex<double> value = unrounded.Get(sequence, token, pair);
      const std::complex<double> rounded(Decode(type, Encode(type, value.real())),
                                         Decode(type, Encode(type, value.imag())));
      return std::abs(value / 1.25 - ComputePhasor(position, plan.frequencies()[pair])) <= 2e-7 &&
             table.Get(sequence, token, pair) == rounded &&
             table.Get(sequence, token, pair, true) == rounded;
    }));
  });
}

TEST_P(TableTest, FillWritesOnlyTheRequestedRows) {
  for (const auto& [batch_size, token_count] : {std::pair{1, 70}, std::pair{40, 1}}) {
    const int64_t row_count = token_count + 1;
    const GuardedArray data(SIMDROPE_F32, batch_size * row_count * 2);
    Table table = simdrope_table_complex(data.GetAddress(0), SIMDROPE_F32, row_count, 1);
    table.batch_stride = row_count * 2;
    Positions positions = From(-9, token_count);
    positions.batch = batch_size;
    ASSERT_TRUE(IsOk(MakePlan(2, kHalf).FillTable(table, positions)));
    for (int64_t row = 0; row < batch_size * row_count; ++row) {
      if (row % row_count == token_count) {
        EXPECT_TRUE(data.IsCanary(2 * row));
      } else {
        EXPECT_NEAR(data.Get(2 * row + 1), std::sin(row % row_count - 9), kAngleBound);
      }
    }
  }
}

TEST_P(TableTest, AppliesEveryLayout) {
  ForEachTable([](TableLayout layout, simdrope_type type, int pair_count, Guard guard) {
    Scenario scenario(int64_t{2} * pair_count, kHalf, kConversions[0]);
    scenario.tensors[0].head_count = 1;
    scenario.guard = guard;
    scenario.kind = SIMDROPE_IDS;
    scenario.positions = {1, 0};
    scenario.table = {layout, type, 2};
    ASSERT_TRUE(MatchesOracle(scenario, GetParam()));
  });
}

TEST_P(TableTest, AppliesPerSequenceTablesOfAnyType) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const simdrope_type type : kTypes) {
      for (const int64_t token_count : {1, 3}) {
        Scenario scenario(72, pairing, types);
        scenario.batch_size = 2;
        scenario.token_count = token_count;
        scenario.positions = {1};
        scenario.table = {TableLayout::kPlanes, type, 4, true};
        ASSERT_TRUE(MatchesOracle(scenario, GetParam()));
        scenario.direction = SIMDROPE_TRANSPOSE;
        ASSERT_TRUE(MatchesOracle(scenario, GetParam()));
      }
    }
  });
}

TEST_P(TableTest, Fp32TableGivesSameBitsAsComputedAngles) {
  constexpr int64_t kTokenCount = 50;
  const Plan plan = MakePlan(64, kInterleaved);
  const TestTable table(TableLayout::kCosSin, SIMDROPE_F32, 1, kTokenCount, 32);
  ASSERT_TRUE(IsOk(plan.FillTable(table.get(), From(0, kTokenCount))));
  std::vector<float> computed(kTokenCount * 64, 0.3F);
  std::vector<float> looked_up = computed;
  Options options = Part(0, 1);
  options.table = &table.get();
  ASSERT_TRUE(IsOk(plan.Apply({Dense(computed.data(), kTokenCount, 1, 64)}, From(0, kTokenCount))));
  ASSERT_TRUE(IsOk(
      plan.Apply({Dense(looked_up.data(), kTokenCount, 1, 64)}, From(0, kTokenCount), options)));
  EXPECT_EQ(looked_up, computed);
}

}  // namespace
}  // namespace simdrope::test
