// Calls of 32 MiB or more use non-temporal stores. They must give the same bits as small calls.
#include "support/test_tensor.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(LargeCallTest);

constexpr int64_t kHeadCount = 11;

struct CallSpec {
  int64_t head_dim;
  int64_t rotary_dim;  // 0 for no rotation
  Order order = Order::kTokenMajor;
  int64_t unused_head_count = 0;
  int64_t padding = 0;
  const Norm* norm = nullptr;
  bool uses_slots = false;
  bool keep_in_cache = false;
};

// Groups of seven consecutive slots, with the groups in descending order. Some slots are -1.
std::vector<int32_t> MakeSlotValues(int64_t token_count) {
  std::vector<int32_t> slots;
  for (int64_t token = 0; token < token_count; ++token) {
    const int64_t slot = (token_count / 7 - 1 - token / 7) * 7 + token % 7;
    slots.push_back(static_cast<int32_t>(slot < 0 || token % 50 == 0 ? -1 : slot));
  }
  return slots;
}

void ExpectSameBitsAsSmallCalls(const Plan& plan, TypePair types, const CallSpec& spec) {
  const int64_t token_bytes = kHeadCount * spec.head_dim *
                              (GetFloatFormat(types.src).bits + GetFloatFormat(types.dst).bits) / 8;
  const BatchShape shape = {1, (int64_t{32} << 20) / token_bytes + 3,
                            kHeadCount + spec.unused_head_count};
  const Layout layout = {spec.order, spec.padding};
  TestTensor src(types.src, shape, spec.head_dim, layout, Guard::kAfter);
  for (int64_t i = 0; i < src.array().count(); i += 61)
    src.array().SetBits(i, 0x3C003C00U + static_cast<uint32_t>(i % 509));
  const std::vector<int32_t> slot_values = MakeSlotValues(shape.token_count);

  const auto apply = [&](const TestTensor& dst, int64_t token, int64_t token_count,
                         Options options) {
    const Slots slots = SlotsOf(slot_values.data() + token, token_count, 1, shape.token_count);
    Tensor tensor = simdrope_dense(dst.array().GetAddress(dst.GetHeadStart({0, token, 0})),
                                   types.dst, token_count, kHeadCount, spec.head_dim);
    if (spec.uses_slots) tensor = simdrope_into_cache(tensor, dst.data(), types.dst, &slots);
    tensor.src = src.array().GetAddress(src.GetHeadStart({0, token, 0}));
    tensor.src_type = types.src;
    tensor.src_strides = tensor.dst_strides = src.strides();
    tensor.rotary_offset = (spec.head_dim - spec.rotary_dim) / 3;
    tensor.rotate = spec.rotary_dim != 0 ? 1 : 0;
    tensor.norm = spec.norm;
    options.keep_in_cache = spec.keep_in_cache ? 1 : 0;
    EXPECT_TRUE(IsOk(plan.Apply({tensor}, From(token, token_count), options)));
  };
  const TestTensor large_call_output(types.dst, shape, spec.head_dim, layout, Guard::kAfter);
  const TestTensor small_call_output(types.dst, shape, spec.head_dim, layout, Guard::kAfter);
  for (int part = 0; part < 3; ++part)
    apply(large_call_output, 0, shape.token_count, Part(part, 3));
  apply(small_call_output, 0, shape.token_count / 2, Part(0, 1));
  apply(small_call_output, shape.token_count / 2, shape.token_count - shape.token_count / 2,
        Part(0, 1));
  EXPECT_TRUE(large_call_output.array().CopyBytes() == small_call_output.array().CopyBytes())
      << "heads of " << spec.head_dim;
}

TEST_P(LargeCallTest, MatchesSmallCallsForEachKernel) {
  if (!PromisesSameBits(GetParam()))
    GTEST_SKIP() << "this ISA is slow, and has no separate kernels for large calls";
  const Norm norm = RmsNorm(1e-6);
  ForEachKernel([&](simdrope_pairing pairing, TypePair types) {
    ExpectSameBitsAsSmallCalls(MakePlan(256, pairing), types, {256, 256});
    ExpectSameBitsAsSmallCalls(MakePlan(128, pairing), types,
                               {128, 128, Order::kTokenMajor, 0, 0, &norm, true});
    if (pairing == kHalf) ExpectSameBitsAsSmallCalls(MakePlan(2, pairing), types, {128, 0});
  });
}

TEST_P(LargeCallTest, MatchesSmallCallsForEachLayout) {
  for (const CallSpec& spec :
       {CallSpec{72, 72}, CallSpec{79, 32}, CallSpec{72, 64, Order::kHeadMajor},
        CallSpec{128, 128, Order::kHeadMajor}, CallSpec{70, 70, Order::kTokenMajor, 2},
        CallSpec{128, 128, Order::kTokenMajor, 0, 1}, CallSpec{128, 128, Order::kReversed},
        CallSpec{6, 6}, CallSpec{1022, 1022}, CallSpec{4224, 4224}}) {
    ExpectSameBitsAsSmallCalls(MakePlan(spec.rotary_dim, kHalf), kConversions[0], spec);
  }
}

TEST_P(LargeCallTest, MatchesSmallCallsForEachStage) {
  if (!PromisesSameBits(GetParam()))
    GTEST_SKIP() << "this ISA is slow, and has no separate kernels for large calls";
  std::vector<float> weights(kHeadCount * 128);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = 1 + static_cast<float>(i % 37) / 8;
  const Norm token_norm = TokenRmsNorm(weights.data(), kHeadCount * 128, 1e-6);
  const Norm unweighted = TokenRmsNorm<float>(nullptr, 0, 1e-6);
  const Norm norm_after =
      AfterRotation(LayerNorm(weights.data(), weights.data(), kHeadCount * 128, 1e-6));
  const Plan plan = MakePlan(128, kHalf);
  for (const Order order : {Order::kTokenMajor, Order::kHeadMajor}) {
    for (const Norm* norm : {&token_norm, &unweighted, &norm_after})
      ExpectSameBitsAsSmallCalls(plan, kConversions[3],
                                 {128, 128, order, 0, 0, norm, norm == &token_norm});
  }
  ExpectSameBitsAsSmallCalls(plan, kRareConversions[2], {128, 128});
  ExpectSameBitsAsSmallCalls(plan, kRareConversions[2], {128, 0});
  ExpectSameBitsAsSmallCalls(plan, kConversions[3],
                             {136, 128, Order::kTokenMajor, 0, 0, nullptr, true});
  ExpectSameBitsAsSmallCalls(plan, kConversions[0],
                             {128, 128, Order::kTokenMajor, 0, 0, nullptr, false, true});
}

TEST_P(LargeCallTest, MatchesKeepInCacheForEachCacheType) {
  if (!PromisesSameBits(GetParam()))
    GTEST_SKIP() << "this ISA is slow, and has no separate kernels for large calls";
  constexpr int64_t kTokenCount = 7 * 800;
  std::vector<float> k(kTokenCount * kHeadCount * 128);
  for (size_t i = 0; i < k.size(); ++i) k[i] = static_cast<float>(i % 1009) - 500;
  const std::vector<int32_t> slot_values = MakeSlotValues(kTokenCount);
  const Slots slots = SlotsOf(slot_values.data(), kTokenCount, 1, kTokenCount);
  for (const simdrope_type type : {SIMDROPE_Q8_0, SIMDROPE_Q4_0, SIMDROPE_F8_E4M3, SIMDROPE_F32}) {
    const auto store = [&](int keep_in_cache) {
      const GuardedArray cache(SIMDROPE_I8,
                               simdrope_bytes_of(type, kTokenCount * kHeadCount * 128));
      Tensor tensor = simdrope_into_cache(Dense(k.data(), kTokenCount, kHeadCount, 128),
                                          cache.GetAddress(0), type, &slots);
      tensor.hadamard = 128;
      Options options;
      options.keep_in_cache = keep_in_cache;
      EXPECT_TRUE(IsOk(MakePlan(128, kHalf).Apply({tensor}, From(0, kTokenCount), options)));
      return cache.CopyBytes();
    };
    EXPECT_TRUE(store(0) == store(1)) << type;
  }
}

}  // namespace
}  // namespace simdrope::test
