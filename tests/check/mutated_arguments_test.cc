// Sets each field of a call to each entry point, one at a time, to an invalid value.
#include <set>

#include "support/arena_call.h"
#include "support/each_isa.h"

namespace simdrope::test {
namespace {

// Each of these fields accepts any value, or is not read for per-token ids on one axis.
const std::set<std::string> kAlwaysValid = {
    "tensor.rotate",      "norm.add_one",          "positions.start",    "positions.axis_stride",
    "options.check_only", "options.keep_in_cache", "norm.after_rotation"};

bool IsFieldRead(ArenaCall::Entry entry, const std::string& name) {
  const std::string struct_name = name.substr(0, name.find_first_of(".-"));
  if (struct_name == "table")
    return entry == ArenaCall::kApplyTable || entry == ArenaCall::kFillTable;
  if (struct_name == "norm" && entry == ArenaCall::kShift) return false;
  return struct_name == "positions" || struct_name == "options" || entry != ArenaCall::kFillTable;
}

// A table may have more rows than the call fills, and a packed source more heads than it reads.
bool IsCapacityField(ArenaCall::Entry entry, const std::string& name) {
  return name == "tensor.all_heads" || (name == "table.rows" && entry == ArenaCall::kFillTable);
}

// In a 32-bit field, INT64_MAX truncates to -1, which is SIMDROPE_UNSTATED.
bool BecomesUnstated(const ArenaCall::Field& field, int64_t value) {
  return field.name.find(".hadamard") != std::string::npos && static_cast<int>(value) == -1;
}

// The source of a shift with slots is the cache, so these fields of the source are unused.
bool IsUnusedInShift(ArenaCall::Entry entry, const Tensor& cache, const void* field) {
  return entry == ArenaCall::kShift &&
         (field == &cache.batch || field == &cache.tokens || field == &cache.first_head);
}

TEST(MutatedArgumentsTest, RejectsEachInvalidFieldAndWritesNothing) {
  const Plan plan(8, kHalf, 10000);
  int error_count = 0;
  for (int index = 0; index < ArenaCall::kEntryCount; ++index) {
    const auto entry = static_cast<ArenaCall::Entry>(index);
    ASSERT_TRUE(IsOk(ArenaCall(entry).Run(plan)));
    for (size_t i = 0; i < ArenaCall(entry).ListFields().size(); ++i) {
      // Both values give a misaligned pointer, a NaN, and a negative or huge integer, in 32 or 64
      // bits.
      for (const int64_t value : {int64_t{0x7FF80000FFC00001}, int64_t{0x7FFFFFFFFFFFFFFF}}) {
        ArenaCall call(entry);
        const ArenaCall::Field field = call.ListFields()[i];
        if (kAlwaysValid.count(field.name) != 0 || !IsFieldRead(entry, field.name) ||
            IsCapacityField(entry, field.name) || BecomesUnstated(field, value) ||
            IsUnusedInShift(entry, call.tensors[1], field.address))
          continue;
        call.Set(field, value);
        const std::vector<char> original = call.arena();
        const Status status = call.Run(plan);
        // A head that is too wide for a norm is unsupported, not invalid.
        const bool exceeds_limit =
            field.address == &call.tensors[0].head_dim && entry != ArenaCall::kShift;
        EXPECT_EQ(status.code(), exceeds_limit ? SIMDROPE_UNSUPPORTED : SIMDROPE_INVALID_ARGUMENT)
            << field.name << " in entry " << entry;
        EXPECT_TRUE(call.arena() == original) << field.name << ": " << status.message();
        ++error_count;
      }
    }
  }
  EXPECT_GT(error_count, 400);
}

TEST(MutatedArgumentsTest, CheckOnlyReturnsTheSameStatusAndWritesNothing) {
  const Plan plan(8, kHalf, 10000);
  for (int index = 0; index < ArenaCall::kEntryCount; ++index) {
    const auto entry = static_cast<ArenaCall::Entry>(index);
    for (size_t i = 0; i < ArenaCall(entry).ListFields().size(); ++i) {
      for (const int64_t value : {0, 1, 2, 4}) {
        ArenaCall call(entry);
        call.Set(call.ListFields()[i], value);
        const std::vector<char> original = call.arena();
        call.options.check_only = 1;
        const Status check_status = call.Run(plan);
        ASSERT_TRUE(call.arena() == original) << call.ListFields()[i].name;
        call.options.check_only = 0;
        const Status run_status = call.Run(plan);
        EXPECT_EQ(check_status.code(), run_status.code());
        EXPECT_STREQ(check_status.message(), run_status.message());
      }
    }
  }
}

}  // namespace
}  // namespace simdrope::test
