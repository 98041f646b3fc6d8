// Random calls on every entry point, against the oracle.
#include <cinttypes>
#include <cstdio>

#include "support/random_scenario.h"
#include "support/test_tensor.h"

namespace simdrope::test {
namespace {

// Fills a table from the scenario's plan and positions. The scenario's seed selects the layout, and
// its first tensor the type.
testing::AssertionResult FilledTableMatchesOracle(const Scenario& scenario, const char* isa) {
  Settings settings = scenario.settings;
  settings.isa = isa;
  const Plan plan(settings);
  const auto pair_count = static_cast<int>(settings.rotary_dim / 2);
  const simdrope_type type = scenario.tensors[0].types.dst;
  const TestTable table(kTableLayouts[scenario.seed % std::size(kTableLayouts)], type,
                        scenario.batch_size, scenario.token_count, pair_count, scenario.guard);
  const GuardedArray ids(scenario.position_type, scenario.positions);
  Positions positions = simdrope_coordinates(ids.GetAddress(0), ids.type(), scenario.batch_size,
                                             scenario.token_count);
  if (!scenario.has_axis_positions) positions.axis_stride = 0;
  for (int part = 0; part < scenario.part_count; ++part) {
    if (const Status status =
            plan.FillTable(table.get(), positions, Part(part, scenario.part_count));
        !status.ok())
      return IsOk(status);
  }
  return testing::AssertionResult(VisitHeads(
             {scenario.batch_size, scenario.token_count, pair_count},
             [&](HeadIndex entry) {
               const auto [sequence, token, pair] = entry;
               const int64_t index = plan.axis_of_pair()[pair] * positions.axis_stride +
                                     sequence * scenario.token_count + token;
               const auto exact =
                   plan.amplitude() * ComputePhasor(scenario.positions[static_cast<size_t>(index)],
                                                    plan.frequencies()[pair]);
               const std::complex<double> actual = table.Get(sequence, token, pair, true);
               const double bound = ComputeTableBound(plan.amplitude());
               return actual == table.Get(sequence, token, pair) &&
                      std::fabs(actual.real() - exact.real()) <=
                          bound + ComputeRoundingTolerance(type, actual.real()) &&
                      std::fabs(actual.imag() - exact.imag()) <=
                          bound + ComputeRoundingTolerance(type, actual.imag());
             }))
         << "the filled table differs from the oracle on " << isa;
}

// Each ISA runs the same computation with different layouts and part counts.
testing::AssertionResult MatchesOracleOnEveryIsa(uint32_t seed, uint64_t& case_count) {
  static const std::vector<const char*> kIsas = AvailableIsas();
  RandomScenario random(seed);
  Bits expected_bits;
  for (const char* isa : kIsas) {
    Bits bits;
    if (auto result = MatchesOracle(random.DrawEquivalentScenario(), isa, &bits); !result)
      return result;
    ++case_count;
    if (seed % 8 == 0) {
      if (auto result = FilledTableMatchesOracle(random.get(), isa); !result) return result;
      ++case_count;
    }
    if (!PromisesSameBits(isa)) continue;
    if (expected_bits.empty()) expected_bits = bits;
    if (bits != expected_bits)
      return testing::AssertionFailure() << isa << " gives different bits than the first ISA";
  }
  return testing::AssertionSuccess();
}

TEST(PropertyTest, MatchesOracleForRandomCalls) {
  const auto [first_seed, seed_count] = GetSeedRange();
  uint64_t case_count = 0;
  for (uint32_t seed = first_seed; seed != first_seed + seed_count; ++seed) {
    ASSERT_TRUE(MatchesOracleOnEveryIsa(seed, case_count))
        << "\nReplay with: SIMDROPE_TEST_SEEDS=" << seed << ":1 scripts/test -R unit";
  }
  std::printf("%" PRIu64 " cases from %" PRIu32 " seeds\n", case_count, seed_count);
}

}  // namespace
}  // namespace simdrope::test
