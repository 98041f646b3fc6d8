// Shapes, layouts, positions and directions, against the oracle.
#include <algorithm>
#include <utility>

#include "support/scenario.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(ApplyTest);

TEST_P(ApplyTest, StaysInBoundsForEveryRotaryDim) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (int64_t rotary_dim = 2; rotary_dim <= 260; rotary_dim += 2) {
      Scenario scenario(rotary_dim, pairing, types);
      scenario.token_count = 1;
      scenario.tensors = {{types, 2}, {types, 2, 0, 0, true}};
      for (const Guard guard : {Guard::kBefore, Guard::kAfter}) {
        scenario.guard = guard;
        ASSERT_TRUE(MatchesOracle(scenario, GetParam()));
      }
    }
  });
}

TEST_P(ApplyTest, MatchesOracleForLargeRotaryDims) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const int64_t rotary_dim : {514, 2050, 4096, 4110, SIMDROPE_MAX_ROTARY_DIM}) {
      Scenario scenario(rotary_dim, pairing, types);
      scenario.tensors = {{types, 1, 3, 5}, {types, 1, 0, 0, true}};
      ASSERT_TRUE(MatchesOracle(scenario, GetParam()));
    }
  });
}

TEST_P(ApplyTest, RotatesASliceAtAnyOffset) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const int64_t prefix_size : {0, 1, 17, 128}) {
      for (const int64_t suffix_size : {0, 3, 48, 131}) {
        Scenario scenario(32, pairing, types);
        scenario.tensors = {{types, 2, prefix_size, suffix_size},
                            {types, 1, prefix_size, suffix_size, true}};
        ASSERT_TRUE(MatchesOracle(scenario, GetParam()))
            << prefix_size << " elements before the slice, " << suffix_size << " after";
      }
    }
  });
}

TEST_P(ApplyTest, GivesSameBitsForAnyLayout) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    Scenario scenario(36, pairing, types);
    scenario.batch_size = 2;
    scenario.token_count = 3;
    scenario.tensors = {{types, 9, 0, 2}};
    const Bits expected = ComputeOutputBits(scenario, GetParam());
    for (const Order src : kOrders) {
      for (const Order dst : kOrders) {
        scenario.tensors[0] = {types, 9, 0, 2, src == dst, {src, 1}, {dst, 3}};
        ASSERT_EQ(ComputeOutputBits(scenario, GetParam()), expected);
      }
    }
  });
}

TEST_P(ApplyTest, GivesSameBitsForEachKindOfPositions) {
  for (const auto& [batch_size, token_count] : {std::pair{3, 40}, std::pair{70, 1}}) {
    Scenario scenario(16, kInterleaved, kConversions[0]);
    scenario.batch_size = batch_size;
    scenario.token_count = token_count;
    std::vector<double> starts;
    std::vector<double> ids;
    for (int sequence = 0; sequence < batch_size; ++sequence) {
      starts.push_back(sequence * 1000003 - 20);
      for (int token = 0; token < token_count; ++token) ids.push_back(starts.back() + token);
    }
    for (const simdrope_type type : {SIMDROPE_I32, SIMDROPE_I64}) {
      scenario.position_type = type;
      scenario.kind = SIMDROPE_SEQUENCE_STARTS;
      scenario.positions = starts;
      const Bits from_starts = ComputeOutputBits(scenario, GetParam());
      scenario.kind = SIMDROPE_IDS;
      scenario.positions = ids;
      EXPECT_EQ(ComputeOutputBits(scenario, GetParam()), from_starts);
    }
  }
}

TEST_P(ApplyTest, AcceptsStridedAndBroadcastIds) {
  const Plan plan = MakePlan(2, kHalf);
  const int32_t ids[] = {9, -77, 8, -77, 7};
  Positions reversed = Ids(ids + 4, 2, 3);
  reversed.batch_stride = 0;
  reversed.token_stride = -2;
  Positions consecutive = From(7, 3);
  consecutive.batch = 2;
  std::vector<float> actual(12, 1);
  std::vector<float> expected = actual;
  ASSERT_TRUE(IsOk(plan.Apply({Batched(actual.data(), 2, 3, 1, 2)}, reversed)));
  ASSERT_TRUE(IsOk(plan.Apply({Batched(expected.data(), 2, 3, 1, 2)}, consecutive)));
  EXPECT_EQ(actual, expected);
}

TEST_P(ApplyTest, MatchesOracleInEachDirectionAtExtremePositions) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    Scenario scenario(128, pairing, types);
    scenario.settings.amplitude = 1.3465735902799727;
    scenario.batch_size = 2;
    scenario.kind = SIMDROPE_SEQUENCE_STARTS;
    scenario.positions = {INT32_MIN, INT32_MAX - 1};
    for (const auto direction : {SIMDROPE_FORWARD, SIMDROPE_INVERSE, SIMDROPE_TRANSPOSE}) {
      scenario.direction = direction;
      ASSERT_TRUE(MatchesOracle(scenario, GetParam())) << "direction " << direction;
    }
  });
}

TEST_P(ApplyTest, GivesSameBitsForDecodeAndPrefill) {
  constexpr int64_t kTokenCount = 70;
  constexpr int64_t kRowElements = int64_t{3} * 80;
  for (const simdrope_pairing pairing : kPairings) {
    for (const simdrope_type type : kTypes) {
      const Plan plan = MakePlan(80, pairing);
      std::vector<double> values;
      for (int i = 0; i < kTokenCount * kRowElements; ++i) values.push_back(std::sin(i));
      const GuardedArray prefill(type, values);
      const GuardedArray decode(type, values);
      ASSERT_TRUE(IsOk(plan.Apply({simdrope_dense(prefill.GetAddress(0), type, kTokenCount, 3, 80)},
                                  From(131000, kTokenCount))));
      for (int64_t token = 0; token < kTokenCount; ++token) {
        ASSERT_TRUE(IsOk(
            plan.Apply({simdrope_dense(decode.GetAddress(token * kRowElements), type, 1, 3, 80)},
                       From(131000 + token, 1))));
      }
      EXPECT_EQ(decode.CopyBytes(), prefill.CopyBytes());
    }
  }
}

TEST_P(ApplyTest, DoesNotModifyVInPackedQkv) {
  constexpr int64_t kTokenCount = 5;
  constexpr int64_t kHeadDim = 16;
  const Plan plan = MakePlan(kHeadDim, kHalf);
  std::vector<float> packed(kTokenCount * 8 * kHeadDim, 1);
  Tensor q = Dense(packed.data(), kTokenCount, 8, kHeadDim);
  Tensor k = Dense(packed.data() + 4 * kHeadDim, kTokenCount, 8, kHeadDim);
  q.heads = 4;
  k.heads = 2;
  ASSERT_TRUE(IsOk(plan.Apply({q, k}, From(3, kTokenCount))));

  std::vector<float> expected(packed.size(), 1);
  ASSERT_TRUE(
      IsOk(plan.Apply({Dense(expected.data(), kTokenCount, 8, kHeadDim)}, From(3, kTokenCount))));
  for (int64_t token = 0; token < kTokenCount; ++token) {
    std::fill_n(expected.begin() + (token * 8 + 6) * kHeadDim, 2 * kHeadDim, 1);
  }
  EXPECT_EQ(packed, expected);
}

}  // namespace
}  // namespace simdrope::test
