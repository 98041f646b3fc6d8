// simdrope_apply with a null plan or null positions.

#include "support/cache_rules.h"
#include "support/each_isa.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(WithoutRotationTest);

// The other tests compare the call that has a plan with the oracle.
TEST_P(WithoutRotationTest, WritesTheSameBytesAsACallWithAPlan) {
  const Plan plan = MakePlan(2, kHalf);
  const Norm norms[] = {RmsNorm(1e-6), TokenRmsNorm<float>(nullptr, 0, 1e-6),
                        LayerNorm<float>(nullptr, 0, 1e-6)};
  const auto [first_seed, seed_count] = GetSeedRange();
  for (uint32_t seed = first_seed; seed != first_seed + (seed_count + 9) / 10; ++seed) {
    Random random(seed);

    const int64_t sequence_count = random.DrawInteger(1, 3);
    const int64_t token_count =
        random.DrawBernoulli(10) ? random.DrawInteger(60, 70) : random.DrawInteger(1, 3);
    const int64_t head_count = random.DrawInteger(1, 3);
    const int64_t head_dim = 32 * random.DrawInteger(1, 3);
    const int64_t row_count = sequence_count * token_count;
    std::vector<float> input(static_cast<size_t>(row_count * head_count * head_dim));
    for (float& value : input) value = static_cast<float>(random.DrawUniform(-2, 2));
    std::vector<int32_t> slot_values;
    for (auto row = static_cast<int32_t>(row_count); row-- != 0;) slot_values.push_back(row);
    const Slots slots = MakeSlots(slot_values.data(), sequence_count, token_count);

    Tensor source = Batched(input.data(), sequence_count, token_count, head_count, head_dim);
    source.rotate = 0;
    if (random.DrawBernoulli(2)) source.norm = &norms[random.DrawInteger(0, 2)];
    CacheDescriptor cache = simdrope_describe_cache(
        nullptr,
        random.DrawBernoulli(2) ? random.DrawElement(kTypes) : random.DrawElement(kCacheTypes), 1,
        row_count, head_count, head_dim, 32 * static_cast<int>(random.DrawInteger(0, 1)));
    if (cache.type == SIMDROPE_I8) cache.scale = 0.02F;
    Positions positions = From(9, token_count);
    positions.batch = sequence_count;
    const auto part_count = static_cast<int>(random.DrawInteger(1, 3));

    const auto store = [&](bool has_plan, bool has_positions) {
      std::vector<uint32_t> memory(input.size());
      cache.data = memory.data();
      const Tensor tensor = MakeStore(source, cache, slots);
      for (int part = 0; part < part_count; ++part) {
        Options options = Part(part, part_count);
        if (!has_plan) options.isa = GetParam();
        EXPECT_TRUE(IsOk(Status([&](simdrope_error* error) {
          return simdrope_apply(has_plan ? plan.get() : nullptr, &tensor, 1,
                                has_positions ? &positions : nullptr, &options, error);
        })));
      }
      return memory;
    };
    const std::vector<uint32_t> expected = store(true, true);
    ASSERT_NE(expected, std::vector<uint32_t>(input.size())) << seed;
    ASSERT_EQ(store(false, false), expected) << seed;
    ASSERT_EQ(store(false, true), expected) << seed;
    ASSERT_EQ(store(true, false), expected) << seed;
  }
}

class WithoutRotationArgumentsTest : public testing::Test {
 protected:
  static Tensor MakeConversion(const float* src, BF16* dst, int64_t token_count) {
    Tensor tensor = Dense(src, dst, token_count, 1, 2);
    tensor.rotate = 0;
    return tensor;
  }

  const float input_[4] = {1, 2, -1, 0.5F};
  std::vector<BF16> output_ = std::vector<BF16>(8);
  Tensor tensor_ = MakeConversion(input_, output_.data(), 2);
};

TEST_F(WithoutRotationArgumentsTest, ConvertsWithNullOptions) {
  ASSERT_EQ(simdrope_apply(nullptr, &tensor_, 1, nullptr, nullptr, nullptr), SIMDROPE_OK);
  EXPECT_EQ(output_, (std::vector<BF16>{
                         BF16{0x3F80}, BF16{0x4000}, BF16{0xBF80}, BF16{0x3F00}, {}, {}, {}, {}}));
  EXPECT_TRUE(IsOk(Apply(nullptr, 0)));
}

TEST_F(WithoutRotationArgumentsTest, RejectsInvalidCallsAndWritesNothing) {
  const Plan plan(2, kHalf, 10000);
  Tensor rotated = MakeConversion(input_, output_.data() + 4, 2);
  rotated.rotate = 1;
  EXPECT_TRUE(HasError(Apply({tensor_, rotated}), "plan is null, but tensors[1].rotate is 1"));
  EXPECT_TRUE(HasError(Status([&](simdrope_error* error) {
                         return simdrope_apply(plan.get(), &rotated, 1, nullptr, nullptr, error);
                       }),
                       "positions is null, but tensors[0].rotate is 1"));
  EXPECT_TRUE(HasError(Apply({tensor_, MakeConversion(input_, output_.data() + 4, 1)}),
                       "tensors[1].batch is 1 and its tokens are 1, but tensors[0] has 1 and 2"));
  EXPECT_TRUE(HasError(Apply({MakeConversion(input_, output_.data(), -1)}), "tokens are -1"));
  EXPECT_TRUE(HasError(Apply({Tensor{}}), "tensors[0].size is 0"));
  EXPECT_TRUE(HasError(Apply(nullptr, 1), "tensors is null"));
  EXPECT_TRUE(HasError(Apply({tensor_}, Part(2, 2)), "options.part is 2"));

  Options options;
  options.isa = "mmx";
  const Status status = Apply({tensor_}, options);
  EXPECT_EQ(status.code(), SIMDROPE_UNAVAILABLE_ISA);
  EXPECT_TRUE(HasError(status, "options.isa is \"mmx\""));
  EXPECT_TRUE(HasError(plan.Apply({tensor_}, From(0, 2), options), "uses the plan's ISA"));

  const Table table = CosSinTable(input_, 2, 1);
  options = {};
  options.table = &table;
  EXPECT_TRUE(HasError(Apply({tensor_}, options), "plan is null, but options.table is not"));
  EXPECT_EQ(output_, std::vector<BF16>(8));
}

}  // namespace
}  // namespace simdrope::test
