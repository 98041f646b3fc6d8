// Conversions from a 16-bit type to another type, which go through the fp32 tile buffer.
#include "support/oracle.h"
#include "support/scenario.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(ConversionsTest);

TEST_P(ConversionsTest, MatchesOracleWithAndWithoutOtherStages) {
  for (const TypePair types : kRareConversions) {
    for (const simdrope_pairing pairing : kPairings) {
      for (const int64_t rotary_dim : {2, 72, 128, 2040}) {
        Scenario scenario(rotary_dim, pairing, types);
        scenario.tensors = {
            {types, rotary_dim < 2000 ? 19 : 2},
            {types, 2, 3, 5, false, {Order::kHeadMajor}},
            {types, 2, 0, 0, false, {}, {}, NormSpec{types.src}, SlotSpec{{2, 0}, 1, 3}},
            {types, 2, 0, 3000, false, {}, {}, {}, {}, 1, false}};
        EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
      }
    }
  }
}

TEST_P(ConversionsTest, RoundsEveryValueOnce) {
  constexpr int64_t kValueCount = 1 << 16;
  for (const TypePair types : kRareConversions) {
    GuardedArray src(types.src, kValueCount, Guard::kAfter);
    const GuardedArray dst(types.dst, kValueCount, Guard::kAfter);
    for (int64_t i = 0; i < kValueCount; ++i) src.SetBits(i, static_cast<uint32_t>(i));
    Tensor tensor = simdrope_into(simdrope_dense(src.GetAddress(0), types.src, 1, 1, kValueCount),
                                  dst.GetAddress(0), types.dst);
    tensor.rotate = 0;
    ASSERT_TRUE(IsOk(MakePlan(2, kHalf).Apply({tensor}, From(0, 1))));
    for (int64_t i = 0; i < kValueCount; ++i) {
      const double value = src.Get(i);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(dst.Get(i))
                                    : dst.GetBits(i) == Encode(types.dst, value))
          << "bits " << i << " of " << types.src << " to " << types.dst;
    }
  }
}

}  // namespace
}  // namespace simdrope::test
