// The cache descriptor and the defaults of a cache's format. cache_formats_test.cc has the property
// test of its layouts and types.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/cache_rules.h"
#include "support/each_isa.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

constexpr int64_t kTokenCount = 3;
constexpr int64_t kHeadCount = 2;
constexpr int64_t kHeadDim = 128;
constexpr int64_t kPageCount = 2;
constexpr int64_t kPageSize = 4;
constexpr int64_t kRowElements = kHeadCount * kHeadDim;
constexpr int32_t kSlotValues[kTokenCount] = {5, 0, 6};

class CacheDescriptorTest : public testing::Test {
 protected:
  CacheDescriptorTest() {
    Random random(1);
    for (float& key : keys_) key = static_cast<float>(random.DrawUniform(-2, 2));
  }

  Tensor MakeSource() { return Dense(keys_.data(), kTokenCount, kHeadCount, kHeadDim); }

  CacheDescriptor MakeDescriptor(simdrope_type type, int hadamard) {
    return simdrope_describe_cache(memory_.data(), type, kPageCount, kPageSize, kHeadCount,
                                   kHeadDim, hadamard);
  }

  Status Store(const Tensor& tensor, int64_t position = 100) const {
    return plan_.Apply({tensor}, From(position, kTokenCount));
  }

  Status Shift(const Tensor& tensor) const {
    return plan_.Shift({tensor}, Constant(-93, kTokenCount));
  }

  std::vector<float> ReadCache(simdrope_type type) const {
    return DecodeElements(type, reinterpret_cast<const uint8_t*>(memory_.data()),
                          kPageCount * kPageSize * kRowElements);
  }

  // Expects an error with that text, and a cache that is still all zeros.
  void ExpectError(const Status& status, const std::string& expected_message) const {
    EXPECT_TRUE(HasError(status, expected_message));
    EXPECT_EQ(memory_, std::vector<float>(memory_.size())) << expected_message;
  }

  const Plan plan_{kHeadDim, kHalf, 10000};
  const Slots slots_ = MakeSlots(kSlotValues, 1, kTokenCount);
  const Slots paged_slots_ = SlotsOf(kSlotValues, kTokenCount, kPageCount, kPageSize);
  std::vector<float> keys_ = std::vector<float>(kTokenCount * kRowElements);
  std::vector<float> memory_ = std::vector<float>(kPageCount * kPageSize * kRowElements);
};

double ComputeRelativeRmsError(const std::vector<float>& actual,
                               const std::vector<float>& expected) {
  double error_squares = 0;
  for (size_t i = 0; i < actual.size(); ++i) error_squares += std::pow(actual[i] - expected[i], 2);
  return std::sqrt(error_squares /
                   std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0));
}

TEST_F(CacheDescriptorTest, ShiftUndoesTheTransformOfTheStore) {
  const CacheDescriptor exact_cache = MakeDescriptor(SIMDROPE_F32, 128);
  ASSERT_TRUE(IsOk(Store(MakeStore(MakeSource(), exact_cache, slots_), 7)));
  const std::vector<float> expected = memory_;

  // The bounds allow two roundings to each type. A shift without the transform has an error near 1.
  for (const auto& [type, bound] : {std::pair{SIMDROPE_F16, 5e-4},
                                    {SIMDROPE_Q8_0, 0.01},
                                    {SIMDROPE_Q4_0, 0.15},
                                    {SIMDROPE_F8_E4M3, 0.05}}) {
    std::fill(memory_.begin(), memory_.end(), 0.0F);
    const CacheDescriptor cache = MakeDescriptor(type, 128);
    ASSERT_TRUE(IsOk(Store(MakeStore(MakeSource(), cache, slots_))));
    ASSERT_TRUE(IsOk(Shift(MakeShift(cache, slots_))));
    EXPECT_LT(ComputeRelativeRmsError(ReadCache(type), expected), bound) << type;
  }
}

TEST_F(CacheDescriptorTest, RejectsQuantisedShiftUntilHadamardIsStated) {
  void* data = memory_.data();
  for (const simdrope_type type : kCacheTypes) {
    std::vector<Tensor> tensors = {
        simdrope_cache(data, type, &paged_slots_, kHeadCount, kHeadDim),
        simdrope_head_major_cache(data, type, &paged_slots_, kHeadCount, kHeadDim),
        simdrope_dense(data, type, kTokenCount, kHeadCount, kHeadDim)};
    if (!HasBlocks(type))
      tensors.push_back(simdrope_transposed_cache(data, type, &paged_slots_, kHeadCount, kHeadDim));
    for (Tensor& tensor : tensors) {
      std::fill(memory_.begin(), memory_.end(), 0.0F);
      ExpectError(Shift(tensor), "set hadamard to the store's value (0 for none)");
      tensor.hadamard = 0;
      EXPECT_TRUE(IsOk(Shift(tensor)));
    }
  }
}

TEST_F(CacheDescriptorTest, ShiftsHeadsThatFitNoTransformWithoutAStatedSize) {
  const Tensor tensor =
      simdrope_cache(memory_.data(), SIMDROPE_I8, &paged_slots_, 1, kHeadDim + 16);
  EXPECT_TRUE(IsOk(Shift(tensor)));
}

TEST_F(CacheDescriptorTest, RejectsInt8StoreWithoutAScale) {
  CacheDescriptor cache = MakeDescriptor(SIMDROPE_I8, 0);
  for (const Tensor& tensor :
       {MakeStore(MakeSource(), cache, slots_),
        simdrope_into_cache(MakeSource(), cache.data, SIMDROPE_I8, &paged_slots_),
        simdrope_into_transposed_cache(MakeSource(), cache.data, SIMDROPE_I8, &paged_slots_),
        simdrope_into(MakeSource(), cache.data, SIMDROPE_I8)}) {
    ExpectError(Store(tensor), "SIMDROPE_I8, which has no default scale");
  }
  cache.scale = 1.0F / 32;
  ASSERT_TRUE(
      IsOk(plan_.Apply({MakeStore(MakeSource(), cache, slots_)}, Constant(0, kTokenCount))));
  EXPECT_EQ(ReadCache(SIMDROPE_I8)[kSlotValues[0] * kRowElements], std::nearbyint(32 * keys_[0]));
}

TEST_F(CacheDescriptorTest, RejectsTensorFieldsThatContradictTheDescriptor) {
  for (const auto& [descriptor_hadamard, tensor_hadamard] :
       {std::pair{128, 0}, {0, 128}, {64, 128}}) {
    const CacheDescriptor cache = MakeDescriptor(SIMDROPE_Q8_0, descriptor_hadamard);
    Tensor store = MakeStore(MakeSource(), cache, slots_);
    Tensor shift = MakeShift(cache, slots_);
    store.hadamard = shift.hadamard = tensor_hadamard;
    const std::string expected_message = "hadamard is " + std::to_string(tensor_hadamard) +
                                         ", but its cache's descriptor has " +
                                         std::to_string(descriptor_hadamard);
    ExpectError(Store(store), expected_message);
    ExpectError(Shift(shift), expected_message);
  }
  CacheDescriptor cache = MakeDescriptor(SIMDROPE_F8_E4M3, 0);
  cache.scale = 0.5F;
  Tensor store = MakeStore(MakeSource(), cache, slots_);
  store.cache_scale = 1;
  ExpectError(Store(store), "cache_scale is 1, but its cache's descriptor has 0.5");
}

TEST_F(CacheDescriptorTest, RejectsQueryAndKeyWhoseTransformsDifferByDefault) {
  std::vector<float> queries(keys_.size());
  const auto apply = [&](int query_hadamard, Tensor key, int key_hadamard) {
    Tensor query = Dense(queries.data(), kTokenCount, kHeadCount, kHeadDim);
    query.hadamard = query_hadamard;
    key.hadamard = key_hadamard;
    Options options;
    options.check_only = 1;
    return plan_.Apply({query, key}, From(0, kTokenCount), options);
  };
  const Tensor shorthand =
      simdrope_into_cache(MakeSource(), memory_.data(), SIMDROPE_Q8_0, &paged_slots_);
  const Tensor described = MakeStore(MakeSource(), MakeDescriptor(SIMDROPE_Q8_0, 128), slots_);
  ExpectError(apply(SIMDROPE_UNSTATED, shorthand, 128),
              "tensors[1].hadamard is 128, but tensors[0] gets 0");
  ExpectError(apply(128, shorthand, SIMDROPE_UNSTATED),
              "tensors[0].hadamard is 128, but tensors[1] gets 0");
  ExpectError(apply(64, described, SIMDROPE_UNSTATED),
              "tensors[0].hadamard is 64, but tensors[1] gets 128");
  EXPECT_TRUE(IsOk(apply(128, described, SIMDROPE_UNSTATED)));
  EXPECT_TRUE(IsOk(apply(0, shorthand, 128)));
  // The reader of the cache can take the transform from the descriptor.
  EXPECT_TRUE(IsOk(apply(SIMDROPE_UNSTATED, described, SIMDROPE_UNSTATED)));
  Tensor value = shorthand;
  value.rotate = 0;
  EXPECT_TRUE(IsOk(apply(128, value, SIMDROPE_UNSTATED)));
}

TEST_F(CacheDescriptorTest, RejectsInvalidFields) {
  const auto expect_error = [&](const char* expected_message, auto modify) {
    CacheDescriptor cache = MakeDescriptor(SIMDROPE_F8_E4M3, 0);
    modify(cache);
    ExpectError(Store(MakeStore(MakeSource(), cache, slots_)), expected_message);
    ExpectError(Shift(MakeShift(cache, slots_)), expected_message);
  };
  using Cache = CacheDescriptor;
  expect_error("descriptor that is null or not initialised", [](Cache& cache) { cache = {}; });
  expect_error("dst is null", [](Cache& cache) { cache.data = nullptr; });
  expect_error("type is SIMDROPE_I32", [](Cache& cache) { cache.type = SIMDROPE_I32; });
  expect_error("cache.page_count is 0", [](Cache& cache) { cache.page_count = 0; });
  expect_error("its page_size is -4", [](Cache& cache) { cache.page_size = -4; });
  expect_error("the cache has 4 rows", [](Cache& cache) { cache.page_count = 1; });
  expect_error("overlaps itself", [](Cache& cache) { cache.page_stride = kRowElements; });
  expect_error("overflows the address space", [](Cache& cache) { cache.page_count = INT64_MAX; });
  expect_error("cache.scale is 0", [](Cache& cache) { cache.scale = 0; });
  expect_error("cache.scale is nan", [](Cache& cache) { cache.scale = NAN; });
  expect_error("cache.hadamard is 96", [](Cache& cache) { cache.hadamard = 96; });
  expect_error("cache.hadamard is -2", [](Cache& cache) { cache.hadamard = -2; });
  expect_error("Hadamard groups of 256", [](Cache& cache) { cache.hadamard = 256; });
  ExpectError(Store(simdrope_make_store(MakeSource(), nullptr, &slots_)),
              "descriptor that is null");
  ExpectError(Shift(simdrope_make_shift(nullptr, &slots_)), "descriptor that is null");
}

TEST_F(CacheDescriptorTest, RejectsSourceOfAnotherShape) {
  const CacheDescriptor cache = MakeDescriptor(SIMDROPE_F16, 0);
  for (const auto& [head_count, head_dim] : {std::pair{1, 128}, {1, 256}}) {
    ExpectError(
        Store(MakeStore(Dense(keys_.data(), kTokenCount, head_count, head_dim), cache, slots_)),
        "its destination was made for 2 heads of 128");
  }
  ExpectError(Store(MakeStore(MakeSource(), cache)), "its page_count is 2 and its page_size is 4");
}

TEST_F(CacheDescriptorTest, RejectsBackwardStoreIntoATransformedCache) {
  Options options;
  options.direction = kInverse;
  ExpectError(plan_.Apply({MakeStore(MakeSource(), MakeDescriptor(SIMDROPE_Q8_0, 128), slots_)},
                          From(0, kTokenCount), options),
              "Store with SIMDROPE_FORWARD");
}

TEST_F(CacheDescriptorTest, ChecksSharedSlotsAgainstEachCache) {
  std::vector<float> small_memory(kPageSize * kRowElements);
  const CacheDescriptor small_cache =
      DescribeCache(small_memory.data(), 1, kPageSize, kHeadCount, kHeadDim, 0);
  ExpectError(plan_.Apply({MakeStore(MakeSource(), MakeDescriptor(SIMDROPE_F32, 0), slots_),
                           MakeStore(MakeSource(), small_cache, slots_)},
                          From(0, kTokenCount)),
              "tensors[1].slots.values[0][0] is 5, but the cache has 4 rows");
}

TEST_F(CacheDescriptorTest, CoversTheWholeCacheWithoutSlots) {
  const CacheDescriptor cache =
      DescribeHeadMajorCache(memory_.data(), 1, kTokenCount, kHeadCount, kHeadDim, 64);
  ASSERT_TRUE(IsOk(Store(MakeStore(MakeSource(), cache))));
  ASSERT_TRUE(IsOk(Shift(MakeShift(cache))));

  std::vector<float> expected(memory_.size());
  Tensor direct = IntoHeadMajor(MakeSource(), expected.data());
  direct.hadamard = 64;
  ASSERT_TRUE(IsOk(Store(direct, 7)));
  EXPECT_LT(ComputeRelativeRmsError(memory_, expected), 1e-6);
}

}  // namespace
}  // namespace simdrope::test
