// Measures attention's error after repeated shifts, which rewrite the keys or are position offsets,
// and compares that with the table in docs/accuracy.md.
#include <fstream>
#include <numeric>
#include <sstream>

#include "simdrope/attention.hpp"
#include "support/cache_rules.h"
#include "support/each_isa.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

constexpr int64_t kKeyCount = 128;
constexpr int64_t kQueryCount = 256;
constexpr int64_t kHeadDim = 128;
constexpr int64_t kDelta = -256;

struct CacheFormat {
  const char* name;
  simdrope_type type;
  int hadamard = 0;
  float cache_scale = SIMDROPE_UNSTATED;
};

constexpr CacheFormat kExactFormat = {"fp32", SIMDROPE_F32};
constexpr CacheFormat kFormats[] = {
    {"fp16", SIMDROPE_F16},    {"bf16", SIMDROPE_BF16},
    {"q8_0", SIMDROPE_Q8_0},   {"q8_0 with Hadamard", SIMDROPE_Q8_0, kHeadDim},
    {"q4_0", SIMDROPE_Q4_0},   {"q4_0 with Hadamard", SIMDROPE_Q4_0, kHeadDim},
    {"fp8", SIMDROPE_F8_E4M3}, {"int8, scale 1/24", SIMDROPE_I8, 0, 1.0F / 24}};

enum class Method { kRewrite, kOffset };

constexpr std::pair<Method, int64_t> kColumns[] = {
    {Method::kRewrite, 0}, {Method::kOffset, 1},   {Method::kOffset, 10000},
    {Method::kRewrite, 1}, {Method::kRewrite, 10}, {Method::kRewrite, 100}};

// Attention over keys that were stored far enough ahead to end at positions 0 to kKeyCount - 1.
std::vector<float> AttendAfterShifts(const CacheFormat& format, Method method,
                                     int64_t shift_count) {
  Random random(1);
  const auto draw_heads = [&](int64_t head_count) {
    std::vector<float> heads(static_cast<size_t>(head_count * kHeadDim));
    for (float& element : heads) element = static_cast<float>(random.DrawNormal());
    return heads;
  };
  std::vector<float> keys = draw_heads(kKeyCount);
  std::vector<float> values = draw_heads(kKeyCount);
  std::vector<float> queries = draw_heads(kQueryCount);

  const Plan plan(kHeadDim, kHalf, 1e6);
  Bytes bytes(static_cast<size_t>(simdrope_bytes_of(format.type, kKeyCount * kHeadDim)));
  CacheDescriptor cache = simdrope_describe_cache(bytes.data(), format.type, 1, kKeyCount, 1,
                                                  kHeadDim, format.hadamard);
  cache.scale = format.cache_scale;
  std::vector<int32_t> rows(kKeyCount);
  std::iota(rows.begin(), rows.end(), 0);
  const Slots slots = MakeSlots(rows.data(), 1, kKeyCount);
  EXPECT_TRUE(IsOk(plan.Apply({MakeStore(Dense(keys.data(), kKeyCount, 1, kHeadDim), cache, slots)},
                              From(-shift_count * kDelta, kKeyCount))));
  Segment segment = MakeSegment(0, 0, kKeyCount, 0);
  for (int64_t i = 0; i < shift_count; ++i) {
    if (method == Method::kOffset) {
      segment.position_deltas[0] += kDelta;
    } else {
      EXPECT_TRUE(IsOk(plan.Shift({MakeShift(cache, slots)}, Constant(kDelta, kKeyCount))));
    }
  }

  Batch batch = MakeBatch(1, 1, kKeyCount, /*causal=*/false);
  batch.segments = &segment;
  batch.segment_count = 1;
  const HeadArray heads = DescribeHeads(queries.data(), 1, 1, kQueryCount, kHeadDim);
  Attention layer =
      MakeAttention(heads, cache, DescribeCache(values.data(), 1, kKeyCount, 1, kHeadDim, 0), heads,
                    1 / std::sqrt(float{kHeadDim}));
  layer.plan = plan.get();
  AttentionWorkspace workspace;
  EXPECT_TRUE(IsOk(workspace.Prepare(batch, layer)));
  EXPECT_TRUE(IsOk(workspace.Run(layer)));
  return queries;
}

// The relative RMS error in percent, against fp32 keys rotated directly to their final positions.
double MeasureError(const CacheFormat& format, Method method, int64_t shift_count) {
  const std::vector<float> expected = AttendAfterShifts(kExactFormat, method, 0);
  const std::vector<float> actual = AttendAfterShifts(format, method, shift_count);
  double error_squares = 0;
  double expected_squares = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    error_squares += std::pow(actual[i] - expected[i], 2);
    expected_squares += std::pow(expected[i], 2);
  }
  return 100 * std::sqrt(error_squares / expected_squares);
}

TEST(ShiftErrorsTest, KeepsFp32WithinTheBoundOfAttentionWithOffsets) {
  for (const int64_t shift_count : {1, 10000})
    EXPECT_LT(MeasureError(kExactFormat, Method::kOffset, shift_count), 100 * 1e-5);
}

TEST(ShiftErrorsTest, MatchesTheDocumentedTable) {
  std::stringstream document;
  document << std::ifstream(SIMDROPE_ACCURACY_PAGE).rdbuf();
  for (const CacheFormat& format : kFormats) {
    const std::string label = std::string("\n| ") + format.name + " |";
    const size_t row = document.str().find(label);
    ASSERT_NE(row, std::string::npos) << format.name;
    std::istringstream cells(document.str().substr(row + label.size()));
    for (const auto& [method, shift_count] : kColumns) {
      double published = 0;
      char separator = 0;
      cells >> published >> separator;
      // The table has two significant digits, and the random keys depend on the C++ standard
      // library.
      EXPECT_NEAR(MeasureError(format, method, shift_count), published, 0.06 * published)
          << format.name << " after " << shift_count;
    }
  }
}

}  // namespace
}  // namespace simdrope::test
