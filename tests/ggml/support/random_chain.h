// Random sequences of the nodes that the adapter fuses.
#ifndef SIMDROPE_TESTS_GGML_SUPPORT_RANDOM_CHAIN_H_
#define SIMDROPE_TESTS_GGML_SUPPORT_RANDOM_CHAIN_H_

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "ggml/support/test_graph.h"
#include "support/random.h"

namespace simdrope::test {

// Adds a random chain to a graph. With `with_hazards`, it also adds nodes that run between the
// chain's nodes or read them, and uses operands that prevent fusion.
class RandomChainBuilder {
 public:
  RandomChainBuilder(TestGraph& graph, bool with_hazards)
      : graph_(graph),
        random_(graph.random()),
        context_(graph.context()),
        with_hazards_(with_hazards),
        head_dim_(int64_t{64} << random_.DrawInteger(0, 1)),
        head_count_(random_.DrawInteger(1, 3)),
        token_count_(random_.DrawInteger(1, 5)) {}

  void Build() {
    if (random_.DrawBernoulli(6)) return BuildShift();
    // The input is a view of some of the heads of a packed projection.
    const int64_t packed_head_count = head_count_ + random_.DrawInteger(0, 1);
    x_ = ggml_neg(context_,
                  graph_.MakeInput(GGML_TYPE_F32, head_dim_, packed_head_count, token_count_));
    x_ = ggml_view_3d(context_, x_, head_dim_, head_count_, token_count_, x_->nb[1], x_->nb[2], 0);
    const int64_t norm_kind = random_.DrawInteger(0, 4);
    if (norm_kind == 1) AppendNorm(ggml_rms_norm, true);
    if (norm_kind == 2) AppendNorm(ggml_norm, true);
    if (norm_kind == 3 && packed_head_count == head_count_) AppendTokenNorm();
    AppendNode(graph_.MakeRope(x_, random_.DrawBernoulli(4) ? 1.2F : 1));
    if (norm_kind == 4) AppendNorm(ggml_rms_norm, false);
    if (random_.DrawBernoulli(3)) AppendNode(ggml_scale(context_, x_, 0.7F));
    if (random_.DrawBernoulli(2))
      AppendNode(graph_.MakeHadamard(x_, random_.DrawBernoulli(2) ? 32 : head_dim_));
    random_.DrawBernoulli(3) ? graph_.AddOutput(x_) : AppendStore();
  }

 private:
  void AppendNode(ggml_tensor* next) {
    graph_.AddNode(x_ = next);
    if (!with_hazards_) return;
    if (random_.DrawBernoulli(8)) graph_.AddOutput(ggml_neg(context_, x_));
    if (random_.DrawBernoulli(12)) graph_.AddOutput(x_);
    // This node's temporary gets memory that the chain has just freed, or will be assigned next.
    if (random_.DrawBernoulli(3))
      graph_.AddOutput(ggml_sum_rows(
          context_, ggml_cont(context_, graph_.MakeInput(GGML_TYPE_F32, head_dim_, head_count_,
                                                         random_.DrawInteger(1, 5)))));
  }

  ggml_tensor* MakeNormOperand(int64_t width, int64_t head_count) {
    ggml_tensor* input = graph_.MakeInput(GGML_TYPE_F32, width, head_count);
    return with_hazards_ && random_.DrawBernoulli(4) ? ggml_neg(context_, input) : input;
  }

  void AppendNorm(decltype(&ggml_norm) norm, bool may_have_biases) {
    AppendNode(norm(context_, x_, 1e-5F));
    if (random_.DrawBernoulli(4)) return;
    const int64_t head_count = random_.DrawBernoulli(3) ? head_count_ : 1;
    AppendNode(ggml_mul(context_, x_, MakeNormOperand(head_dim_, head_count)));
    if (may_have_biases && random_.DrawBernoulli(2))
      AppendNode(ggml_add(context_, x_, MakeNormOperand(head_dim_, head_count)));
  }

  void AppendTokenNorm() {
    AppendNode(ggml_rms_norm(
        context_, ggml_reshape_2d(context_, x_, head_dim_ * head_count_, token_count_), 1e-5F));
    AppendNode(ggml_mul(context_, x_, MakeNormOperand(head_dim_ * head_count_, 1)));
    x_ = ggml_reshape_3d(context_, x_, head_dim_, head_count_, token_count_);
  }

  void AppendStore() {
    constexpr ggml_type kCacheTypes[] = {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16,
                                         GGML_TYPE_Q8_0, GGML_TYPE_Q4_0};
    const int64_t row_size = head_dim_ * head_count_;
    const int64_t cell_count = token_count_ + 2;
    std::vector<int64_t> slots(static_cast<size_t>(token_count_));
    std::iota(slots.begin(), slots.end(), random_.DrawInteger(0, 2));
    if (random_.DrawBernoulli(2)) std::reverse(slots.begin(), slots.end());
    if (!random_.DrawBernoulli(4)) {
      return graph_.AddOutput(ggml_set_rows(
          context_, graph_.MakeInput(random_.DrawElement(kCacheTypes), row_size, cell_count),
          ggml_reshape_2d(context_, x_, row_size, token_count_), graph_.MakeIndices(slots)));
    }
    std::vector<int64_t> element_indices;
    for (int64_t i = 0; i < token_count_ * row_size; ++i)
      element_indices.push_back(slots[static_cast<size_t>(i / row_size)] +
                                i % row_size * cell_count);
    if (with_hazards_ && random_.DrawBernoulli(3))
      std::swap(element_indices.back(),
                element_indices[static_cast<size_t>(random_.DrawInteger(0, 9))]);
    graph_.AddOutput(ggml_set_rows(context_,
                                   graph_.MakeInput(GGML_TYPE_F16, 1, row_size * cell_count),
                                   ggml_reshape_2d(context_, x_, 1, row_size * token_count_),
                                   graph_.MakeIndices(element_indices)));
  }

  void BuildShift() {
    ggml_tensor* cache =
        graph_.MakeInput(random_.DrawBernoulli(2) ? GGML_TYPE_Q8_0 : GGML_TYPE_Q4_0,
                         head_dim_ * head_count_, token_count_);
    const bool has_hadamard = !random_.DrawBernoulli(3);
    AppendNode(ggml_reshape_3d(context_, ggml_cast(context_, cache, GGML_TYPE_F32), head_dim_,
                               head_count_, token_count_));
    if (has_hadamard)
      AppendNode(
          graph_.MakeHadamard(x_, with_hazards_ && random_.DrawBernoulli(4) ? 32 : head_dim_));
    AppendNode(graph_.MakeRope(x_, with_hazards_ && random_.DrawBernoulli(4) ? 1.2F : 1));
    if (has_hadamard) AppendNode(graph_.MakeHadamard(x_, head_dim_));
    graph_.AddOutput(ggml_cpy(context_, x_, cache));
  }

  TestGraph& graph_;
  Random& random_;
  ggml_context* context_;
  bool with_hazards_;
  int64_t head_dim_, head_count_, token_count_;
  ggml_tensor* x_ = nullptr;
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_GGML_SUPPORT_RANDOM_CHAIN_H_
