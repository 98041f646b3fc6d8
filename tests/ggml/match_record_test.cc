// A graph that changes between two runs must not keep its old replacements. graph_test.cc changes
// the nodes themselves.
#include <gtest/gtest.h>

#include <utility>
#include <vector>

#include "ggml/support/test_graph.h"

namespace simdrope::test {
namespace {

TEST(GgmlMatchRecordTest, NoticesNewFrequencyFactors) {
  TestGraph graph(1);
  ggml_tensor* factors = graph.MakeInput(GGML_TYPE_F32, 32);
  graph.AddOutput(ggml_rope_ext(graph.context(), graph.MakeInput(GGML_TYPE_F32, 64, 2, 3),
                                graph.MakeInput(GGML_TYPE_I32, 3), factors, 64, 0, 0, 1e4F, 1, 0, 1,
                                0, 0));
  for (const float factor : {1.0F, 1.0F, 8.0F}) {
    graph.SetValues(factors, std::vector<float>(32, factor));
    graph.ExpectMatchesGgml();
    EXPECT_EQ(executed_ops, std::vector({GGML_OP_CUSTOM}));
  }
}

TEST(GgmlMatchRecordTest, NoticesThatAnInputHasMoved) {
  TestGraph graph(1);
  ggml_tensor* rope = graph.MakeRope(graph.MakeInput(GGML_TYPE_F32, 64, 2, 3));
  graph.AddOutput(rope);
  graph.ExpectMatchesGgml();
  std::vector<int32_t> positions = {7, 8, 9};
  std::fill_n(static_cast<int32_t*>(std::exchange(rope->src[1]->data, positions.data())), 3, 0);
  graph.ExpectMatchesGgml();
  EXPECT_EQ(executed_ops, std::vector({GGML_OP_CUSTOM}));
}

TEST(GgmlMatchRecordTest, NoticesNewIndicesOfATransposedStore) {
  TestGraph graph(1);
  ggml_tensor* indices = graph.MakeIndices({1, 5, 9});
  graph.AddOutput(ggml_set_rows(graph.context(), graph.MakeInput(GGML_TYPE_F32, 1, 12),
                                graph.MakeInput(GGML_TYPE_F32, 1, 3), indices));
  graph.ExpectMatchesGgml();
  EXPECT_EQ(executed_ops, std::vector({GGML_OP_CUSTOM}));
  graph.SetValues(indices, std::vector<int64_t>({1, 2, 3}));
  graph.ExpectMatchesGgml();
}

TEST(GgmlMatchRecordTest, FailsTheGraphForAnIndexOutsideTheCache) {
  TestGraph graph(1);
  ggml_tensor* indices = graph.MakeIndices({1});
  graph.AddOutput(ggml_set_rows(graph.context(), graph.MakeInput(GGML_TYPE_F16, 64, 4),
                                graph.MakeInput(GGML_TYPE_F32, 64), indices));
  graph.ExpectMatchesGgml();
  graph.SetValues(indices, std::vector<int64_t>({4}));
  testing::internal::CaptureStderr();
  graph.Compute(/*with_simdrope=*/true, /*use_ref=*/false, GGML_STATUS_FAILED);
  EXPECT_EQ(testing::internal::GetCapturedStderr().find("simdrope: the graph fails: set_rows"), 0U);
}

}  // namespace
}  // namespace simdrope::test
