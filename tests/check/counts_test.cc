// The counts that were passed to a constructor must match the call, and each enum value must belong
// to its field's enum.
#include <set>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

// `q_` represents 4 tokens of 2 heads of 64. TearDown detects any write, inside or past it.
class CountsTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(memory_, std::vector<float>(memory_.size(), 1)); }

  Status Apply(const Tensor& tensor, const Positions& positions) const {
    return plan_.Apply({tensor}, positions);
  }

  const Plan plan_{64, kHalf, 10000};
  std::vector<float> memory_ = std::vector<float>(1 << 17, 1);
  float* const q_ = memory_.data();
  float* const cache_ = q_ + (1 << 16);
  const int32_t values_[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
};

TEST_F(CountsTest, RejectsMismatchedTokenCounts) {
  for (const int64_t token_count : {8, 2, 1, 0}) {
    const Status status = Apply(Dense(q_, 4, 2, 64), From(1, token_count));
    EXPECT_TRUE(
        HasError(status, "tensors[0].tokens is 4, but the positions have a batch of 1 with " +
                             std::to_string(token_count) + " token"));
    EXPECT_TRUE(HasError(status, "takes simdrope_from(start, 4)"));
  }
  EXPECT_TRUE(HasError(Apply(Dense(q_, 0, 2, 64), From(1, 4)), "tokens is 0"));
  EXPECT_TRUE(HasError(Apply(Dense(q_, 4, 2, 64), Ids(values_, 1, 8)), "ids(ids, type, 1, 4)"));
  EXPECT_TRUE(HasError(Apply(HeadMajor(q_, 1, 4, 2, 64), From(0, 4)), "tokens is 2"));
  EXPECT_TRUE(HasError(plan_.Shift({Dense(q_, 4, 2, 64)}, Constant(1, 8)),
                       "simdrope_constant(position, 4)"));
  EXPECT_TRUE(HasError(plan_.Apply({Dense(q_, 4, 2, 64), Dense(cache_, 3, 2, 64)}, From(1, 4)),
                       "tensors[1].tokens is 3"));
}

TEST_F(CountsTest, RejectsMismatchedBatchSizes) {
  const Status decode = Apply(Dense(q_, 4, 2, 64), FromEach(values_, 4, 1));
  EXPECT_TRUE(
      HasError(decode, "tokens is 4, but the positions have a batch of 4 with 1 token each"));
  EXPECT_TRUE(HasError(decode, "simdrope_batched(data, type, 4, 1, 2, 64)"));
  for (const Tensor& tensor :
       {Batched(q_, 4, 1, 2, 64), HeadMajor(q_, 4, 2, 1, 64), Packed(q_, 4, 1, 2, 64, 0, 1)}) {
    EXPECT_TRUE(HasError(Apply(tensor, FromEach(values_, 5, 1)),
                         "batch is 4, but the positions have a batch of 5"));
    EXPECT_TRUE(HasError(Apply(tensor, From(9, 1)), "simdrope_from_each(starts, type, 4, 1)"));
  }
}

// Each of these would touch three times the memory that the constructor's arguments describe.
TEST_F(CountsTest, RejectsSingleSequenceConstructorsInABatch) {
  Positions starts = From(0, 4);
  starts.batch = 3;
  const char* expected_message = "simdrope_batched(data, type, 3, 4, 2, 64)";
  for (const Positions& positions : {FromEach(values_, 3, 4), Ids(values_, 3, 4), starts}) {
    for (const Tensor& tensor :
         {Dense(q_, 4, 2, 64), Dense(q_, cache_, 4, 2, 64), Into(Dense(q_, 4, 2, 64), cache_)}) {
      EXPECT_TRUE(HasError(Apply(tensor, positions), expected_message));
    }
    const Slots slots = SlotsOf(values_, 4, 2, 16);
    EXPECT_TRUE(HasError(Apply(IntoCache(Batched(q_, 3, 4, 2, 64), cache_, slots), positions),
                         "simdrope_batched_slots(values, type, 3, 4, 2, 16)"));
  }
  const Slots slots = SlotsOf(values_, 4, 2, 16);
  EXPECT_TRUE(HasError(plan_.Shift({Dense(q_, 4, 2, 64)}, Ids(values_, 3, 4)), expected_message));
  EXPECT_TRUE(HasError(plan_.Shift({Cache(cache_, slots, 2, 64)}, Ids(values_, 3, 4)),
                       "simdrope_batched_slots(values, type, 3, 4, 2, 16)"));
}

TEST_F(CountsTest, RejectsMismatchedSlotCounts) {
  const Tensor k = Batched(q_, 4, 1, 2, 64);
  Slots slots = SlotsOf(values_, 4, 2, 16);
  const Status status = Apply(IntoCache(k, cache_, slots), FromEach(values_, 4, 1));
  EXPECT_TRUE(HasError(status, "slots.tokens is 4, but the call has a batch of 4 with 1"));
  EXPECT_TRUE(HasError(status, "simdrope_batched_slots(values, type, 4, 1, 2, 16)"));
  slots = BatchedSlots(values_, 3, 1, 2, 16);
  EXPECT_TRUE(
      HasError(Apply(IntoCache(k, cache_, slots), FromEach(values_, 4, 1)), "slots.batch is 3"));
  slots = SlotsOf(values_, 4, 2, 16);
  EXPECT_TRUE(
      HasError(plan_.Shift({Cache(cache_, slots, 2, 64)}, Constant(1, 8)), "slots.tokens is 4"));
}

TEST_F(CountsTest, RejectsSlotsThatDoNotMatchTheCache) {
  Slots slots = SlotsOf(values_, 4, 8, 2);
  Tensor without_constructor = Dense(cache_, 4, 2, 64);
  without_constructor.slots = &slots;
  EXPECT_TRUE(HasError(plan_.Shift({without_constructor}, Constant(1, 4)),
                       "simdrope_make_shift(&cache, &slots)"));
  without_constructor.src = q_;
  EXPECT_TRUE(HasError(Apply(without_constructor, From(0, 4)),
                       "simdrope_make_store(tensor, &cache, &slots)"));
  without_constructor = Into(Dense(q_, 4, 2, 64), cache_);
  without_constructor.slots = &slots;
  EXPECT_TRUE(HasError(Apply(without_constructor, From(0, 4)),
                       "simdrope_make_store(tensor, &cache, &slots)"));
  EXPECT_TRUE(HasError(Apply(Cache(cache_, slots, 2, 64), From(0, 4)), "is for simdrope_shift"));

  const Slots without_pages = MakeSlots(values_, 1, 4);
  EXPECT_TRUE(HasError(Apply(IntoCache(Dense(q_, 4, 2, 64), cache_, without_pages), From(0, 4)),
                       "Use simdrope_describe_cache"));

  // The tensor keeps the size of the cache that it was made for.
  slots = SlotsOf(values_ + 12, 4, 7, 2);
  const Tensor store = IntoCache(Dense(q_, 4, 2, 64), cache_, slots);
  slots.pages = 9;
  EXPECT_TRUE(HasError(Apply(store, From(0, 4)), "is 14, but the cache has 14 rows"));
  EXPECT_TRUE(HasError(Apply(simdrope_into_cache(store, cache_, SIMDROPE_F32, nullptr), From(0, 4)),
                       "slots is null"));
  EXPECT_TRUE(
      HasError(plan_.Shift({simdrope_head_major_cache(cache_, SIMDROPE_F32, nullptr, 1, 64)},
                           Constant(1, 0)),
               "slots is null"));
}

TEST_F(CountsTest, RejectsMismatchedHeadCounts) {
  const Slots slots = SlotsOf(values_, 4, 1, 4);
  const Tensor all_heads = Dense(q_, 4, 6, 64);
  for (Tensor tensor : {IntoCache(all_heads, cache_, slots), Into(all_heads, cache_)}) {
    tensor.heads = 2;
    EXPECT_TRUE(
        HasError(Apply(tensor, From(0, 4)),
                 "heads is 2 and its head_dim 64, but its destination was made for 6 heads"));
    tensor.heads = 6;
    tensor.head_dim = 32;
    EXPECT_TRUE(
        HasError(Apply(tensor, From(0, 4)), "head_dim 32, but its destination was made for"));
  }
  for (const int64_t first_head : {int64_t{5}, int64_t{-1}, INT64_MAX}) {
    EXPECT_TRUE(HasError(
        Apply(Packed(q_, 1, 1, 6, 64, first_head, 2), From(0, 1)),
        "takes 2 heads from first_head " + std::to_string(first_head) + ", but all_heads is 6"));
  }
  Tensor keys = Packed(q_, 1, 4, 6, 64, 2, 2);
  keys.dst = cache_;
  EXPECT_TRUE(HasError(Apply(keys, From(0, 4)), "Use simdrope_into"));
}

TEST_F(CountsTest, RejectsPackedSourceWithoutABatchStride) {
  Tensor keys = Dense(q_ + 4 * 64, cache_, 4, 2, 64);
  keys.src_strides.token = 12 * 64;
  EXPECT_TRUE(HasError(Apply(keys, FromEach(values_, 2, 4)), "batch is 1, but the positions have"));
}

TEST_F(CountsTest, RejectsMismatchedTablePairCounts) {
  for (const int pair_count : {16, 64}) {
    for (const Table& table :
         {PlanesTable(cache_, cache_ + 4096, 4, pair_count), CosSinTable(cache_, 4, pair_count),
          DoubledTable(cache_, cache_ + 4096, 4, pair_count),
          ComplexTable(cache_, 4, pair_count)}) {
      const std::string expected_message =
          "pairs is " + std::to_string(pair_count) + ", but the plan has 32";
      Options options;
      options.table = &table;
      EXPECT_TRUE(
          HasError(plan_.Apply({Dense(q_, 4, 2, 64)}, From(0, 4), options), expected_message));
      EXPECT_TRUE(HasError(plan_.FillTable(table, From(0, 4)), expected_message));
    }
  }
}

TEST_F(CountsTest, RejectsValuesOfOtherEnums) {
  const std::vector<int> values = {
      SIMDROPE_F32,          SIMDROPE_F16,          SIMDROPE_BF16,        SIMDROPE_I32,
      SIMDROPE_I64,          SIMDROPE_F64,          SIMDROPE_AVAILABLE,   SIMDROPE_NOT_IN_CPU,
      SIMDROPE_NOT_IN_BUILD, SIMDROPE_HALF,         SIMDROPE_INTERLEAVED, SIMDROPE_LINEAR,
      SIMDROPE_NTK,          SIMDROPE_DYNAMIC_NTK,  SIMDROPE_YARN,        SIMDROPE_LONGROPE,
      SIMDROPE_LLAMA3,       SIMDROPE_PROPORTIONAL, SIMDROPE_BLOCKS,      SIMDROPE_ROUND_ROBIN,
      SIMDROPE_AXIAL,        SIMDROPE_PER_PAIR,     SIMDROPE_START,       SIMDROPE_SEQUENCE_STARTS,
      SIMDROPE_IDS,          SIMDROPE_CONSTANT,     SIMDROPE_FORWARD,     SIMDROPE_INVERSE,
      SIMDROPE_TRANSPOSE};
  EXPECT_EQ(std::set(values.begin(), values.end()).size(), values.size());
  const auto apply_with_type = [&](int value) {
    return Apply(simdrope_dense(q_, static_cast<simdrope_type>(value), 4, 2, 64), From(0, 4));
  };
  for (const int value : values) {
    EXPECT_GT(value, 1000);
    if (value > SIMDROPE_BF16) {
      EXPECT_TRUE(HasError(apply_with_type(value), "src_type is SIMDROPE_"));
    }
  }
  EXPECT_TRUE(HasError(apply_with_type(SIMDROPE_HALF),
                       "is SIMDROPE_HALF; it must be SIMDROPE_F32, SIMDROPE_F16, SIMDROPE_BF16, "));
  EXPECT_TRUE(HasError(apply_with_type(/*GGML_TYPE_F16=*/1), "src_type is 1;"));
  EXPECT_TRUE(HasError(Plan(64, static_cast<Pairing>(/*GGML_ROPE_TYPE_NEOX=*/2), 1e4).status(),
                       "pairing is 2; it must be SIMDROPE_HALF or SIMDROPE_INTERLEAVED"));
}

TEST_F(CountsTest, ReportsCountsAboveALimitAsUnsupported) {
  const std::vector<Tensor> too_many_tensors(SIMDROPE_MAX_TENSORS + 1, Dense(q_, 1, 0, 64));
  Tensor wide_tensor = Dense(q_, 1, 1, SIMDROPE_MAX_NORM_HEAD_DIM + 1);
  wide_tensor.scale = 2;
  const uint8_t axis = 4;
  EXPECT_TRUE(
      plan_.Apply(too_many_tensors.data(), too_many_tensors.size(), From(0, 1)).unsupported());
  EXPECT_TRUE(Apply(wide_tensor, From(0, 1)).unsupported());
  EXPECT_TRUE(Plan(SIMDROPE_MAX_ROTARY_DIM + 2, kHalf, 1e4).status().unsupported());
  EXPECT_TRUE(Plan(2, kHalf, 1e4, PerPairAxes(&axis, 5)).status().unsupported());
  EXPECT_EQ(Plan(SIMDROPE_MAX_ROTARY_DIM + 1, kHalf, 1e4).status().code(),
            SIMDROPE_INVALID_ARGUMENT);
  EXPECT_EQ(Apply(Dense(q_, 4, 2, 64), From(0, 1)).code(), SIMDROPE_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace simdrope::test
