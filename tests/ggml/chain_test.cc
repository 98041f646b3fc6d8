// Which sequences of nodes are fused.
#include <gtest/gtest.h>

#include <vector>

#include "ggml/support/random_chain.h"
#include "ggml/support/test_graph.h"

namespace simdrope::test {
namespace {

// A chain is split if the allocator makes its result partly overlap its input.
TEST(GgmlChainTest, FusesMostChainsIntoOneNode) {
  constexpr int kChainCount = 500;
  int fully_fused_count = 0;
  for (uint32_t seed = 0; seed < kChainCount && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    TestGraph graph(seed);
    RandomChainBuilder(graph, /*with_hazards=*/false).Build();
    graph.ExpectMatchesGgml();
    EXPECT_EQ(CountExecutedOps(GGML_OP_SET_ROWS) + CountExecutedOps(GGML_OP_CPY), 0);
    fully_fused_count +=
        CountExecutedOps(GGML_OP_CUSTOM) == 1 &&
                CountExecutedOps(GGML_OP_CUSTOM) + CountExecutedOps(GGML_OP_UNARY) ==
                    static_cast<int>(executed_ops.size())
            ? 1
            : 0;
  }
  EXPECT_GT(fully_fused_count, kChainCount * 9 / 10);
}

TEST(GgmlChainTest, ReplacesHadamardButNotOtherMulMat) {
  TestGraph graph(1);
  graph.AddOutput(graph.MakeHadamard(graph.MakeInput(GGML_TYPE_F32, 128, 3, 5), 64));
  graph.AddOutput(ggml_mul_mat(graph.context(), graph.MakeInput(GGML_TYPE_F32, 64, 64),
                               graph.MakeInput(GGML_TYPE_F32, 64, 7)));
  graph.ExpectMatchesGgml();
  EXPECT_EQ(executed_ops, std::vector({GGML_OP_CUSTOM, GGML_OP_MUL_MAT}));
}

}  // namespace
}  // namespace simdrope::test
