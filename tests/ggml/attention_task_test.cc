// Random FLASH_ATTN_EXT nodes against ggml's own kernel.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "ggml/support/test_graph.h"

namespace simdrope::test {
namespace {

class RandomAttention {
 public:
  explicit RandomAttention(TestGraph& graph) : graph_(graph) {}

  ggml_tensor* MakeMask() {
    ggml_tensor* mask = graph_.MakeInput(
        GGML_TYPE_F16, key_count_, token_count_ + random_.DrawInteger(0, 3),
        random_.DrawBernoulli(5) ? head_count_ : 1, random_.DrawBernoulli(4) ? 1 : sequence_count_);
    DrawMaskValues(mask);
    return mask;
  }

  // Causal, with padding and possibly a window; and sometimes with hidden keys and biases inside.
  void DrawMaskValues(ggml_tensor* mask) {
    const int64_t window = random_.DrawElement({key_count_, random_.DrawInteger(1, key_count_)});
    const int irregular_period = random_.DrawElement({INT32_MAX, INT32_MAX, 1000, 3});
    std::vector<ggml_fp16_t> values;
    for (int64_t sequence = 0; sequence < mask->ne[3]; ++sequence) {
      const int64_t past_count = random_.DrawInteger(0, key_count_ - token_count_);
      for (int64_t i = 0; i < mask->ne[0] * mask->ne[1] * mask->ne[2]; ++i) {
        const int64_t distance = past_count + i / key_count_ % mask->ne[1] - i % key_count_;
        const float bias = distance > 0 && random_.DrawBernoulli(irregular_period)
                               ? random_.DrawElement({-INFINITY, -2.0F, 3.0F})
                               : 0;
        values.push_back(ggml_fp32_to_fp16(distance >= 0 && distance < window ? bias : -INFINITY));
      }
    }
    graph_.SetValues(mask, values);
  }

  ggml_tensor* MakeNode(ggml_tensor* mask) {
    ggml_context* context = graph_.context();
    ggml_tensor* keys = MakeHeads(DrawCacheType(), key_count_, kv_head_count_);
    ggml_tensor* values =
        random_.DrawBernoulli(4)
            ? ggml_view_4d(context, keys, 32, key_count_, kv_head_count_, sequence_count_,
                           keys->nb[1], keys->nb[2], keys->nb[3], 0)
            : MakeHeads(DrawCacheType(), key_count_, kv_head_count_);
    ggml_tensor* node = ggml_flash_attn_ext(
        context, MakeHeads(GGML_TYPE_F32, token_count_, head_count_), keys, values, mask, 0.4F,
        mask != nullptr && random_.DrawBernoulli(3) ? 8 : 0, random_.DrawBernoulli(4) ? 2 : 0);
    if (random_.DrawBernoulli(3))
      ggml_flash_attn_ext_add_sinks(node, graph_.MakeInput(GGML_TYPE_F32, head_count_));
    return node;
  }

 private:
  ggml_type DrawCacheType() {
    return random_.DrawElement(
        {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0});
  }

  ggml_tensor* MakeHeads(ggml_type type, int64_t token_count, int64_t head_count) {
    if (random_.DrawBernoulli(3))
      return graph_.MakeInput(type, head_dim_, token_count, head_count, sequence_count_);
    return ggml_permute(graph_.context(),
                        graph_.MakeInput(type, head_dim_, head_count, token_count, sequence_count_),
                        0, 2, 1, 3);
  }

  TestGraph& graph_;
  Random& random_ = graph_.random();
  int64_t sequence_count_ = random_.DrawElement({1, 1, 3});
  int64_t token_count_ = random_.DrawElement({1, 1, 3, 30});
  int64_t key_count_ = token_count_ + random_.DrawInteger(0, random_.DrawElement({20, 600}));
  int64_t kv_head_count_ = random_.DrawInteger(1, 3);
  int64_t head_count_ = kv_head_count_ * random_.DrawInteger(1, 3);
  int64_t head_dim_ = random_.DrawElement({32, 64, 96});
};

// ggml rounds the queries to the keys' type, and may sum fp16 values in fp16.
void ExpectCloseToGgml(TestGraph& graph) {
  const auto expected = graph.Compute(false);
  const auto actual = graph.Compute(true);
  EXPECT_EQ(CountExecutedOps(GGML_OP_FLASH_ATTN_EXT), 0);
  for (size_t output = 0; output < actual.size(); ++output) {
    double square_error = 0;
    double square_sum = 0;
    for (size_t i = 0; i < actual[output].size(); ++i) {
      square_error += std::pow(actual[output][i] - expected[output][i], 2);
      square_sum += std::pow(expected[output][i], 2);
    }
    EXPECT_LT(std::sqrt(square_error / square_sum), 0.015) << "output " << output;
  }
}

TEST(GgmlAttentionTest, MatchesGgmlWithSharedAndSeparateMasks) {
  for (uint32_t seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    TestGraph graph(seed);
    RandomAttention attention(graph);
    // With six masks, the adapter has fewer workspaces than masks.
    std::vector<ggml_tensor*> masks(seed % 10 == 0 ? 6 : 2);
    for (ggml_tensor*& mask : masks)
      mask = graph.random().DrawBernoulli(6) ? nullptr : attention.MakeMask();
    for (size_t layer = 0; layer < 2 * masks.size(); ++layer)
      graph.AddOutput(attention.MakeNode(masks[layer % masks.size()]));
    ExpectCloseToGgml(graph);

    // The same graph, as llama.cpp runs it for the next token.
    if (masks[0] != nullptr) attention.DrawMaskValues(masks[0]);
    ExpectCloseToGgml(graph);
  }
}

TEST(GgmlAttentionTest, ReadsAMaskThatTheGraphWritesBetweenLayers) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    TestGraph graph(seed);
    RandomAttention attention(graph);
    ggml_tensor* mask = attention.MakeMask();
    ggml_tensor* next_mask =
        graph.MakeInput(GGML_TYPE_F16, mask->ne[0], mask->ne[1], mask->ne[2], mask->ne[3]);
    attention.DrawMaskValues(next_mask);
    graph.AddOutput(attention.MakeNode(mask));
    graph.AddNode(ggml_cpy(graph.context(), next_mask, mask));
    graph.AddOutput(attention.MakeNode(mask));
    ExpectCloseToGgml(graph);
  }
}

TEST(GgmlAttentionTest, LeavesOtherCacheTypesToGgml) {
  TestGraph graph(1);
  ggml_tensor* keys = graph.MakeInput(GGML_TYPE_Q5_1, 64, 5, 2);
  graph.AddOutput(ggml_flash_attn_ext(graph.context(), graph.MakeInput(GGML_TYPE_F32, 64, 3, 2),
                                      keys, keys, nullptr, 1, 0, 0));
  graph.ExpectMatchesGgml();
  EXPECT_EQ(executed_ops, std::vector({GGML_OP_FLASH_ATTN_EXT}));
}

}  // namespace
}  // namespace simdrope::test
