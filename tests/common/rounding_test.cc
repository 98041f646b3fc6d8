// Loads of the 16-bit types, and rounding to them.
#include <cmath>
#include <utility>

#include "support/apply_out_of_place.h"
#include "support/each_isa.h"
#include "support/guarded_array.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(RoundingTest);

constexpr simdrope_type kNarrowTypes[] = {SIMDROPE_F16, SIMDROPE_BF16};

// Some CPUs flush bf16 subnormals to zero.
bool IsBF16Subnormal(simdrope_type type, double value) {
  return type == SIMDROPE_BF16 && std::fabs(value) < 0x1p-126;
}

TEST_P(RoundingTest, RoundsToBF16InsteadOfTruncating) {
  for (const simdrope_pairing pairing : kPairings) {
    for (const auto& [bits, rounded] : {std::pair{0x3F818000U, 0x3F82U},
                                        {0x3F808000U, 0x3F80U},
                                        {0x3F80C000U, 0x3F81U},
                                        {0x7F800001U, 0x7FC0U}}) {
      GuardedArray src(SIMDROPE_F32, 128);
      for (int64_t i = 0; i < 128; ++i) src.SetBits(i, bits);
      const GuardedArray dst = ApplyOutOfPlace(MakePlan(64, pairing), src, SIMDROPE_BF16, 128);
      for (int64_t i = 0; i < 128; ++i)
        ASSERT_EQ(std::isnan(dst.Get(i)) ? 0x7FC0 : dst.GetBits(i), rounded);
    }
  }
}

// Each finite number, the tie above it, and the floats on both sides of that tie.
TEST_P(RoundingTest, RoundsTiesToEvenWithAndWithoutRotation) {
  for (const simdrope_type type : kNarrowTypes) {
    std::vector<double> values;
    for (uint32_t bits = 0; bits < 0x10000; bits += 7) {
      const double value = Decode(type, bits);
      if (!std::isfinite(value) || IsBF16Subnormal(type, value)) continue;
      const auto tie =
          static_cast<float>(value + std::copysign(ComputeUlp(type, value) / 2, value));
      values.insert(values.end(),
                    {value, tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    values.insert(values.end(), {65519.99, 65520, -65520, 1e30, 0x1.ffp127});
    values.resize((values.size() / 128 + 1) * 128, 1);
    const GuardedArray src(SIMDROPE_F32, values);
    for (const auto& [pairing, rotary_dim] :
         {std::pair{kHalf, 128}, {kInterleaved, 128}, {kHalf, 2}}) {
      const GuardedArray dst = ApplyOutOfPlace(MakePlan(rotary_dim, pairing), src, type, 128);
      for (int64_t i = 0; i < src.count(); ++i) {
        ASSERT_EQ(dst.Get(i), Decode(type, Encode(type, src.Get(i)))) << src.Get(i);
      }
    }
  }
}

// Multiplying by 1.5 makes a tie of every other number.
TEST_P(RoundingTest, LoadsAndRoundsEvery16BitNumber) {
  for (const simdrope_type type : kNarrowTypes) {
    GuardedArray src(type, 0x10000);
    for (uint32_t bits = 0; bits < 0x10000; ++bits) {
      const double value = Decode(type, bits);
      src.SetBits(bits, std::isfinite(value) && !IsBF16Subnormal(type, value) ? bits : 0);
    }
    for (const simdrope_pairing pairing : kPairings) {
      Settings settings = simdrope_settings_of(128, pairing, 10000);
      settings.amplitude = 1.5;
      const GuardedArray dst = ApplyOutOfPlace(MakePlan(settings), src, type, 128);
      for (int64_t i = 0; i < src.count(); ++i) {
        ASSERT_EQ(dst.Get(i), Decode(type, Encode(type, 1.5 * src.Get(i)))) << src.Get(i);
      }
    }
  }
}

TEST_P(RoundingTest, CopiesEveryBitPatternOutsideTheRotarySlice) {
  for (const simdrope_type type : kTypes) {
    GuardedArray src(type, 0x10002);
    for (uint32_t bits = 0; bits < 0x10000; ++bits) src.SetBits(bits + 2, bits * 0x10001);
    const GuardedArray dst = ApplyOutOfPlace(MakePlan(2, kHalf), src, type, src.count());
    for (int64_t i = 2; i < src.count(); ++i) ASSERT_EQ(dst.GetBits(i), src.GetBits(i));
  }
}

}  // namespace
}  // namespace simdrope::test
