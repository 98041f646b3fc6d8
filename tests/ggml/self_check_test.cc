// Simulates a ggml in which a known parameter has a new meaning. This is a separate program,
// because the adapter checks each kind of node once.
#include <ggml-cpp.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "ggml/support/test_graph.h"

namespace simdrope::test {
namespace {

std::function<void(ggml_tensor&)> change_node;
int compute_count = 0;

ggml_status ChangeAndCompute(ggml_cgraph* graph, ggml_cplan* plan) {
  ++compute_count;
  for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) change_node(*ggml_graph_node(graph, i));
  return RecordOpsAndCompute(graph, plan);
}

class GgmlSelfCheckTest : public testing::Test {
 protected:
  ggml_tensor* MakeZeros(ggml_type type, int64_t ne0, int64_t ne1, int64_t ne2) {
    return ggml_set_zero(ggml_new_tensor_3d(context(), type, ne0, ne1, ne2));
  }

  // Returns what the adapter prints.
  std::string Compute(ggml_tensor* node) {
    ggml_cgraph* graph = ggml_new_graph(context());
    ggml_build_forward_expand(graph, node);
    ggml_cplan plan = ggml_graph_plan(graph, 1, nullptr);
    std::vector<uint8_t> work(plan.work_size);
    plan.work_data = work.data();
    compute_count = 0;
    testing::internal::CaptureStderr();
    EXPECT_EQ(simdrope_ggml_graph_compute(graph, &plan, ChangeAndCompute), GGML_STATUS_SUCCESS);
    return testing::internal::GetCapturedStderr();
  }

  ggml_context* context() const { return context_.get(); }

 private:
  ggml_context_ptr context_{ggml_init({size_t{1} << 22, nullptr, /*no_alloc=*/false})};
};

TEST_F(GgmlSelfCheckTest, LeavesOnlyTheChangedRopeModeToGgml) {
  change_node = [](ggml_tensor& node) {
    if (node.op == GGML_OP_ROPE) node.op_params[2] = 0;
  };
  const auto make_rope = [&](int mode) {
    return ggml_rope(context(), MakeZeros(GGML_TYPE_F32, 64, 2, 1),
                     MakeZeros(GGML_TYPE_I32, 1, 1, 1), 64, mode);
  };
  EXPECT_EQ(
      Compute(make_rope(GGML_ROPE_TYPE_NEOX)),
      "simdrope: ggml keeps rope to f32: its result on a small input differs from simdrope's\n");
  EXPECT_EQ(executed_ops, std::vector({GGML_OP_ROPE}));
  EXPECT_EQ(Compute(make_rope(0)), "");
  EXPECT_EQ(executed_ops, std::vector({GGML_OP_CUSTOM}));

  for (const int mode : {0, GGML_ROPE_TYPE_NEOX}) {
    EXPECT_EQ(Compute(make_rope(mode)), "");
    EXPECT_EQ(compute_count, 1);
    EXPECT_EQ(CountExecutedOps(GGML_OP_ROPE), mode == 0 ? 0 : 1);
  }
}

TEST_F(GgmlSelfCheckTest, NoticesEachIgnoredFeatureOfAttention) {
  change_node = [](ggml_tensor& node) {
    if (node.op != GGML_OP_FLASH_ATTN_EXT) return;
    node.op_params[1] = node.op_params[2] = 0;
    node.src[4] = nullptr;
  };
  enum Feature { kNone, kAlibi, kSoftcap, kSinks };
  for (const Feature feature : {kAlibi, kSoftcap, kSinks, kNone}) {
    ggml_tensor* keys = MakeZeros(GGML_TYPE_F16, 64, 5, 2);
    ggml_tensor* node =
        ggml_flash_attn_ext(context(), MakeZeros(GGML_TYPE_F32, 64, 1, 2), keys, keys,
                            MakeZeros(GGML_TYPE_F16, 5, 1, 1), 1, feature == kAlibi ? 8 : 0,
                            feature == kSoftcap ? 50 : 0);
    if (feature == kSinks) ggml_flash_attn_ext_add_sinks(node, MakeZeros(GGML_TYPE_F32, 2, 1, 1));
    Compute(node);
    EXPECT_EQ(CountExecutedOps(GGML_OP_FLASH_ATTN_EXT), feature == kNone ? 0 : 1) << feature;
  }
}

}  // namespace
}  // namespace simdrope::test
