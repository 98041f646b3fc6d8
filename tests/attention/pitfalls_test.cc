// Faults that other attention kernels have shipped, each with a result that is known in advance.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "attention/problem.h"
#include "support/cache_rules.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(AttentionPitfallsTest);

constexpr size_t kHeadDim = 32;

// Calls visit(params) for three types of cache, and for one head and many. Together they cover the
// direct and the packed products, in both arithmetics.
template <class Visit>
void ForEachPath(int64_t query_count, int64_t key_count, Visit visit) {
  for (const simdrope_type type : {SIMDROPE_F32, SIMDROPE_F16, SIMDROPE_Q8_0}) {
    for (const int64_t head_count : {1, 21}) {
      SCOPED_TRACE(testing::Message() << "type " << type << ", " << head_count << " heads");
      AttentionParams params;
      params.query_counts = {query_count};
      params.key_counts = {key_count};
      params.head_count = head_count;
      params.keys.type = params.values.type = type;
      visit(params);
    }
  }
}

// Every score is 0, and each element of value i is get_value(i).
template <class GetValue>
AttentionInputs MakeEqualScoreInputs(const AttentionParams& params, GetValue get_value) {
  AttentionInputs inputs = DrawInputs(params);
  std::fill(inputs.queries.begin(), inputs.queries.end(), 0.0F);
  for (size_t i = 0; i < inputs.values.size(); ++i)
    inputs.values[i] = static_cast<float>(get_value(i / kHeadDim));
  return inputs;
}

// Each element of row i must be within a relative 1e-3 of get_expected(i).
template <class GetExpected>
void ExpectRows(const AttentionResult& result, GetExpected get_expected) {
  ASSERT_FALSE(result.output.empty());
  for (size_t i = 0; i < result.output.size(); ++i) {
    const auto expected = static_cast<double>(get_expected(i / kHeadDim));
    ASSERT_NEAR(result.output[i], expected, 1e-3 * std::fabs(expected)) << "row " << i / kHeadDim;
  }
}

TEST_P(AttentionPitfallsTest, HandlesAWhollyMaskedFirstTile) {
  AttentionParams params;
  params.query_counts = params.key_counts = {640};
  params.is_causal = true;
  params.window = 10;
  AttentionProblem problem(params);
  EXPECT_TRUE(problem.IsAccurate(problem.Run(GetParam())));
}

TEST_P(AttentionPitfallsTest, GivesZerosToAQueryThatSeesNoKey) {
  ForEachPath(2, 5, [&](AttentionParams params) {
    params.mask_type = SIMDROPE_BOOL;
    AttentionInputs inputs = MakeEqualScoreInputs(params, [](size_t) { return 3; });
    inputs.biases = {-INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, 0, 0, 0, 0, 0};
    const AttentionResult result = AttentionProblem(params, inputs).Run(GetParam());
    ExpectRows(result,
               [&](size_t row) { return static_cast<int64_t>(row) < params.head_count ? 0 : 3; });
    EXPECT_EQ(result.log_sum_exp[0], -INFINITY);
  });
}

TEST_P(AttentionPitfallsTest, ConfinesANaNToTheRowsThatSeeIt) {
  for (const auto array :
       {&AttentionInputs::queries, &AttentionInputs::keys, &AttentionInputs::values}) {
    ForEachPath(3, 150, [&](AttentionParams params) {
      params.is_causal = true;
      AttentionInputs inputs = DrawInputs(params);
      (inputs.*array).back() = NAN;  // of the last token
      AttentionProblem problem(params, inputs);
      const AttentionResult result = problem.Run(GetParam());
      EXPECT_TRUE(std::isnan(result.output.back()));
      EXPECT_TRUE(problem.IsAccurate(result));
    });
  }
}

TEST_P(AttentionPitfallsTest, KeepsValuesWhoseSquaresOverflow) {
  ForEachPath(1, 40, [&](AttentionParams params) {
    params.keys.type = params.values.type = SIMDROPE_BF16;
    const AttentionInputs inputs = MakeEqualScoreInputs(params, [](size_t) { return 0x1p100; });
    ExpectRows(AttentionProblem(params, inputs).Run(GetParam()), [](size_t) { return 0x1p100; });
  });
}

TEST_P(AttentionPitfallsTest, KeepsQueriesWhoseSquaresOverflow) {
  ForEachPath(1, 40, [&](const AttentionParams& params) {
    AttentionInputs inputs = MakeEqualScoreInputs(params, [](size_t) { return 3; });
    std::fill(inputs.queries.begin(), inputs.queries.end(), 0x1p100F);
    std::fill(inputs.keys.begin(), inputs.keys.end(), 0.0F);
    ExpectRows(AttentionProblem(params, inputs).Run(GetParam()), [](size_t) { return 3; });
  });
}

TEST_P(AttentionPitfallsTest, WeightsSmallValuesBesideLargeOnes) {
  // An attention sink has most of the weight and a small value. Padding has no weight and any
  // value.
  for (const auto& [first_bias, first_factor] :
       {std::pair(8.0F, 0.01F), std::pair(12.0F, 0.0F), std::pair(-FLT_MAX, 1000.0F)}) {
    ForEachPath(1, 128, [&, bias = first_bias, factor = first_factor](AttentionParams params) {
      params.mask_type = SIMDROPE_F32;
      AttentionInputs inputs = DrawInputs(params);
      inputs.biases.assign(128, 0);
      inputs.biases[0] = bias;
      for (size_t i = 0; i < kHeadDim; ++i) inputs.values[i] *= factor;
      AttentionProblem problem(params, inputs);
      EXPECT_TRUE(problem.IsAccurate(problem.Run(GetParam()))) << bias;
    });
  }
}

TEST_P(AttentionPitfallsTest, KeepsTinyWeightsOfLongQuantisedValuesBesideASink) {
  for (const simdrope_type type : {SIMDROPE_I8, SIMDROPE_Q8_0, SIMDROPE_Q4_0}) {
    ForEachPath(1, 128, [&](AttentionParams params) {
      params.values.type = type;
      params.mask_type = SIMDROPE_F32;
      AttentionInputs inputs =
          MakeEqualScoreInputs(params, [](size_t key) { return key == 0 ? 0.03 : 3; });
      inputs.biases.assign(128, -11.2F);
      inputs.biases[0] = 0;
      AttentionProblem problem(params, inputs);
      EXPECT_TRUE(problem.IsAccurate(problem.Run(GetParam()))) << type;
    });
  }
}

TEST_P(AttentionPitfallsTest, KeepsScoresFarBelowTheSoftcap) {
  ForEachPath(1, 40, [&](AttentionParams params) {
    params.softcap = 1e30F;
    AttentionProblem problem(params);
    EXPECT_TRUE(problem.IsAccurate(problem.Run(GetParam())));
  });
}

TEST_P(AttentionPitfallsTest, SumsManyEqualTermsWithinTheBound) {
  AttentionParams params;
  params.query_counts.assign(33, 1);  // too many sequences for their keys to be split
  params.key_counts.assign(33, 8192);
  params.head_dim = params.value_head_dim = 1;
  AttentionProblem problem(params, MakeEqualScoreInputs(params, [](size_t) { return 0.1; }));
  EXPECT_TRUE(problem.IsAccurate(problem.Run(GetParam())));
}

TEST_P(AttentionPitfallsTest, SumsInMoreThan16Bits) {
  ForEachPath(1, 8192, [&](const AttentionParams& params) {
    const AttentionInputs inputs = MakeEqualScoreInputs(params, [](size_t) { return 1; });
    ExpectRows(AttentionProblem(params, inputs).Run(GetParam()), [](size_t) { return 1; });
  });
}

TEST_P(AttentionPitfallsTest, CountsASinkOnceHoweverTheKeysAreSplit) {
  for (const int64_t key_count : {3, 3000}) {
    ForEachPath(1, key_count, [&](AttentionParams params) {
      params.sinks.assign(static_cast<size_t>(params.head_count),
                          std::log(static_cast<float>(key_count) / 3));
      const AttentionInputs inputs = MakeEqualScoreInputs(params, [](size_t) { return 1; });
      ExpectRows(AttentionProblem(params, inputs).Run(GetParam(), 4), [](size_t) { return 0.75; });
    });
  }
}

TEST_P(AttentionPitfallsTest, AppliesSoftcapBeforeTheMask) {
  ForEachPath(1, 2, [&](AttentionParams params) {
    params.softcap = 10;
    params.mask_type = SIMDROPE_F32;
    AttentionInputs inputs =
        MakeEqualScoreInputs(params, [](size_t key) { return key == 0 ? 2 : 500; });
    inputs.biases = {0, -1e9F};
    ExpectRows(AttentionProblem(params, inputs).Run(GetParam()), [](size_t) { return 2; });
  });
}

TEST_P(AttentionPitfallsTest, CountsTheQuerysOwnKeyInTheWindow) {
  ForEachPath(5, 5, [&](AttentionParams params) {
    params.window = 1;
    const AttentionInputs inputs = MakeEqualScoreInputs(params, [](size_t key) { return key + 1; });
    ExpectRows(AttentionProblem(params, inputs).Run(GetParam()),
               [&](size_t row) { return static_cast<int64_t>(row) / params.head_count + 1; });
  });
}

TEST_P(AttentionPitfallsTest, AlignsTheCausalMaskWithTheLastKey) {
  ForEachPath(2, 5, [&](AttentionParams params) {
    params.is_causal = true;
    const AttentionResult result =
        AttentionProblem(params, MakeEqualScoreInputs(params, [](size_t) { return 1; }))
            .Run(GetParam());
    EXPECT_NEAR(std::exp(result.log_sum_exp.front()), 4, 1e-5);
    EXPECT_NEAR(std::exp(result.log_sum_exp.back()), 5, 1e-5);
  });
}

TEST_P(AttentionPitfallsTest, GroupsAdjacentQueryHeads) {
  AttentionParams params;
  params.head_count = 6;
  params.kv_head_count = 2;
  const AttentionInputs inputs =
      MakeEqualScoreInputs(params, [](size_t kv_head) { return kv_head + 1; });
  ExpectRows(AttentionProblem(params, inputs).Run(GetParam()),
             [](size_t head) { return head / 3 + 1; });
}

TEST_P(AttentionPitfallsTest, GivesTheSameBitsFor1To64Parts) {
  AttentionParams params;
  params.query_counts = {1, 9};
  params.key_counts = {700, 30};
  params.head_count = 6;
  params.kv_head_count = 3;
  params.head_dim = params.value_head_dim = 16;
  AttentionProblem problem(params);
  const std::vector<double> expected = problem.Run(GetParam()).output;
  for (int part_count = 2; part_count <= 64; ++part_count)
    ASSERT_EQ(problem.Run(GetParam(), part_count).output, expected) << part_count;
}

TEST_P(AttentionPitfallsTest, DecodesEveryFp8Code) {
  std::vector<uint8_t> codes(256);
  std::iota(codes.begin(), codes.end(), 0);
  float key = 0;
  std::vector<float> output(codes.size());
  Batch batch = MakeBatch(1, 1, 1, true);
  batch.isa = GetParam();
  const Attention layer =
      MakeAttention(DescribeHeads(&key, 1, 1, 1, 1), DescribeCache(&key, 1, 1, 1, 1, 0),
                    simdrope_describe_cache(codes.data(), SIMDROPE_F8_E4M3, 1, 1, 1, 256, 0),
                    DescribeHeads(output.data(), 1, 1, 1, 256), 1);
  AttentionWorkspace workspace;
  ASSERT_TRUE(IsOk(workspace.Prepare(batch, layer)));
  ASSERT_TRUE(IsOk(workspace.Run(layer)));
  for (const uint8_t code : codes)
    EXPECT_TRUE(output[code] == DecodeF8(code) ||
                (std::isnan(output[code]) && std::isnan(DecodeF8(code))))
        << int{code};
}

// Mapped memory that costs nothing until it is touched.
std::shared_ptr<char> MapSparseMemory(size_t byte_count) {
  void* memory = mmap(nullptr, byte_count, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<char*>(memory), [byte_count](char* address) { munmap(address, byte_count); }};
}

TEST_P(AttentionPitfallsTest, ReadsAPagePast4GiB) {
  constexpr int32_t kLastPage = 5;
  constexpr int64_t kPageStride = int64_t{1} << 28;
  const std::shared_ptr<char> memory =
      MapSparseMemory((kLastPage + 1) * kPageStride * sizeof(float));
  auto* const data = reinterpret_cast<float*>(memory.get());
  std::fill_n(data + kLastPage * kPageStride, kHeadDim, 7.0F);
  CacheDescriptor cache = DescribeCache(data, kLastPage + 1, 1, 1, kHeadDim, 0);
  cache.page_stride = kPageStride;
  const PageTable page_table = MakePageTable(&kLastPage, 1, 1);
  Batch batch = MakeBatch(1, 1, 1, true);
  batch.page_table = &page_table;
  batch.isa = GetParam();
  std::vector<float> head(kHeadDim);
  const HeadArray query = DescribeHeads(head.data(), 1, 1, 1, kHeadDim);
  const Attention layer = MakeAttention(query, cache, cache, query, 1);
  AttentionWorkspace workspace;
  ASSERT_TRUE(IsOk(workspace.Prepare(batch, layer)));
  ASSERT_TRUE(IsOk(workspace.Run(layer)));
  EXPECT_EQ(head, std::vector<float>(kHeadDim, 7));
}

TEST(AttentionSizeTest, ReadsAMaskWithMoreThan2To32Elements) {
  constexpr int64_t kCount = 70000;
  const std::shared_ptr<char> memory = MapSparseMemory(kCount * kCount);
  auto* const is_visible = reinterpret_cast<bool*>(memory.get());
  is_visible[(kCount - 1) * kCount + kCount - 2] = true;
  const Mask mask = DescribeMask(is_visible, 1, 1, kCount, kCount);
  Batch batch = MakeBatch(1, kCount, kCount, true);
  batch.window = 2;
  batch.mask = &mask;
  std::vector<float> values(kCount);
  values[kCount - 2] = 7;
  std::vector<float> heads(kCount, 0.5F);
  const HeadArray query = DescribeHeads(heads.data(), 1, kCount, 1, 1);
  const CacheDescriptor cache = DescribeCache(values.data(), 1, kCount, 1, 1, 0);
  const Attention layer = MakeAttention(query, cache, cache, query, 1);
  size_t byte_count = 0;
  ASSERT_EQ(simdrope_attention_get_workspace_size(&batch, &layer, 1, &byte_count, nullptr),
            SIMDROPE_OK);
  EXPECT_LT(byte_count, size_t{1} << 20);
  AttentionWorkspace workspace;
  ASSERT_TRUE(IsOk(workspace.Prepare(batch, layer)));
  ASSERT_TRUE(IsOk(workspace.Run(layer)));
  EXPECT_EQ(heads.back(), 7);
  EXPECT_EQ(std::count(heads.begin(), heads.end(), 0.0F), kCount - 1);
}

}  // namespace
}  // namespace simdrope::test
