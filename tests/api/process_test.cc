// Process-wide state: heap allocations and the floating-point mode.
#include <cfenv>
#include <cstdlib>
#include <new>

#include "simdrope/attention.hpp"
#include "support/arena_call.h"
#include "support/each_isa.h"

namespace {

thread_local long allocation_count = 0;
thread_local long failing_allocation_index = -1;

}  // namespace

// These operators also count the library's allocations. If they were inlined, GCC would warn of a
// mismatch between malloc and delete.
[[gnu::noinline]] void* operator new(size_t byte_count) {
  void* memory =
      allocation_count++ == failing_allocation_index ? nullptr : std::malloc(byte_count + 1);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*byte_count*/) noexcept {
  std::free(memory);
}

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(ProcessStateTest);

TEST_P(ProcessStateTest, NoCallAllocatesOrChangesTheFloatingPointMode) {
  const Plan plan = MakePlan(8, kHalf);
  for (int entry = 0; entry < ArenaCall::kEntryCount; ++entry) {
    ArenaCall call(static_cast<ArenaCall::Entry>(entry));
    const long initial_count = allocation_count;
    const bool succeeded = call.Run(plan).ok();
    call.positions.batch_stride = INT64_MAX;
    const bool failed = !call.Run(plan).ok();
    EXPECT_EQ(allocation_count, initial_count) << "entry " << entry;
    EXPECT_TRUE(succeeded && failed);
    EXPECT_EQ(std::fegetround(), FE_TONEAREST);
    const volatile float subnormal = 0x1p-140F;
    EXPECT_NE(subnormal / 2, 0);
  }
}

TEST_P(ProcessStateTest, AttentionAllocatesOnlyToGrowItsWorkspace) {
  std::vector<float> queries(size_t{40} * 32);
  std::vector<F16> cache_data(queries.size());
  const HeadArray heads = DescribeHeads(queries.data(), 1, 40, 1, 32);
  const CacheDescriptor cache = DescribeCache(cache_data.data(), 1, 40, 1, 32, 32);
  const Attention layer = MakeAttention(heads, cache, cache, heads, 1);
  Batch batch = MakeBatch(1, 40, 40, true);
  batch.isa = GetParam();
  AttentionWorkspace workspace;
  ASSERT_TRUE(IsOk(workspace.Prepare(batch, layer)));
  const long initial_count = allocation_count;
  const bool succeeded = workspace.Prepare(batch, layer).ok() && workspace.Run(layer).ok();
  EXPECT_EQ(allocation_count, initial_count);
  EXPECT_TRUE(succeeded);
}

TEST(AllocationTest, ApplyWithoutAPlanDoesNotAllocate) {
  float data[32] = {};
  Tensor tensor = Dense(data, 1, 1, 32);
  tensor.rotate = 0;
  tensor.hadamard = 32;
  Options unknown_isa;
  unknown_isa.isa = "mmx";
  const long initial_count = allocation_count;
  const bool succeeded = Apply({tensor}).ok();
  const bool failed = !Apply({tensor}, unknown_isa).ok();
  EXPECT_EQ(allocation_count, initial_count);
  EXPECT_TRUE(succeeded && failed);
}

TEST(AllocationTest, PlanReportsEachFailedAllocation) {
  const long initial_count = allocation_count;
  const bool succeeded = Plan(128, kHalf, 10000).status().ok();
  const long required_count = allocation_count - initial_count;
  ASSERT_TRUE(succeeded);
  ASSERT_GT(required_count, 0);
  for (long i = 0; i < required_count; ++i) {
    failing_allocation_index = allocation_count + i;
    const Plan plan(128, kHalf, 10000);
    EXPECT_EQ(plan.status().code(), SIMDROPE_OUT_OF_MEMORY);
    EXPECT_EQ(plan.get(), nullptr);
  }
}

}  // namespace
}  // namespace simdrope::test
