// Each quantised type that tensors.h maps to one of ggml's must have the same format as ggml's.
#include <ggml-cpu.h>
#include <ggml.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/each_isa.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(GgmlCacheTypeTest);

constexpr int64_t kBlockCount = 20000;
constexpr int64_t kBlockSize = 32;

struct CacheType {
  simdrope_type library_type;
  ggml_type ggml_equivalent;
  float max_relative_error;  // relative to the block's largest absolute value
};

constexpr CacheType kCacheTypes[] = {{SIMDROPE_Q8_0, GGML_TYPE_Q8_0, 0.5F / 127},
                                     {SIMDROPE_Q4_0, GGML_TYPE_Q4_0, 1.0F / 8},

#ifdef SIMDROPE_RECENT_GGML
                                     {SIMDROPE_F8_E4M3, GGML_TYPE_F8_E4M3, 1.0F / 16}
#endif
};

// Every other block holds small integers, which cause rounding ties.
std::vector<float> MakeRandomBlocks() {
  Random random(1);
  std::vector<float> x;
  for (int64_t block = 0; block < kBlockCount; ++block) {
    const float scale = std::ldexp(1.0F, static_cast<int>(random.DrawInteger(0, 6)));
    for (int64_t i = 0; i < kBlockSize; ++i) {
      const float value = scale * static_cast<float>(random.DrawNormal());
      x.push_back(block % 2 == 0 ? value : std::round(value));
    }
  }
  return x;
}

std::vector<char> Quantize(const Plan& plan, const std::vector<float>& x, simdrope_type type) {
  std::vector<char> bytes(static_cast<size_t>(simdrope_bytes_of(type, kBlockCount * kBlockSize)));
  Tensor tensor =
      simdrope_into(Dense(x.data(), kBlockCount, 1, kBlockSize).tensor, bytes.data(), type);
  tensor.rotate = 0;
  EXPECT_TRUE(IsOk(plan.Apply({tensor}, From(0, kBlockCount))));
  return bytes;
}

TEST_P(GgmlCacheTypeTest, GgmlDequantizesWithinOneStep) {
  const std::vector<float> x = MakeRandomBlocks();
  for (const CacheType& type : kCacheTypes) {
    const std::vector<char> bytes = Quantize(MakePlan(2, kHalf), x, type.library_type);
    ASSERT_EQ(bytes.size(), ggml_row_size(type.ggml_equivalent, kBlockCount * kBlockSize));
    std::vector<float> dequantized(x.size());
    ggml_get_type_traits(type.ggml_equivalent)
        ->to_float(bytes.data(), dequantized.data(), kBlockCount * kBlockSize);
    for (size_t block_start = 0; block_start < x.size(); block_start += kBlockSize) {
      float abs_max = 0;
      for (size_t i = block_start; i < block_start + kBlockSize; ++i)
        abs_max = std::max(abs_max, std::fabs(x[i]));
      // A block's scale is rounded to fp16.
      for (size_t i = block_start; i < block_start + kBlockSize; ++i)
        ASSERT_NEAR(dequantized[i], x[i], abs_max * (type.max_relative_error + 0x1p-11F))
            << type.library_type << " at index " << i;
    }
  }
}

// On Arm, ggml's own q8_0 and q4_0 round differently.
#ifdef __x86_64__
TEST_P(GgmlCacheTypeTest, QuantizesToSameBytesAsGgml) {
  ggml_cpu_init();
  if (ggml_cpu_has_avx() == 0) GTEST_SKIP() << "without AVX, ggml's q8_0 rounds differently";
  const std::vector<float> x = MakeRandomBlocks();
  for (const CacheType& type : kCacheTypes) {
    std::vector<char> expected(ggml_row_size(type.ggml_equivalent, kBlockCount * kBlockSize));
    ggml_get_type_traits_cpu(type.ggml_equivalent)
        ->from_float(x.data(), expected.data(), kBlockCount * kBlockSize);
    EXPECT_TRUE(Quantize(MakePlan(2, kHalf), x, type.library_type) == expected)
        << type.library_type;
  }
}
#endif

}  // namespace
}  // namespace simdrope::test
