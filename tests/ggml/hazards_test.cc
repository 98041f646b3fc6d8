// Graphs in which fusing a chain would change the results.
#include <gtest/gtest.h>

#include "ggml/support/random_chain.h"
#include "ggml/support/test_graph.h"
#include "support/each_isa.h"

namespace simdrope::test {
namespace {

TEST(GgmlHazardsTest, MatchesGgmlOnRandomGraphsWithHazards) {
  const SeedRange seeds = GetSeedRange();
  for (uint32_t seed = seeds.first; seed < seeds.first + seeds.count && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "SIMDROPE_TEST_SEEDS=" << seed << ":1");
    TestGraph graph(seed);
    for (int64_t chain_count = graph.random().DrawInteger(1, 3); chain_count != 0; --chain_count)
      RandomChainBuilder(graph, /*with_hazards=*/true).Build();
    graph.ExpectMatchesGgml();
  }
}

TEST(GgmlHazardsTest, LeavesRopeWithComputedFactorsToGgml) {
  for (const bool is_copied_to_leaf : {false, true}) {
    TestGraph graph(1);
    ggml_context* context = graph.context();
    ggml_tensor* factors = ggml_exp(context, graph.MakeInput(GGML_TYPE_F32, 32));
    if (is_copied_to_leaf) {
      ggml_tensor* leaf = graph.MakeInput(GGML_TYPE_F32, 32);
      graph.AddNode(ggml_cpy(context, factors, leaf));
      factors = leaf;
    }
    graph.AddOutput(ggml_rope_ext(context, graph.MakeInput(GGML_TYPE_F32, 64, 2, 3),
                                  graph.MakeInput(GGML_TYPE_I32, 3), factors, 64, 0, 0, 1e4F, 1, 0,
                                  1, 0, 0));
    graph.ExpectMatchesGgml();
    EXPECT_EQ(executed_ops.back(), GGML_OP_ROPE);
  }
}

}  // namespace
}  // namespace simdrope::test
