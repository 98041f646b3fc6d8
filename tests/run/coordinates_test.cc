// Positions with several axes, and fractional positions.
#include "support/random.h"
#include "support/scenario.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(CoordinatesTest);

Scenario MakeCoordinateScenario(const simdrope_axes& axes, simdrope_pairing pairing, TypePair types,
                                int64_t token_count, double step) {
  Scenario scenario(72, pairing, types);
  scenario.settings.axes = &axes;
  scenario.batch_size = 2;
  scenario.token_count = token_count;
  scenario.kind = SIMDROPE_IDS;
  scenario.has_axis_positions = true;
  scenario.positions.clear();
  for (int i = 0; i < axes.count * 2 * token_count; ++i)
    scenario.positions.push_back(i * 7 % 23 * step);
  return scenario;
}

TEST_P(CoordinatesTest, RotatesEachPairByTheCoordinateOfItsAxis) {
  const Scaling yarn = simdrope_scaling_of(SIMDROPE_YARN, 4, 256);
  ForEachKernel([&](simdrope_pairing pairing, TypePair types) {
    for (const auto layout : {SIMDROPE_BLOCKS, SIMDROPE_ROUND_ROBIN, SIMDROPE_AXIAL}) {
      const simdrope_axes axes = simdrope_axes_of(layout, 11, 9, 9, 7);
      const int64_t token_count = 1 + layout - SIMDROPE_BLOCKS;
      Scenario scenario = MakeCoordinateScenario(axes, pairing, types, token_count, -1000003);
      scenario.settings.scaling = &yarn;
      EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
      scenario.position_type = SIMDROPE_F64;
      scenario.positions[1] = 0.3;
      EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
      scenario.kind = SIMDROPE_SEQUENCE_STARTS;
      EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
    }
  });
}

TEST_P(CoordinatesTest, ReadsOneTableRowPerAxis) {
  const simdrope_axes axes = simdrope_axes_of(SIMDROPE_ROUND_ROBIN, 14, 11, 11, 0);
  for (const TableLayout layout : kTableLayouts) {
    Scenario scenario = MakeCoordinateScenario(axes, kHalf, kConversions[0], 3, 1);
    scenario.table = {layout, SIMDROPE_BF16, 23};
    EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
    scenario.positions.back() = 23;
    EXPECT_NE(
        std::string(MatchesOracle(scenario, GetParam()).message()).find("values[2][1][2] is 23"),
        std::string::npos);
  }
}

TEST_P(CoordinatesTest, GivesSameBitsForIntegersInAnyTypeAndAxisCount) {
  Scenario scenario(72, kHalf, kConversions[0]);
  scenario.kind = SIMDROPE_IDS;
  scenario.positions = {-16777215, 131072};
  const Bits expected = ComputeOutputBits(scenario, GetParam());
  const simdrope_axes axes = simdrope_axes_of(SIMDROPE_BLOCKS, 12, 12, 12, 0);
  scenario.settings.axes = &axes;
  for (const simdrope_type type : {SIMDROPE_I32, SIMDROPE_F32, SIMDROPE_F64}) {
    scenario.position_type = type;
    EXPECT_EQ(ComputeOutputBits(scenario, GetParam()), expected);
  }
}

TEST_P(CoordinatesTest, MeetsTheErrorBoundForFractionalPositions) {
  Random random(3);
  const std::vector<double> frequencies = {1, -1, 3.2, 6.3, -100.5, 1e-4, 0.3, 12345.6};
  std::vector<double> positions = {
      0.5, -0.5, 1.5, 1e-30, INT32_MAX, INT32_MAX - 0.25, INT32_MIN, INT32_MIN + 0.5};
  while (positions.size() < 1000)
    positions.push_back(std::ldexp(static_cast<int32_t>(random.engine()()) / 3.0,
                                   -static_cast<int>(random.DrawInteger(0, 31))));
  Settings settings = simdrope_settings_of(16, kHalf, 0);
  settings.frequencies = frequencies.data();
  std::vector<std::complex<float>> table(8000);
  ASSERT_TRUE(
      IsOk(MakePlan(settings).FillTable(simdrope_table_complex(table.data(), SIMDROPE_F32, 1000, 8),
                                        Ids(positions.data(), 1, 1000))));
  for (size_t i = 0; i < table.size(); ++i) {
    const std::complex<double> error =
        std::complex<double>(table[i]) - ComputePhasor(positions[i / 8], frequencies[i % 8]);
    ASSERT_LE(std::max(std::fabs(error.real()), std::fabs(error.imag())),
              kAngleBound + 0x1p-32 * std::fabs(frequencies[i % 8]))
        << i;
  }
}

}  // namespace
}  // namespace simdrope::test
