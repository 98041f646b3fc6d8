// A shift rejects duplicate slots, for any number and order of slots.
#include <algorithm>
#include <numeric>
#include <random>
#include <unordered_set>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

TEST(DuplicateSlotsTest, ReportsBothIndicesAndWritesNothing) {
  const Plan plan(2, kHalf, 10000);
  std::vector<float> cache(16, 1);
  const int32_t shared_prefix[] = {0, 1, 4, 0, 1, 6};
  const Slots slots = BatchedSlots(shared_prefix, 2, 3, 4, 2);
  const Tensor keys = Cache(cache.data(), slots, 1, 2);
  for (int part = 0; part < 3; ++part) {
    EXPECT_TRUE(HasError(plan.Shift({keys}, Ids(shared_prefix, 2, 3), Part(part, 3)),
                         "slots.values[0][0] and [1][0] are both 0"));
  }
  EXPECT_EQ(cache, std::vector<float>(16, 1));
}

// A check_only call does not access the cache, so it needs no memory. Its address range only has to
// be disjoint from the slots.
template <class T>
Status CheckShift(const std::vector<T>& values, int64_t batch_size, int64_t row_count) {
  static const Plan kPlan(2, kHalf, 10000);
  const int64_t token_count = static_cast<int64_t>(values.size()) / batch_size;
  const Slots slots = BatchedSlots(values.data(), batch_size, token_count, row_count / 16, 16);
  Positions deltas = Constant(1, token_count);
  deltas.batch = batch_size;
  Options options;
  options.check_only = 1;
  void* cache_address = const_cast<T*>(values.data() + values.size());
  return kPlan.Shift({simdrope_cache(cache_address, SIMDROPE_F16, &slots, 1, 2)}, deltas, options);
}

// Returns `count` slots that are distinct or -1. They may be consecutive within pages. The engine
// has 64 bits because row_count can exceed 2^32.
template <class T>
std::vector<T> DrawDistinctSlots(size_t count, int64_t row_count, std::mt19937_64& engine) {
  const int64_t page_size = engine() % 2 == 0 ? 1 : 16;
  std::unordered_set<int64_t> used_pages;
  std::vector<T> values;
  while (values.size() < count) {
    const int64_t first =
        static_cast<int64_t>(engine() % static_cast<uint64_t>(row_count / page_size)) * page_size;
    if (!used_pages.insert(first).second) continue;
    for (int64_t i = 0; i < page_size; ++i)
      values.push_back(static_cast<T>(engine() % 16 == 0 ? -1 : first + i));
  }
  values.resize(count);
  if (engine() % 4 == 0) std::sort(values.begin(), values.end());
  return values;
}

template <class T>
void ExpectOnlyDuplicatesRejected(size_t count, int64_t row_count, std::mt19937_64& engine) {
  std::vector<T> values = DrawDistinctSlots<T>(count, row_count, engine);
  const int64_t batch_sizes[] = {1, 2, static_cast<int64_t>(count)};
  const int64_t batch_size = batch_sizes[engine() % 3];
  SCOPED_TRACE(testing::Message() << count << " slots of " << row_count << ", batch "
                                  << batch_size);
  EXPECT_TRUE(IsOk(CheckShift(values, batch_size, row_count)));
  const size_t source_index = engine() % count;
  const size_t distance = engine() % 2 == 0 ? 1 : 1 + engine() % (count - 1);
  if (values[source_index] == -1) values[source_index] = static_cast<T>(row_count - 1);
  values[(source_index + distance) % count] = values[source_index];
  EXPECT_TRUE(HasError(CheckShift(values, batch_size, row_count),
                       "both " + std::to_string(values[source_index])));
}

TEST(DuplicateSlotsTest, FindsDuplicatesForAnySlotCountAndCacheSize) {
  std::mt19937_64 engine(1);
  for (int trial = 0; trial < 400; ++trial) {
    const size_t count = 2 + 2 * (engine() % (size_t{1} << (engine() % 12)));
    const auto row_count = static_cast<int64_t>(count / 16 + 2) * 16 << (engine() % 19);
    ExpectOnlyDuplicatesRejected<int32_t>(count, row_count, engine);
    ExpectOnlyDuplicatesRejected<int64_t>(count, row_count << (engine() % 8), engine);
  }
  ExpectOnlyDuplicatesRejected<int32_t>(100000, 1100000, engine);
}

}  // namespace
}  // namespace simdrope::test
