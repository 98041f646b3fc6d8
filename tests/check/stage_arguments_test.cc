// The validation of norms, Hadamard transforms and conversions.
#include "support/each_isa.h"

namespace simdrope::test {
namespace {

TEST(StageArgumentsTest, RejectsInvalidNormsAndWritesNothing) {
  std::vector<float> memory(100, 1);
  const float* weights = memory.data() + 50;
  const auto expect_error = [&](const Norm& norm, simdrope_status expected_code,
                                const char* expected_message) {
    Tensor tensor = Dense(memory.data(), 2, 3, 4);
    tensor.norm = &norm;
    const Status status = Plan(4, kHalf, 10000).Apply({tensor}, From(1, 2));
    EXPECT_TRUE(HasError(status, expected_message));
    EXPECT_EQ(status.code(), expected_code) << expected_message;
    EXPECT_EQ(memory, std::vector<float>(100, 1)) << expected_message;
  };
  expect_error(LayerNorm(weights, 8, 1e-5), SIMDROPE_INVALID_ARGUMENT,
               "norm.count is 8, but the tensor has 3 heads of 4");
  expect_error(TokenRmsNorm(weights, 4, 1e-5), SIMDROPE_INVALID_ARGUMENT,
               "each element of all the heads");
  expect_error(LayerNorm<float>(weights, memory.data() + 23, 4, 1e-5), SIMDROPE_INVALID_ARGUMENT,
               "norm.biases");
  expect_error(AfterRotation(TokenRmsNorm(weights, 12, 1e-5)), SIMDROPE_UNSUPPORTED, "second call");
  Norm unknown = RmsNorm(1e-6);
  unknown.kind = {};
  expect_error(unknown, SIMDROPE_INVALID_ARGUMENT, "norm.kind is 0; it must be SIMDROPE_RMS_NORM");
}

TEST(StageArgumentsTest, ReportsBackwardHadamardWithANormAsUnsupported) {
  std::vector<float> x(32, 1);
  const Norm norm = RmsNorm(1e-6);
  Tensor tensor = Dense(x.data(), 1, 1, 32);
  tensor.hadamard = 32;
  tensor.norm = &norm;
  Options options;
  options.direction = kTranspose;
  EXPECT_TRUE(Plan(32, kHalf, 10000).Apply({tensor}, From(0, 1), options).unsupported());
  EXPECT_EQ(x, std::vector<float>(32, 1));
}

TEST(StageArgumentsTest, ReportsConversionOfATooLargeHeadAsUnsupported) {
  const std::vector<BF16> src(2050);
  std::vector<float> dst(2050, 1);
  const Status status =
      Plan(2, kHalf, 10000).Apply({Dense(src.data(), dst.data(), 1, 1, 2050)}, From(0, 1));
  EXPECT_EQ(status.code(), SIMDROPE_UNSUPPORTED);
  EXPECT_TRUE(HasError(status, "from SIMDROPE_BF16 to SIMDROPE_F32 is 2048"));
  EXPECT_EQ(dst, std::vector<float>(2050, 1));
}

}  // namespace
}  // namespace simdrope::test
