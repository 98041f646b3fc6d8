// The vLLM recipe of docs/integrations.md, against a model of vLLM's combined K and V tensor.
#include <algorithm>
#include <numeric>
#include <vector>

#include "support/each_isa.h"
#include "vllm_recipe.inc"

namespace simdrope::test {
namespace {

constexpr int64_t kBlockCount = 3;
constexpr int64_t kBlockSize = 32;
constexpr int64_t kHeadCount = 2;
constexpr int64_t kHeadDim = 64;

// Writes dense tokens into [blocks][heads][2][block_size * head_dim]. Keys are column-major.
void StoreInModel(const std::vector<float>& token_count, const std::vector<int64_t>& slot_mapping,
                  bool is_key, std::vector<float>& kv_cache) {
  for (int64_t i = 0; i < static_cast<int64_t>(token_count.size()); ++i) {
    const int64_t slot = slot_mapping.data()[i / kHeadDim / kHeadCount];
    if (slot < 0) continue;
    const int64_t plane =
        2 * (slot / kBlockSize * kHeadCount + i / kHeadDim % kHeadCount) + (is_key ? 0 : 1);
    const int64_t row = slot % kBlockSize;
    const int64_t element = i % kHeadDim;
    kv_cache.data()[plane * kBlockSize * kHeadDim +
                    (is_key ? element * kBlockSize + row : row * kHeadDim + element)] =
        token_count.data()[i];
  }
}

TEST(VllmRecipeTest, StoresAndShiftsInTheCombinedTensor) {
  const std::vector<int64_t> slot_mapping = {62, 63, 64, -1, 0, 95};
  const auto token_count = static_cast<int64_t>(slot_mapping.size());
  std::vector<float> k(slot_mapping.size() * kHeadCount * kHeadDim);
  std::vector<float> v(k.size());
  std::iota(k.begin(), k.end(), 1.0F);
  std::iota(v.begin(), v.end(), -1000.0F);
  std::vector<float> actual(kBlockCount * kHeadCount * 2 * kBlockSize * kHeadDim);
  std::vector<float> expected = actual;

  CacheDescriptor keys;
  CacheDescriptor values;
  describe_vllm_caches(actual.data(), SIMDROPE_F32, kBlockCount, kBlockSize, kHeadCount, kHeadDim,
                       &keys, &values);
  const Plan plan(kHeadDim, kHalf, 10000);
  const Slots slots = MakeSlots(slot_mapping.data(), 1, token_count);
  const Tensor dense_keys = Dense(k.data(), token_count, kHeadCount, kHeadDim);
  Tensor value = MakeStore(Dense(v.data(), token_count, kHeadCount, kHeadDim), values, slots);
  value.rotate = 0;
  ASSERT_TRUE(
      IsOk(plan.Apply({MakeStore(dense_keys, keys, slots), value}, From(100, token_count))));
  ASSERT_TRUE(IsOk(plan.Apply({dense_keys}, From(100, token_count))));
  StoreInModel(k, slot_mapping, /*is_key=*/true, expected);
  StoreInModel(v, slot_mapping, /*is_key=*/false, expected);
  EXPECT_EQ(actual, expected);

  ASSERT_TRUE(IsOk(plan.Shift({MakeShift(keys, slots)}, Constant(-7, token_count))));
  ASSERT_TRUE(IsOk(plan.Shift({dense_keys}, Constant(-7, token_count))));
  StoreInModel(k, slot_mapping, /*is_key=*/true, expected);
  EXPECT_EQ(actual, expected);
}

}  // namespace
}  // namespace simdrope::test
