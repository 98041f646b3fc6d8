// The validation of cache formats, slots and shifts.
#include <functional>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

TEST(CacheArgumentsTest, RejectsInvalidFormatsAndWritesNothing) {
  const int32_t slot_values[] = {3, 0};
  const Slots slots = SlotsOf(slot_values, 2, 2, 2);
  std::vector<float> memory(1000, 1);
  void* cache = memory.data() + 512;
  const auto expect_error = [&](const char* expected_message, bool is_shift,
                                const std::function<void(Tensor&)>& modify) {
    Tensor tensor = is_shift ? simdrope_cache(cache, SIMDROPE_Q8_0, &slots, 2, 96)
                             : simdrope_into_cache(Dense(memory.data(), 2, 2, 96), cache,
                                                   SIMDROPE_Q8_0, &slots);
    tensor.hadamard = 0;
    modify(tensor);
    const Plan plan(32, kHalf, 10000);
    EXPECT_TRUE(
        HasError(is_shift ? plan.Shift({tensor}, Constant(1, 2)) : plan.Apply({tensor}, From(1, 2)),
                 expected_message));
    EXPECT_EQ(memory, std::vector<float>(1000, 1)) << expected_message;
  };
  for (const bool is_shift : {false, true}) {
    expect_error("head_dim is 80, which would split a block of SIMDROPE_Q8_0", is_shift,
                 [](Tensor& target) { target.head_dim = 80; });
    expect_error("(the cache's head_stride) is 102, which would split", is_shift,
                 [](Tensor& target) { target.dst_strides.head = 102; });
    expect_error("(the cache's token_stride) is 204, which would split", is_shift,
                 [](Tensor& target) { target.dst_strides.token = 204; });
    expect_error("(the cache's page_stride) is 408, which would split", is_shift,
                 [](Tensor& target) { target.dst_strides.batch = 408; });
    expect_error("(the cache's element_stride) is 2, which would split", is_shift,
                 [](Tensor& target) { target.dst_element_stride = 2; });
    expect_error("dst overlaps itself", is_shift,
                 [](Tensor& target) { target.dst_strides.head = 64; });
    expect_error("not a whole number of Hadamard groups of 64", is_shift,
                 [](Tensor& target) { target.hadamard = 64; });
    expect_error("hadamard is 96; it must be 0, or", is_shift,
                 [](Tensor& target) { target.hadamard = 96; });
    expect_error("hadamard is 1; it must be 0, or", is_shift,
                 [](Tensor& target) { target.hadamard = 1; });
    expect_error("a group has 32 to 512", is_shift, [](Tensor& target) { target.hadamard = 16; });
    expect_error("only SIMDROPE_F8_E4M3 and SIMDROPE_I8 have one", is_shift,
                 [](Tensor& target) { target.cache_scale = 2; });
    expect_error("cache_scale is 0", is_shift, [](Tensor& target) { target.cache_scale = 0; });
    expect_error("at least 1.2e-38", is_shift, [](Tensor& target) { target.cache_scale = 1e-39F; });
    expect_error("not aligned", is_shift, [](Tensor& target) {
      target.dst = static_cast<char*>(target.dst) + 1;
      if (target.src_type == target.dst_type) target.src = target.dst;
    });
    expect_error("head_dim is 2080; the maximum", is_shift,
                 [](Tensor& target) { target.head_dim = 2080; });
  }
  // The last 4 of the cache's 816 bytes overlap the source.
  expect_error("overlaps its src", false,
               [&](Tensor& target) { target.src = memory.data() + 512 + 203; });
  expect_error("which only simdrope_shift reads", false,
               [](Tensor& target) { target.src_type = SIMDROPE_I8; });
  expect_error("a shift takes only in place", true,
               [&](Tensor& target) { target.src = memory.data(); });
  expect_error("in place they are the same", true,
               [](Tensor& target) { target.dst_type = SIMDROPE_Q4_0; });
  expect_error("dst overlaps itself", false, [&](Tensor& target) {
    target = simdrope_into_transposed_cache(target, cache, SIMDROPE_I8, &slots);
    target.cache_scale = 1;
    target.dst_element_stride = 1;
  });
  expect_error("dst overlaps itself", false, [&](Tensor& target) {
    target.dst_type = SIMDROPE_I8;
    target.cache_scale = 1;
    target.dst_element_stride = 2;
  });
}

TEST(CacheArgumentsTest, RejectsInvalidStoresAndShiftsAndWritesNothing) {
  struct Call {
    Tensor q, k;
    Norm norm;
    Slots slots;
    Positions positions;
    int64_t values[2];
    bool is_shift;
  };
  const Plan plan(4, kHalf, 10000);
  const auto has_error = [&](const char* expected_message,
                             const std::function<void(Call&)>& modify) {
    std::vector<float> memory(100, 1);
    float* base = memory.data();
    Call call = {Dense(base, 2, 1, 4),
                 {},
                 simdrope_rms_norm(base + 90, SIMDROPE_F32, 1e-6),
                 {},
                 From(1, 2),
                 {0, 5},
                 false};
    call.slots = simdrope_slots_of(call.values, SIMDROPE_I64, 2, 2, 3);
    call.k = IntoCache(Dense(base + 10, 2, 1, 4), base + 20, call.slots);
    call.q.norm = &call.norm;
    modify(call);
    const auto result = HasError(call.is_shift ? plan.Shift({call.k, call.q}, call.positions)
                                               : plan.Apply({call.q, call.k}, call.positions),
                                 expected_message);
    EXPECT_EQ(memory, std::vector<float>(100, 1)) << expected_message;
    return result;
  };
  EXPECT_TRUE(has_error("slots.values[0][1] is 6", [](Call& call) { call.values[1] = 6; }));
  EXPECT_TRUE(has_error("slots.values[0][1] is -2", [](Call& call) { call.values[1] = -2; }));
  EXPECT_TRUE(
      has_error("is 4294967297", [](Call& call) { call.values[1] = (int64_t{1} << 32) + 1; }));
  EXPECT_TRUE(has_error("slots.values is null", [](Call& call) { call.slots.values = nullptr; }));
  EXPECT_TRUE(
      has_error("slots.type is SIMDROPE_F32", [](Call& call) { call.slots.type = SIMDROPE_F32; }));
  EXPECT_TRUE(has_error("page_size is 0", [](Call& call) { call.k.dst_format.page_size = 0; }));
  EXPECT_TRUE(
      has_error("dst overlaps itself", [](Call& call) { call.k.dst_format.page_size = 4; }));
  EXPECT_TRUE(has_error("overlaps its src", [](Call& call) { call.k.src = call.k.dst; }));
  EXPECT_TRUE(has_error("norm.epsilon is -1", [](Call& call) { call.norm.epsilon = -1; }));
  EXPECT_TRUE(
      has_error("norm.type is SIMDROPE_I32", [](Call& call) { call.norm.type = SIMDROPE_I32; }));
  EXPECT_TRUE(has_error("overlaps a dst", [](Call& call) { call.norm.weights = call.k.dst; }));
  EXPECT_TRUE(has_error("scale is 0", [](Call& call) { call.q.scale = 0; }));
  EXPECT_TRUE(has_error("head_dim is 2049", [](Call& call) { call.q.head_dim = 2049; }));
  EXPECT_TRUE(has_error("deltas.kind is SIMDROPE_START", [](Call& call) { call.is_shift = true; }));
  const auto make_shift = [](Call& call) {
    call.is_shift = true;
    call.positions = Constant(1, 2);
  };
  EXPECT_TRUE(has_error("the cache's own pointer", make_shift));
  EXPECT_TRUE(has_error("a shift does not take", [&](Call& call) {
    make_shift(call);
    call.k.src = call.k.dst;
    call.k.src_strides = call.k.dst_strides;
  }));
}

}  // namespace
}  // namespace simdrope::test
