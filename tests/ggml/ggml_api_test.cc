// Simulates a ggml whose ggml_tensor has another layout.
#include <ggml-cpp.h>

#include <string>

#include "ggml/support/test_graph.h"
#include "simdrope/ggml.hpp"
#include "support/each_isa.h"

const char* ggml_get_name(const ggml_tensor* tensor) { return tensor->name + 8; }

namespace simdrope::test {
namespace {

TEST(GgmlApiTest, LeavesEveryNodeToGgmlIfTheLayoutDiffers) {
  TestGraph graph(1);
  ggml_tensor* node = graph.MakeRope(graph.MakeInput(GGML_TYPE_F32, 64, 2, 3));
  graph.AddOutput(node);
  testing::internal::CaptureStderr();
  for (int run = 0; run < 2; ++run) graph.Compute(/*with_simdrope=*/true);
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "simdrope: not active, because it cannot use this ggml: its ggml_tensor has an unknown "
            "layout\n");
  EXPECT_EQ(executed_ops, std::vector({GGML_OP_ROPE}));

  GgmlPlans plans;
  const Status status([&](simdrope_error* error) { return plans.Compute(node, 0, 1, error); });
  EXPECT_TRUE(status.unsupported());
  EXPECT_TRUE(HasError(status, "has an unknown layout"));
}

}  // namespace
}  // namespace simdrope::test
