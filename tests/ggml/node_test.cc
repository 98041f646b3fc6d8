// The statuses and error messages of simdrope_ggml_compute.
#include <ggml-cpp.h>
#include <gtest/gtest.h>

#include <cstring>

#include "simdrope/ggml.hpp"
#include "support/each_isa.h"

namespace simdrope::test {
namespace {

class GgmlNodeTest : public testing::Test {
 protected:
  GgmlNodeTest() {
    ggml_tensor* input =
        ggml_set_name(ggml_new_tensor_3d(context_.get(), GGML_TYPE_F32, 64, 2, 3), "input");
    ggml_tensor* positions = ggml_set_zero(ggml_new_tensor_1d(context_.get(), GGML_TYPE_I32, 3));
    rope_ =
        ggml_set_name(ggml_rope(context_.get(), ggml_set_zero(input), positions, 64, 0), "Qcur-0");
  }

  ggml_tensor* rope() const { return rope_; }

  Status Compute(ggml_tensor* node, int ith = 0, int nth = 1) {
    return Status([&](simdrope_error* error) { return plans_.Compute(node, ith, nth, error); });
  }

  // Also checks that the status is the same without a simdrope_error.
  void ExpectError(ggml_tensor* node, simdrope_status expected_status,
                   const char* expected_message) {
    const Status status = Compute(node);
    EXPECT_EQ(status.code(), expected_status);
    EXPECT_STREQ(status.message(), expected_message);
    EXPECT_EQ(plans_.Compute(node, 0, 1), expected_status);
  }

 private:
  ggml_context_ptr context_{ggml_init({size_t{1} << 20, nullptr, /*no_alloc=*/false})};
  ggml_tensor* rope_;
  GgmlPlans plans_;
};

TEST_F(GgmlNodeTest, RejectsOtherOperations) {
  ExpectError(rope()->src[0], SIMDROPE_UNSUPPORTED,
              "none `input`: op (NONE) is not ROPE or ROPE_BACK");
}

TEST_F(GgmlNodeTest, RejectsOddOffset) {
  rope()->op_params[15] = 1;
  ExpectError(rope(), SIMDROPE_UNSUPPORTED, "rope `Qcur-0`: offset (1) is odd");
}

TEST_F(GgmlNodeTest, RejectsUnknownMode) {
  rope()->op_params[2] = 64;
  ExpectError(
      rope(), SIMDROPE_UNSUPPORTED,
      "rope `Qcur-0`: mode (64) is not 0, 2, 8, 24 or 40, the known values of GGML_ROPE_TYPE_*");
}

TEST_F(GgmlNodeTest, RejectsTooFewPositions) {
  rope()->src[1]->ne[0] = 2;
  ExpectError(rope(), SIMDROPE_UNSUPPORTED,
              "rope `Qcur-0`: src[1] (i32, ne [2, 1, 1, 1], nb [4, 12, 12, 12]) must be a "
              "contiguous i32 row of at least 3 positions, one per token and axis");
}

TEST_F(GgmlNodeTest, RejectsNullSource) {
  rope()->src[1] = nullptr;
  ExpectError(rope(), SIMDROPE_INVALID_ARGUMENT, "rope `Qcur-0`: src[1] is null");
}

TEST_F(GgmlNodeTest, RejectsSourceWithDifferentShape) {
  rope()->src[0]->ne[1] = 1;
  ExpectError(rope(), SIMDROPE_INVALID_ARGUMENT,
              "rope `Qcur-0`: ne[1] (2) is not src[0]->ne[1] (1)");
}

TEST_F(GgmlNodeTest, RejectsThreadIndexOutOfRange) {
  const Status status = Compute(rope(), 2, 2);
  EXPECT_EQ(status.code(), SIMDROPE_INVALID_ARGUMENT);
  EXPECT_STREQ(status.message(), "rope `Qcur-0`: ith (2) must be at least 0 and less than nth (2)");
}

TEST_F(GgmlNodeTest, PrefixesLibraryErrorWithNodeName) {
  const float negative_amplitude = -1;
  std::memcpy(&rope()->op_params[8], &negative_amplitude, sizeof negative_amplitude);
  const Status status = Compute(rope());
  EXPECT_TRUE(HasError(status, "rope `Qcur-0`: "));
  EXPECT_TRUE(HasError(status, "amplitude"));
}

}  // namespace
}  // namespace simdrope::test
