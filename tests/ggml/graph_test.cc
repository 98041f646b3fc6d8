// When simdrope_ggml_graph_compute leaves nodes to ggml.
#include <gtest/gtest.h>

#include <cstring>
#include <vector>

#include "ggml/support/random_node.h"
#include "ggml/support/test_graph.h"

namespace simdrope::test {
namespace {

TEST(GgmlGraphTest, ReplacesNothingWithUseRef) {
  TestGraph graph(1);
  graph.AddOutput(graph.MakeRope(graph.MakeInput(GGML_TYPE_F32, 64, 2, 3)));
  graph.Compute(true, /*use_ref=*/true);
  EXPECT_EQ(executed_ops, std::vector({GGML_OP_ROPE}));
}

TEST(GgmlGraphTest, LeavesUnsupportedNodeToGgml) {
  RandomNode random_node(1);
  const float negative_amplitude = -1;
  std::memcpy(&random_node.node->op_params[8], &negative_amplitude, sizeof negative_amplitude);
  EXPECT_EQ(random_node.Compute(EntryPoint::kGraph), random_node.Compute(EntryPoint::kGgml));
  EXPECT_EQ(last_executed_op, random_node.node->op);
}

// After visit(node), each node of a chain, and an attention node, must stay with ggml.
template <class Visit>
void ForEachKindOfNode(Visit visit) {
  for (size_t index = 0; index < 8; ++index) {
    TestGraph graph(1);
    ggml_context* context = graph.context();
    ggml_tensor* norm = ggml_rms_norm(context, graph.MakeInput(GGML_TYPE_F32, 64, 2, 3), 1e-5F);
    ggml_tensor* product = ggml_mul(context, norm, graph.MakeInput(GGML_TYPE_F32, 64));
    ggml_tensor* sum = ggml_add(context, product, graph.MakeInput(GGML_TYPE_F32, 64));
    ggml_tensor* rope = graph.MakeRope(sum);
    ggml_tensor* scale = ggml_scale(context, rope, 2);
    ggml_tensor* hadamard = graph.MakeHadamard(scale, 64);
    ggml_tensor* store =
        ggml_set_rows(context, graph.MakeInput(GGML_TYPE_F16, 128, 3),
                      ggml_reshape_2d(context, hadamard, 128, 3), graph.MakeIndices({2, 0, 1}));
    ggml_tensor* keys = graph.MakeInput(GGML_TYPE_F16, 64, 5, 2);
    ggml_tensor* attention = ggml_flash_attn_ext(context, graph.MakeInput(GGML_TYPE_F32, 64, 3, 2),
                                                 keys, keys, nullptr, 1, 0, 0);
    graph.AddOutput(store);
    graph.AddOutput(attention);
    graph.Compute(true);
    ASSERT_EQ(executed_ops, std::vector({GGML_OP_CUSTOM, GGML_OP_CUSTOM}));
    ggml_tensor* const nodes[] = {norm,  product,          sum,   rope,
                                  scale, hadamard->src[0], store, attention};
    visit(*nodes[index]);
    graph.Compute(true);
    EXPECT_EQ(CountExecutedOps(nodes[index]->op), 1) << ggml_op_name(nodes[index]->op);
  }
}

TEST(GgmlGraphTest, LeavesNodeWithUnknownParameterToGgml) {
  ForEachKindOfNode(
      [](ggml_tensor& node) { node.op_params[node.op == GGML_OP_ROPE ? 0 : 15] = 1; });
}

TEST(GgmlGraphTest, LeavesNodeWithUnknownSourceToGgml) {
  ggml_tensor extra_source = {};
  ForEachKindOfNode([&](ggml_tensor& node) { node.src[6] = &extra_source; });
}

TEST(GgmlGraphTest, LeavesNodeWithUnknownFlagToGgml) {
  ForEachKindOfNode([](ggml_tensor& node) { node.flags |= 1 << 20; });
}

}  // namespace
}  // namespace simdrope::test
