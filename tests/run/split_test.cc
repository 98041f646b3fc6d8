// The division of a call into parts.
#include <algorithm>

#include "support/scenario.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(SplitTest);

TEST_P(SplitTest, GivesSameBitsForAnyPartCount) {
  for (const int64_t token_count : {1, 2, 37}) {
    Scenario scenario(20, kHalf, kConversions[0]);
    scenario.batch_size = 2;
    scenario.token_count = token_count;
    scenario.tensors = {{kConversions[0], 5, 0, 0, true}, {kConversions[4], 2, 4, 0}};
    const Bits expected = ComputeOutputBits(scenario, GetParam());
    for (const int part_count : {2, 3, 7, 64}) {
      scenario.part_count = part_count;
      ASSERT_EQ(ComputeOutputBits(scenario, GetParam()), expected)
          << token_count << " tokens, " << part_count << " parts";
    }
  }
}

TEST_P(SplitTest, DividesOneTokenEvenlyAmongParts) {
  const Plan plan = MakePlan(2, kHalf);
  for (int part = 0; part < 4; ++part) {
    std::vector<float> q(12, 1);
    std::vector<float> k(4, 1);
    ASSERT_TRUE(IsOk(plan.Apply({Dense(q.data(), 1, 6, 2), Dense(k.data(), 1, 2, 2)}, From(1, 1),
                                Part(part, 4))));
    EXPECT_EQ(std::count(q.begin(), q.end(), 1) + std::count(k.begin(), k.end(), 1), 12);
  }
}

}  // namespace
}  // namespace simdrope::test
