// Random attention calls against the double-precision oracle.
#include <algorithm>

#include "attention/problem.h"
#include "support/cache_rules.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(AttentionPropertyTest);

CacheParams DrawCacheParams(Random& random, int64_t head_dim) {
  CacheParams cache;
  do {
    cache.type =
        random.DrawBernoulli(2) ? random.DrawElement(kTypes) : random.DrawElement(kCacheTypes);
  } while (head_dim % GetBlockSize(cache.type) != 0);
  cache.layout = random.DrawElement(
      {CacheLayout::kTokenMajor, CacheLayout::kTokenMajor, CacheLayout::kHeadMajor,
       HasBlocks(cache.type) ? CacheLayout::kTokenMajor : CacheLayout::kTransposed});
  const int group_size = random.DrawElement({32, 64, 128});
  if (head_dim % group_size == 0 && random.DrawBernoulli(2)) cache.hadamard = group_size;
  return cache;
}

int64_t DrawHeadDim(Random& random) {
  return random.DrawBernoulli(4) ? random.DrawInteger(1, 100)
                                 : random.DrawElement({32, 32, 64, 64, 80, 96, 128, 192, 576});
}

void DrawShape(Random& random, AttentionParams& params) {
  params.kv_head_count = random.DrawElement({1, 1, 2, 3});
  params.head_count = params.kv_head_count * (random.DrawBernoulli(5) ? random.DrawInteger(1, 18)
                                                                      : random.DrawInteger(1, 4));
  params.head_dim = DrawHeadDim(random);
  params.value_head_dim = random.DrawBernoulli(4) ? DrawHeadDim(random) : params.head_dim;
  params.query_counts.resize(random.DrawElement<size_t>({1, 1, 2, 4}));
  params.key_counts.clear();
  // Limits the multiply-adds of a sequence, and the elements of its cache.
  const int64_t element_count = params.head_dim + params.value_head_dim;
  const int64_t max_score_count = 3'000'000 / (params.head_count * element_count);
  const int64_t max_key_count = 150'000 / (params.kv_head_count * element_count);
  for (int64_t& query_count : params.query_counts) {
    query_count = random.DrawElement({int64_t{1}, random.DrawInteger(0, 6),
                                      random.DrawInteger(1, 40), random.DrawInteger(1, 200)});
    const int64_t key_count =
        random.DrawElement({query_count, random.DrawInteger(0, 40), random.DrawInteger(1, 300),
                            random.DrawInteger(500, 2500)});
    params.key_counts.push_back(std::min({key_count, max_key_count, max_score_count}));
    query_count =
        std::min(query_count, max_score_count / std::max<int64_t>(params.key_counts.back(), 1));
  }
}

AttentionParams DrawParams(uint32_t seed) {
  Random random(seed);
  AttentionParams params;
  params.seed = seed;
  DrawShape(random, params);
  params.keys = DrawCacheParams(random, params.head_dim);
  params.values = DrawCacheParams(random, params.value_head_dim);
  params.values_view_keys =
      params.value_head_dim <= params.head_dim && random.DrawBernoulli(4) &&
      params.value_head_dim %
              std::max<int64_t>(GetBlockSize(params.keys.type), params.keys.hadamard) ==
          0;
  params.key_lookup =
      random.DrawElement({KeyLookup::kPagePerSequence, KeyLookup::kPageTable, KeyLookup::kSlots});
  params.page_size = random.DrawElement({1, 7, 16, 32, 200});
  params.query_type = random.DrawElement(kTypes);
  params.is_in_place = params.head_dim == params.value_head_dim && random.DrawBernoulli(5);
  params.output_type = random.DrawBernoulli(2) ? SIMDROPE_F32 : random.DrawElement(kTypes);
  params.has_row_per_sequence = random.DrawBernoulli(2);
  params.has_reversed_heads = random.DrawBernoulli(4);

  params.is_causal = random.DrawBernoulli(2);
  if (random.DrawBernoulli(4)) params.window = random.DrawInteger(1, random.DrawElement({10, 700}));
  if (random.DrawBernoulli(3))
    params.mask_type = random.DrawBernoulli(2) ? SIMDROPE_BOOL : random.DrawElement(kTypes);
  params.mask_has_sequences = random.DrawBernoulli(2);
  params.mask_has_heads = random.DrawBernoulli(3);
  params.mask_has_tokens = !random.DrawBernoulli(4);
  if (random.DrawBernoulli(5)) params.softcap = random.DrawElement({1.0F, 50.0F});
  const auto draw_per_head = [&](double low, double high) {
    std::vector<float> values(random.DrawBernoulli(5) ? static_cast<size_t>(params.head_count) : 0);
    for (float& value : values) value = static_cast<float>(random.DrawUniform(low, high));
    return values;
  };
  params.sinks = draw_per_head(-3, 6);
  params.alibi_slopes = draw_per_head(0, 0.05);
  params.has_token_scales = random.DrawBernoulli(5);
  params.mask_scales = draw_per_head(-1, 2);
  return params;
}

// Partial or whole, in either pairing, and possibly scaled or with three axes.
Plan DrawPlan(Random& random, int64_t head_dim, const char* isa) {
  const int64_t pair_count =
      random.DrawBernoulli(2) ? head_dim / 2 : random.DrawInteger(1, head_dim / 2);
  Settings settings = SettingsOf(2 * pair_count, random.DrawElement({kHalf, kInterleaved}), 1e4);
  settings.isa = isa;
  const std::vector<double> factors(static_cast<size_t>(pair_count), 1.5);
  Scaling scaling = simdrope_scaling_of(
      random.DrawElement({SIMDROPE_LINEAR, SIMDROPE_NTK, SIMDROPE_DYNAMIC_NTK, SIMDROPE_YARN,
                          SIMDROPE_LONGROPE, SIMDROPE_LLAMA3, SIMDROPE_PROPORTIONAL}),
      4, 1024);
  scaling.length = 4096;
  scaling.short_factors = scaling.long_factors = factors.data();
  scaling.proportion = 0.5;
  if (pair_count > 1 && random.DrawBernoulli(2)) settings.scaling = &scaling;
  const auto section = static_cast<int>(pair_count / 3);
  const Axes axes = {sizeof(Axes),
                     SIMDROPE_ROUND_ROBIN,
                     3,
                     {static_cast<int>(pair_count) - 2 * section, section, section},
                     nullptr};
  if (section != 0 && random.DrawBernoulli(3)) settings.axes = &axes;
  return Plan(settings);
}

// Includes gaps, empty segments, deltas of 0 and neighbours with equal deltas.
std::vector<Segment> DrawSegments(Random& random, const std::vector<int64_t>& key_counts) {
  std::vector<Segment> segments;
  for (size_t sequence = 0; sequence < key_counts.size(); ++sequence) {
    const int64_t max_length = random.DrawElement({int64_t{3}, int64_t{100}, key_counts[sequence]});
    Segment segment = MakeSegment(static_cast<int64_t>(sequence), 0, 0, 0);
    for (; segment.first_key < key_counts[sequence]; segment.first_key += segment.key_count) {
      segment.key_count =
          random.DrawInteger(0, std::min(max_length, key_counts[sequence] - segment.first_key));
      for (int64_t& delta : segment.position_deltas) {
        if (random.DrawBernoulli(2)) continue;
        delta = random.DrawElement({int64_t{0}, random.DrawInteger(-5000, 5000),
                                    random.DrawElement<int64_t>({INT32_MIN, INT32_MAX})});
      }
      if (!random.DrawBernoulli(4)) segments.push_back(segment);
    }
  }
  return segments;
}

// Calls check(seed). A call costs far more than a rotation, so this takes fewer seeds.
template <class Check>
void ForEachSeed(uint32_t divisor, Check check) {
  const SeedRange seeds = GetSeedRange();
  for (uint32_t seed = seeds.first; seed <= seeds.first + seeds.count / divisor; ++seed) {
    SCOPED_TRACE(testing::Message() << "replay with SIMDROPE_TEST_SEEDS=" << seed << ":1");
    check(seed);
    ASSERT_FALSE(testing::Test::HasFailure());
  }
}

void ExpectAccurateAndDeterministic(const AttentionParams& params, const char* isa) {
  AttentionProblem problem(params);
  ASSERT_TRUE(problem.IsAccurate(problem.Run(isa)));
  const std::vector<char> expected_bytes = problem.CopyWrittenBytes();
  problem.Run(isa, static_cast<int>(2 + params.seed % 7));
  ASSERT_TRUE(problem.CopyWrittenBytes() == expected_bytes);
}

TEST_P(AttentionPropertyTest, MatchesTheOracleWithTheSameBitsForAnyPartCount) {
  ForEachSeed(16,
              [](uint32_t seed) { ExpectAccurateAndDeterministic(DrawParams(seed), GetParam()); });
}

TEST_P(AttentionPropertyTest, ScoresSegmentsAsShiftedKeys) {
  ForEachSeed(32, [](uint32_t seed) {
    AttentionParams params = DrawParams(seed);
    if (params.head_dim < 2) return;
    Random random(~seed);
    const Plan plan = DrawPlan(random, params.head_dim, GetParam());
    ASSERT_TRUE(IsOk(plan.status()));
    params.plan = &plan;
    params.rotary_offset =
        random.DrawInteger(0, params.head_dim - simdrope_plan_rotary_dim(plan.get()));
    params.segments = DrawSegments(random, params.key_counts);
    ExpectAccurateAndDeterministic(params, GetParam());
  });
}

}  // namespace
}  // namespace simdrope::test
