// The defining properties of RoPE, checked without the oracle's formula for rotating a pair.
#include <numeric>

#include "support/each_isa.h"
#include "support/oracle.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(MathematicsTest);

constexpr int kRotaryDim = 96;
constexpr int kPairCount = kRotaryDim / 2;
using Vector = std::vector<float>;

Vector MakeRandomVector(uint32_t seed) {
  Random random(seed);
  Vector v(kRotaryDim);
  for (float& element : v) element = static_cast<float>(random.DrawNormal());
  return v;
}

Vector Rotate(const Plan& plan, Vector v, int64_t position,
              simdrope_direction direction = SIMDROPE_FORWARD) {
  Options options = Part(0, 1);
  options.direction = direction;
  EXPECT_TRUE(IsOk(plan.Apply({Dense(v.data(), 1, 1, kRotaryDim)}, From(position, 1), options)));
  return v;
}

template <class A, class B>
double ComputeDotProduct(const A& a, const B& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                            std::multiplies<double>());
}

double ComputeLength(const Vector& v) { return std::sqrt(ComputeDotProduct(v, v)); }

TEST_P(MathematicsTest, EqualsTheDenseRotationMatrix) {
  constexpr int kPosition = 4093;
  const Vector x = MakeRandomVector(1);
  for (const simdrope_pairing pairing : kPairings) {
    std::vector<std::vector<double>> matrix(kRotaryDim, std::vector<double>(kRotaryDim));
    for (int pair = 0; pair < kPairCount; ++pair) {
      const double angle = kPosition * std::pow(10000.0, -2.0 * pair / kRotaryDim);
      const auto i = static_cast<size_t>(LocatePair(pairing, kPairCount, pair).first);
      const auto j = static_cast<size_t>(LocatePair(pairing, kPairCount, pair).second);
      matrix[i][i] = matrix[j][j] = std::cos(angle);
      matrix[j][i] = std::sin(angle);
      matrix[i][j] = -std::sin(angle);
    }
    const Vector y = Rotate(MakePlan(kRotaryDim, pairing), x, kPosition);
    for (size_t i = 0; i < kRotaryDim; ++i)
      EXPECT_NEAR(y[i], ComputeDotProduct(matrix[i], x), 1e-6);
  }
}

TEST_P(MathematicsTest, InterleavedIsComplexMultiplication) {
  const Vector x = MakeRandomVector(2);
  const Vector y = Rotate(MakePlan(kRotaryDim, kInterleaved, 500000), x, 100000);
  for (size_t i = 0; i < kRotaryDim; i += 2) {
    const std::complex<double> angle(
        0, 100000 / std::pow(500000.0, static_cast<double>(i) / kRotaryDim));
    const std::complex<double> expected = std::complex<double>(x[i], x[i + 1]) * std::exp(angle);
    EXPECT_LT(std::abs(std::complex<double>(y[i], y[i + 1]) - expected),
              kOutputBound * std::abs(expected));
  }
}

TEST_P(MathematicsTest, ScoreDependsOnlyOnDistanceAndLengthIsPreserved) {
  const Vector q = MakeRandomVector(3);
  const Vector k = MakeRandomVector(4);
  for (const simdrope_pairing pairing : kPairings) {
    const Plan plan = MakePlan(kRotaryDim, pairing);
    const double score = ComputeDotProduct(Rotate(plan, q, 17), k);
    EXPECT_GT(std::fabs(score - ComputeDotProduct(q, k)), 0.1);
    for (const int64_t position : {INT32_MIN, -5, 1, 131072, 1 << 24, INT32_MAX - 17}) {
      const Vector rotated = Rotate(plan, k, position);
      EXPECT_NEAR(ComputeDotProduct(Rotate(plan, q, position + 17), rotated), score,
                  kOutputBound * ComputeLength(q) * ComputeLength(k));
      EXPECT_NEAR(ComputeLength(rotated), ComputeLength(k), kOutputBound * ComputeLength(k));
    }
  }
}

TEST_P(MathematicsTest, InverseRestoresTheInputAndTransposeIsTheAdjoint) {
  Settings settings = simdrope_settings_of(kRotaryDim, kHalf, 10000);
  settings.amplitude = 1.5;
  const Plan plan = MakePlan(settings);
  const Vector x = MakeRandomVector(5);
  const Vector y = MakeRandomVector(6);
  const Vector restored = Rotate(plan, Rotate(plan, x, 999), 999, SIMDROPE_INVERSE);
  for (size_t i = 0; i < kRotaryDim; ++i) EXPECT_NEAR(restored[i], x[i], 2e-6);
  EXPECT_NEAR(ComputeDotProduct(Rotate(plan, x, 999), y),
              ComputeDotProduct(x, Rotate(plan, y, 999, SIMDROPE_TRANSPOSE)), 1e-5);
}

TEST_P(MathematicsTest, AnglesMeetTheErrorBoundAtAnyPositionAndFrequency) {
  Random random(7);
  std::vector<double> frequencies = {0, 1, -1, M_PI, 2 * M_PI, 1e-300, 0x1p30, -123456.789};
  while (frequencies.size() < kPairCount)
    frequencies.push_back(std::exp(-random.DrawUniform(0, 16)));
  std::vector<int32_t> ids = {0, 1, -1, INT32_MAX, INT32_MIN};
  while (ids.size() < 2000) ids.push_back(static_cast<int32_t>(random.engine()()));
  const auto row_count = static_cast<int64_t>(ids.size());

  Settings settings = simdrope_settings_of(kRotaryDim, kHalf, 0);
  settings.frequencies = frequencies.data();
  std::vector<std::complex<float>> table(ids.size() * kPairCount);
  ASSERT_TRUE(IsOk(MakePlan(settings).FillTable(
      simdrope_table_complex(table.data(), SIMDROPE_F32, row_count, kPairCount),
      Ids(ids.data(), 1, row_count))));
  for (size_t i = 0; i < table.size(); ++i) {
    const std::complex<double> exact =
        ComputePhasor(ids[i / kPairCount], frequencies[i % kPairCount]);
    ASSERT_NEAR(table[i].real(), exact.real(), kAngleBound) << i;
    ASSERT_NEAR(table[i].imag(), exact.imag(), kAngleBound) << i;
  }
}

}  // namespace
}  // namespace simdrope::test
