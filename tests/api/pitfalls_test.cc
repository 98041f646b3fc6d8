// Bugs that other RoPE kernels have shipped. Those in rounding are in common/rounding_test.cc and
// kernels/rotate_test.cc.
#include "support/scenario.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(PitfallsTest);

using Values = std::vector<double>;

Tensor MakeOutOfPlaceTensor(const GuardedArray& src, const GuardedArray& dst, int64_t token_count,
                            int64_t width) {
  Tensor tensor = simdrope_dense(dst.GetAddress(0), dst.type(), token_count, 1, width);
  tensor.src = src.GetAddress(0);
  tensor.src_type = src.type();
  return tensor;
}

// `expected` has six decimals.
void ExpectRotation(const Plan& plan, TypePair types, int64_t position, const Values& input,
                    const Values& expected) {
  const GuardedArray src(types.src, input);
  const GuardedArray dst(types.dst, src.count());
  ASSERT_TRUE(
      IsOk(plan.Apply({MakeOutOfPlaceTensor(src, dst, 1, src.count())}, From(position, 1))));
  for (int64_t i = 0; i < dst.count(); ++i) {
    const double expected_value = expected[static_cast<size_t>(i)];
    EXPECT_NEAR(dst.Get(i), expected_value,
                1.5e-6 + ComputeRoundingTolerance(types.dst, expected_value))
        << i;
  }
}

TEST_P(PitfallsTest, DistinguishesThePairings) {
  for (const TypePair types : kConversions) {
    ExpectRotation(MakePlan(4, kHalf), types, 1, {1, 2, 3, 4},
                   {-1.984111, 1.959901, 2.462378, 4.019800});
    ExpectRotation(MakePlan(4, kInterleaved), types, 1, {1, 2, 3, 4},
                   {-1.142640, 1.922076, 2.959851, 4.029800});
  }
}

TEST_P(PitfallsTest, RotatesAPartialVector) {
  for (const TypePair types : kConversions) {
    ExpectRotation(MakePlan(6, kHalf), types, 1, {1, 2, 3, 4, 5, 6},
                   {-2.825582, 1.765850, 2.987066, 3.002680, 5.087413, 6.006449});
  }
}

TEST_P(PitfallsTest, RotatesAnOverlappingLastVectorOnce) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const int64_t width : {6, 10, 18, 34, 66, 100, 130, 258}) {
      Scenario scenario(width, pairing, types);
      const Bits out_of_place = ComputeOutputBits(scenario, GetParam());
      scenario.tensors[0].in_place = true;
      scenario.tensors[0].src.padding = 10;
      EXPECT_EQ(ComputeOutputBits(scenario, GetParam()), out_of_place);
    }
  });
}

TEST_P(PitfallsTest, PreservesThePrecisionOfPositionsAndAngles) {
  struct Case {
    double base;
    int64_t pair;
    int64_t position;
    double cos;
    double sin;
  };
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    for (const Case& test_case :
         {Case{10000, 0, 257, 0.819306, -0.573357}, Case{10000, 0, 16777217, 0.994384, 0.105833},
          Case{500000, 1, 1048575, 0.703951, 0.710248}, Case{10000, 0, -1, 0.540302, -0.841471}}) {
      const PairIndex indices = LocatePair(pairing, 64, test_case.pair);
      Values unit(128);
      Values expected(128);
      unit[static_cast<size_t>(indices.first)] = 1;
      expected[static_cast<size_t>(indices.first)] = test_case.cos;
      expected[static_cast<size_t>(indices.second)] = test_case.sin;
      ExpectRotation(MakePlan(128, pairing, test_case.base), types, test_case.position, unit,
                     expected);
    }
  });
}

TEST_P(PitfallsTest, RejectsIdsOutsideTheTable) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    const Plan plan = MakePlan(4, pairing);
    const TestTable table(TableLayout::kPlanes, types.dst, 1, 8, 2);
    ASSERT_TRUE(IsOk(plan.FillTable(table.get(), From(0, 8))));
    Options options = Part(0, 1);
    options.table = &table.get();
    const GuardedArray src(types.src, Values(12, 1));
    const GuardedArray dst(types.dst, 12);
    const std::vector<char> original = dst.CopyBytes();
    const auto apply = [&](const Positions& positions) {
      return plan.Apply({MakeOutOfPlaceTensor(src, dst, 3, 4)}, positions, options);
    };
    for (const int64_t id : {int64_t{-1}, int64_t{8}, (int64_t{1} << 32) + 1}) {
      const int64_t ids[] = {0, 1, id};
      EXPECT_TRUE(HasError(apply(Ids(ids, 1, 3)), "values[0][2] is " + std::to_string(id)));
    }
    EXPECT_TRUE(HasError(apply(From(6, 3)), "positions.start is 6"));
    EXPECT_EQ(dst.CopyBytes(), original);
    const int64_t last_row_ids[] = {7, 7, 7};
    EXPECT_TRUE(IsOk(apply(Ids(last_row_ids, 1, 3))));
    EXPECT_NE(dst.CopyBytes(), original);
  });
}

TEST_P(PitfallsTest, IndexesTheTableByPair) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    Scenario scenario(64, pairing, types);
    scenario.token_count = 1;
    scenario.positions = {0};
    scenario.table = {TableLayout::kPlanes, types.src, 1};
    EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
  });
}

TEST_P(PitfallsTest, StepsByHeadDimBetweenRotarySlices) {
  ForEachKernel([](simdrope_pairing pairing, TypePair types) {
    Scenario scenario(64, pairing, types);
    scenario.tensors = {{types, 4, 128, 0, true}, {types, 1, 512, 0, true}};
    EXPECT_TRUE(MatchesOracle(scenario, GetParam()));
  });
}

TEST_P(PitfallsTest, Uses64BitOffsets) {
  constexpr int64_t kStride = int64_t{1} << 30;
  constexpr size_t kMappingBytes = 2 * kStride * sizeof(float) + 4096;
  void* sparse =
      mmap(nullptr, kMappingBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(sparse, MAP_FAILED);
  for (const simdrope_pairing pairing : kPairings) {
    for (const simdrope_type type : kTypes) {
      const GuardedArray dense(type, Values(192, 1));
      const auto element_bytes = static_cast<size_t>(GetFloatFormat(type).bits / 8);
      const auto get_token_address = [&](size_t token) {
        return static_cast<char*>(sparse) + token * kStride * element_bytes;
      };
      for (size_t token = 0; token < 3; ++token) {
        ASSERT_EQ(mprotect(get_token_address(token), 64 * element_bytes, PROT_READ | PROT_WRITE),
                  0);
        std::memcpy(get_token_address(token), dense.GetAddress(0), 64 * element_bytes);
      }
      Tensor sparse_tensor = simdrope_dense(sparse, type, 3, 1, 64);
      sparse_tensor.src_strides.token = sparse_tensor.dst_strides.token = kStride;
      ASSERT_TRUE(
          IsOk(MakePlan(64, pairing)
                   .Apply({sparse_tensor, simdrope_dense(dense.GetAddress(0), type, 3, 1, 64)},
                          From(1, 3))));
      EXPECT_EQ(std::memcmp(get_token_address(2), dense.GetAddress(128), 64 * element_bytes), 0);
    }
  }
  munmap(sparse, kMappingBytes);
}

}  // namespace
}  // namespace simdrope::test
