// The output bits are the same on every vector ISA with FMA, and across releases.
#include "support/random_scenario.h"

namespace simdrope::test {
namespace {

TEST(ReproducibilityTest, GivesSameBitsOnEveryVectorIsaWithFma) {
  const char* best_isa = AvailableIsas().front();
  if (!PromisesSameBits(best_isa)) GTEST_SKIP() << "this CPU has no FMA";
  ForEachKernel([&](simdrope_pairing pairing, TypePair types) {
    for (const int64_t rotary_dim : {6, 40, 72, 128, 250}) {
      Scenario scenario(rotary_dim, pairing, types);
      scenario.settings.amplitude = 1.1;
      scenario.positions = {123456789};
      scenario.token_count = 9;
      const Bits expected = ComputeOutputBits(scenario, best_isa);
      for (const char* isa : AvailableIsas()) {
        if (PromisesSameBits(isa)) {
          EXPECT_EQ(ComputeOutputBits(scenario, isa), expected) << isa;
        }
      }
    }
  });
}

// The scenarios have explicit frequencies, so the checksum does not depend on libm.
uint64_t ComputeChecksum(RandomScenario::Stages stages) {
  uint64_t checksum = 0;
  for (uint32_t seed = 0; seed < 500; ++seed) {
    for (const uint32_t bits :
         ComputeOutputBits(RandomScenario(seed, stages).get(), AvailableIsas().front()))
      checksum = (checksum ^ bits) * 0x100000001B3 + 1;
  }
  return checksum;
}

// These are the bits of 0.1, and of every later release.
TEST(ReproducibilityTest, MatchesTheChecksumOfPlainRotations) {
  if (!PromisesSameBits(AvailableIsas().front())) GTEST_SKIP() << "this CPU has no FMA";
  EXPECT_EQ(ComputeChecksum(RandomScenario::kPlain), 0x020FAC24C80C45B9U);
}

// A release may change these, within the contract's bounds.
TEST(ReproducibilityTest, MatchesTheChecksumOfAllStages) {
  if (!PromisesSameBits(AvailableIsas().front())) GTEST_SKIP() << "this CPU has no FMA";
  EXPECT_EQ(ComputeChecksum(RandomScenario::kAll), 0x113C3B6E4097F42EU);
}

}  // namespace
}  // namespace simdrope::test
