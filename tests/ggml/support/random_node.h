// A RoPE node with random parameters, to compare the adapter with ggml's own kernel.
#ifndef SIMDROPE_TESTS_GGML_SUPPORT_RANDOM_NODE_H_
#define SIMDROPE_TESTS_GGML_SUPPORT_RANDOM_NODE_H_

#include <ggml-cpu.h>
#include <ggml.h>
#include <gtest/gtest.h>

#include <cstring>
#include <memory>
#include <vector>

#include "simdrope/ggml.hpp"
#include "support/oracle.h"
#include "support/random.h"

namespace simdrope::test {

#ifdef SIMDROPE_RECENT_GGML
inline constexpr bool kIsRecentGgml = true;
#else
inline constexpr bool kIsRecentGgml = false;
#endif

// ggml_graph_compute, simdrope_ggml_graph_compute or simdrope_ggml_compute.
enum class EntryPoint { kGgml, kGraph, kNode };

inline ggml_op last_executed_op;

inline ggml_status RecordLastOpAndCompute(ggml_cgraph* graph, ggml_cplan* plan) {
  last_executed_op = ggml_graph_node(graph, -1)->op;
  return ggml_graph_compute(graph, plan);
}

class RandomNode {
 public:
  explicit RandomNode(uint32_t seed)
      : random_(seed), context_(ggml_init({size_t{8} << 20, nullptr, false}), ggml_free) {
    const int mode =
        random_.DrawElement({GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX, GGML_ROPE_TYPE_MROPE,
                             GGML_ROPE_TYPE_VISION, GGML_ROPE_TYPE_IMROPE});
    const bool is_vision = mode == GGML_ROPE_TYPE_VISION;
    const int n_dims = 2 * DrawInt(4, 70);
    const int offset =
        is_vision || !kIsRecentGgml ? 0 : random_.DrawElement({0, 2 * DrawInt(1, 40)});
    const int width =
        is_vision ? 2 * n_dims : offset + n_dims + random_.DrawElement({0, 2 * DrawInt(1, 20)});
    ggml_tensor* x = MakeSource(width);
    ggml_tensor* ids = ggml_new_tensor_1d(context(), GGML_TYPE_I32,
                                          x->ne[2] * ((mode & GGML_ROPE_TYPE_MROPE) != 0 ? 4 : 1));
    for (int i = 0; i < ids->ne[0]; ++i) ggml_set_i32_1d(ids, i, DrawInt(-20, 100));
    // ggml reads a factor for every pair of the head, rotated or not.
    if (random_.DrawBernoulli(2))
      factors = FillRandom(ggml_new_tensor_1d(context(), GGML_TYPE_F32, width / 2), 1, 8);
    int sections[] = {DrawInt(1, n_dims / 4), DrawInt(0, n_dims / 4), DrawInt(0, n_dims / 4),
                      DrawInt(0, 1)};
    const bool is_backward = random_.DrawBernoulli(3);
    const auto make_rope = is_backward
                               ? ggml_rope_multi_back
                               : random_.DrawElement({ggml_rope_multi, ggml_rope_multi_inplace});
    node = make_rope(context(), x, ids, factors, n_dims, sections, mode,
                     random_.DrawElement({256, 4096}), random_.DrawElement({1e4F, 1e6F}),
                     random_.DrawElement({1.0F, 0.25F}), random_.DrawElement({0.0F, 1.0F, 0.7F}),
                     random_.DrawElement({1.0F, 1.4F}), 32, 1);

#ifdef SIMDROPE_RECENT_GGML
    if (offset != 0) ggml_rope_set_offset(node, offset);
    ggml_rope_set_truncate(node, random_.DrawBernoulli(2));
#endif
  }

  // Returns the destination's whole buffer, including any gaps. Restores the source afterwards.
  std::vector<double> Compute(EntryPoint entry_point) {
    std::vector<char> original_bytes(ggml_nbytes(storage_));
    std::memcpy(original_bytes.data(), storage_->data, original_bytes.size());
    entry_point == EntryPoint::kNode ? ComputeNode(DrawInt(1, 3))
                                     : ComputeGraph(entry_point, DrawInt(1, 3));
    const ggml_tensor* result = node->view_src != nullptr ? storage_ : node;
    std::vector<double> values;
    for (int i = 0; i < ggml_nelements(result); ++i) values.push_back(ggml_get_f32_1d(result, i));
    std::memcpy(storage_->data, original_bytes.data(), original_bytes.size());
    return values;
  }

  // The tolerance allows for ggml's angles, which are running products in fp32.
  void ExpectMatchesGgml() {
    const std::vector<double> expected = Compute(EntryPoint::kGgml);
    const std::vector<double> actual = Compute(EntryPoint::kGraph);
    ASSERT_EQ(last_executed_op, GGML_OP_CUSTOM);
    ASSERT_EQ(Compute(EntryPoint::kNode), actual);
    const simdrope_type type = node->type == GGML_TYPE_F32   ? SIMDROPE_F32
                               : node->type == GGML_TYPE_F16 ? SIMDROPE_F16
                                                             : SIMDROPE_BF16;
    for (size_t i = 0; i < actual.size(); ++i)
      ASSERT_NEAR(actual[i], expected[i], 2e-4 + ComputeUlp(type, expected[i])) << i;
  }

  ggml_tensor* node;
  ggml_tensor* factors = nullptr;

 private:
  ggml_context* context() const { return context_.get(); }
  void ComputeNode(int thread_count) const {
    static GgmlPlans plans;
    for (int thread = 0; thread < thread_count; ++thread)
      EXPECT_EQ(plans.Compute(node, thread, thread_count), SIMDROPE_OK);
  }

  void ComputeGraph(EntryPoint entry_point, int thread_count) const {
    ggml_cgraph* graph = ggml_new_graph_custom(context(), 16, false);
    ggml_build_forward_expand(graph, node);
    ggml_cplan plan = ggml_graph_plan(graph, thread_count, nullptr);
    std::vector<uint8_t> work(plan.work_size);
    plan.work_data = work.data();
    EXPECT_EQ(entry_point == EntryPoint::kGraph
                  ? simdrope_ggml_graph_compute(graph, &plan, RecordLastOpAndCompute)
                  : ggml_graph_compute(graph, &plan),
              GGML_STATUS_SUCCESS);
  }

  int DrawInt(int low, int high) { return static_cast<int>(random_.DrawInteger(low, high)); }

  ggml_tensor* FillRandom(ggml_tensor* tensor, double low, double high) {
    for (int i = 0; i < ggml_nelements(tensor); ++i)
      ggml_set_f32_1d(tensor, i, static_cast<float>(random_.DrawUniform(low, high)));
    return tensor;
  }

  // The source is contiguous or a view with gaps, and is sometimes head-major.
  ggml_tensor* MakeSource(int width) {
    const int gap = DrawInt(0, 1);
    storage_ =
        ggml_new_tensor_4d(context(),
                           random_.DrawElement({GGML_TYPE_F32, GGML_TYPE_F16,
                                                kIsRecentGgml ? GGML_TYPE_BF16 : GGML_TYPE_F32}),
                           width + gap, DrawInt(1, 9) + gap, DrawInt(1, 9), DrawInt(1, 2));
    FillRandom(storage_, -1, 1);
    const size_t* nb = storage_->nb;
    ggml_tensor* view =
        ggml_view_4d(context(), storage_, width, storage_->ne[1] - gap, storage_->ne[2],
                     storage_->ne[3], nb[1], nb[2], nb[3], gap == 0 ? 0 : nb[0]);
    return random_.DrawBernoulli(3) ? ggml_permute(context(), view, 0, 2, 1, 3) : view;
  }

  Random random_;
  std::unique_ptr<ggml_context, decltype(&ggml_free)> context_;
  ggml_tensor* storage_;
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_GGML_SUPPORT_RANDOM_NODE_H_
