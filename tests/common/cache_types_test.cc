// The encoding of each cache type, at ties, limits and non-finite values.
#include <cfloat>

#include "support/cache_rules.h"
#include "support/each_isa.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

class CacheTypesTest : public IsaTest {
 protected:
  // Stores `x` as heads of 32 elements, without a rotation.
  static Bytes Store(simdrope_type type, std::vector<float> x, float cache_scale = 1) {
    const auto count = static_cast<int64_t>(x.size());
    Bytes bytes(static_cast<size_t>(simdrope_bytes_of(type, count)), 0x5A);
    Tensor tensor = simdrope_into(Dense(x.data(), 1, count / 32, 32), bytes.data(), type);
    tensor.rotate = 0;
    tensor.cache_scale = cache_scale;
    EXPECT_TRUE(IsOk(MakePlan(2, kHalf).Apply({tensor}, From(0, 1))));
    return bytes;
  }

  // Stores one block that starts with `prefix` and is padded with zeros.
  static Bytes StoreBlock(simdrope_type type, std::vector<float> prefix) {
    prefix.resize(32);
    return Store(type, prefix);
  }

  static void ExpectOracleBytes(simdrope_type type, std::vector<float> x, float cache_scale = 1) {
    x.resize((x.size() + 31) / 32 * 32);
    EXPECT_EQ(Store(type, x, cache_scale),
              EncodeElements(type, x.data(), static_cast<int64_t>(x.size()), cache_scale))
        << type;
  }
};

INSTANTIATE_TEST_SUITE_P(Isa, CacheTypesTest, testing::ValuesIn(AvailableIsas()),
                         [](const auto& isa) { return std::string(isa.param); });

Bytes TakePrefix(const Bytes& bytes, ptrdiff_t count) {
  return {bytes.begin(), bytes.begin() + count};
}

TEST_P(CacheTypesTest, EncodesKnownValues) {
  EXPECT_EQ(TakePrefix(StoreBlock(SIMDROPE_Q8_0, {-127, 0.5, 1.5, 2.5, -3.5}), 7),
            (Bytes{0x00, 0x3C, 0x81, 0, 2, 2, 0xFC}));
  EXPECT_EQ(TakePrefix(StoreBlock(SIMDROPE_Q4_0, {-8, 8, 0.5, -0.6F}), 6),
            (Bytes{0x00, 0x3C, 0x80, 0x8F, 0x89, 0x87}));
  EXPECT_EQ(TakePrefix(StoreBlock(SIMDROPE_Q4_0, {8, -8}), 4), (Bytes{0x00, 0xBC, 0x80, 0x8F}));
  EXPECT_EQ(TakePrefix(StoreBlock(SIMDROPE_Q4_0, {-0.0F}), 3), (Bytes{0x00, 0x80, 0x88}));
  EXPECT_EQ(TakePrefix(StoreBlock(SIMDROPE_F8_E4M3, {1, -448, 1e9, -INFINITY, -NAN, 0x1p-10F,
                                                     0x3p-10F, 17, 19, -0.0F}),
                       10),
            (Bytes{0x38, 0xFE, 0x7E, 0xFE, 0x7F, 0, 2, 0x58, 0x5A, 0x80}));
  EXPECT_EQ(TakePrefix(StoreBlock(SIMDROPE_I8, {0.5, 1.5, -2.5, 127.5, -1e9, INFINITY, NAN}), 7),
            (Bytes{0, 2, 0xFE, 127, 0x80, 127, 0}));
}

TEST_P(CacheTypesTest, MatchesOracleAtRoundingBoundaries) {
  std::vector<float> boundaries = {NAN, -NAN, INFINITY, -INFINITY, FLT_MAX, FLT_TRUE_MIN, 464, 480};
  for (int i = 0; i < 130; ++i) {
    for (const double value :
         {DecodeF8(i % 126), (DecodeF8(i % 126) + DecodeF8(i % 126 + 1)) / 2, i + 0.5}) {
      for (const float x : {static_cast<float>(value), static_cast<float>(-value)})
        boundaries.insert(boundaries.end(),
                          {std::nextafter(x, -INFINITY), x, std::nextafter(x, INFINITY)});
    }
  }
  for (const float cache_scale : {1.0F, 0.3F, 7.0F}) {
    std::vector<float> x = boundaries;
    for (float& value : x) value *= cache_scale;
    for (const simdrope_type type : {SIMDROPE_F8_E4M3, SIMDROPE_I8})
      ExpectOracleBytes(type, x, cache_scale);
  }
}

// Small integers tie for a block's largest magnitude, and fall half-way between quantised values.
TEST_P(CacheTypesTest, MatchesOracleForBlocksWithTiesAndNonFiniteValues) {
  Random random(1);
  std::vector<float> x;
  for (int exponent = -152; exponent < 123; ++exponent) {
    for (const uint32_t range : {1U, 3U, 33U, 509U}) {
      const int lowest =
          exponent % 3 == 0 ? 0 : -static_cast<int>(exponent % 3 == 1 ? range : range / 2);
      for (int i = 0; i < 32; ++i)
        x.push_back(
            std::ldexp(static_cast<float>(lowest + random.DrawInteger(0, range - 1)), exponent));
      const float specials[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0F};
      if (random.DrawBernoulli(8)) {
        const float special = random.DrawElement(specials);
        x[x.size() - 1 - static_cast<size_t>(random.DrawInteger(0, 31))] = special;
      }
    }
  }
  for (const simdrope_type type : {SIMDROPE_Q8_0, SIMDROPE_Q4_0}) ExpectOracleBytes(type, x);
}

// Elements outside the rotary slice are read and written again.
TEST_P(CacheTypesTest, ShiftPreservesBytesOutsideTheRotarySlice) {
  for (const simdrope_type type : {SIMDROPE_F8_E4M3, SIMDROPE_I8}) {
    Bytes bytes(258);
    for (size_t i = 2; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(i);
    Bytes expected = bytes;
    if (type == SIMDROPE_F8_E4M3) expected[0xFF] = 0x7F;  // the other NaN
    ASSERT_TRUE(IsOk(
        MakePlan(2, kHalf).Shift({simdrope_dense(bytes.data(), type, 1, 1, 258)}, Constant(5, 1))));
    EXPECT_EQ(Bytes(bytes.begin() + 2, bytes.end()), Bytes(expected.begin() + 2, expected.end()));
  }
}

TEST_P(CacheTypesTest, ShiftPreservesANanBlock) {
  for (const simdrope_type type : {SIMDROPE_Q8_0, SIMDROPE_Q4_0}) {
    Bytes bytes = StoreBlock(type, {1, INFINITY});
    ASSERT_TRUE(IsOk(MakePlan(32, kHalf).Shift(
        {MakeShift(simdrope_describe_cache(bytes.data(), type, 1, 1, 1, 32, 0))}, Constant(5, 1))));
    for (const float x : DecodeElements(type, bytes.data(), 32)) EXPECT_TRUE(std::isnan(x));
  }
}

}  // namespace
}  // namespace simdrope::test
