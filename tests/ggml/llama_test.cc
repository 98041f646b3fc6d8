// Compares llama.cpp's logits with simdrope and without, over a prompt, a few single tokens, a
// context shift, and a few more single tokens.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "ggml/support/interpose.h"
#include "ggml/support/random_model.h"
#include "ggml/support/session.h"
#include "simdrope/ggml.h"

namespace simdrope::test {
namespace {

using Logits = std::vector<float>;

constexpr int kDecodeStepCount = 8;  // before the shift, and again after it
constexpr int kDroppedTokenCount = 23;

// Counts the rope, set_rows, Hadamard and attention nodes that simdrope has left to ggml.
int unfused_node_count = 0;

// Other graphs than this one are the adapter's self-checks.
ggml_cgraph* model_graph = nullptr;

ggml_status CountAndCompute(ggml_cgraph* graph, ggml_cplan* plan) {
  for (int i = 0; graph == model_graph && i < ggml_graph_n_nodes(graph); ++i) {
    const ggml_tensor* node = ggml_graph_node(graph, i);
    if ((node->flags & GGML_TENSOR_FLAG_COMPUTE) == 0) continue;
    if (node->op == GGML_OP_ROPE || node->op == GGML_OP_SET_ROWS ||
        node->op == GGML_OP_FLASH_ATTN_EXT ||
        (node->op == GGML_OP_MUL_MAT && node->op_params[1] == 1))
      ++unfused_node_count;
  }
  return ComputeWithGgml(graph, plan);
}

// The logits after each token but the last.
Logits ComputeLogits(llama_model* model, const SessionSettings& settings,
                     const std::vector<llama_token>& tokens, bool with_simdrope) {
  graph_compute_hook = ComputeWithGgml;
  if (with_simdrope) {
    graph_compute_hook = [](ggml_cgraph* graph, ggml_cplan* plan) {
      model_graph = graph;
      return simdrope_ggml_graph_compute(graph, plan, CountAndCompute);
    };
  }
  Session session(model, settings);
  const int prompt_length = static_cast<int>(tokens.size()) - 2 * kDecodeStepCount - 1;
  Logits logits = session.Decode(tokens.data(), prompt_length, /*all_logits=*/true);
  for (int i = 0; i < 2 * kDecodeStepCount; ++i) {
    if (i == kDecodeStepCount) session.DropOldestTokens(kDroppedTokenCount);
    const Logits next = session.Decode(tokens.data() + prompt_length + i, 1);
    logits.insert(logits.end(), next.begin(), next.end());
  }
  graph_compute_hook = ComputeWithGgml;
  return logits;
}

// The root mean square of a - b, over the last `logit_count` logits.
double ComputeRmsError(const Logits& a, const Logits& b, size_t logit_count) {
  double sum_of_squares = 0;
  for (size_t i = a.size() - logit_count; i < a.size(); ++i)
    sum_of_squares += std::pow(a[i] - b[i], 2);
  return std::sqrt(sum_of_squares / static_cast<double>(logit_count));
}

double ComputePerplexity(const Logits& logits, const std::vector<llama_token>& tokens) {
  const size_t row_count = tokens.size() - 1;
  const size_t vocabulary_size = logits.size() / row_count;
  double negative_log_likelihood = 0;
  for (size_t row = 0; row < row_count; ++row) {
    const float* row_logits = logits.data() + row * vocabulary_size;
    double sum_of_exponentials = 0;
    for (size_t i = 0; i < vocabulary_size; ++i)
      sum_of_exponentials += std::exp(double{row_logits[i]});
    negative_log_likelihood += std::log(sum_of_exponentials) - row_logits[tokens[row + 1]];
  }
  return std::exp(negative_log_likelihood / static_cast<double>(row_count));
}

// A difference in the last bit can change how a cache element rounds, and with it all later logits.
// So with a rounded cache, simdrope's and ggml's logits are each compared with those of an fp32
// cache, and simdrope's error must be about as small as ggml's.
void ExpectNoWorseThanGgml(llama_model* model, const std::vector<llama_token>& tokens) {
  const Logits reference = ComputeLogits(model, {GGML_TYPE_F32, false}, tokens, false);
  const size_t post_shift_logit_count = reference.size() / (tokens.size() - 1) * kDecodeStepCount;
  unfused_node_count = 0;
  const Logits fp32_logits = ComputeLogits(model, {GGML_TYPE_F32, false}, tokens, true);
  // ggml's angles are running products in fp32, and its GELU, for Gemma, rounds to fp16.
  EXPECT_LT(ComputeRmsError(fp32_logits, reference, reference.size()), 3e-4);
  EXPECT_LT(ComputeRmsError(fp32_logits, reference, post_shift_logit_count), 3e-4);

  std::printf(
      "cache  flash   error of logits: ggml, simdrope   perplexity: ggml, simdrope (fp32 cache: "
      "%.3f)\n",
      ComputePerplexity(reference, tokens));
  for (const ggml_type cache_type : {GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
    for (const bool flash_attention : {true, false}) {
      const Logits ggml_logits = ComputeLogits(model, {cache_type, flash_attention}, tokens, false);
      for (const int thread_count : {1, 2}) {
        SCOPED_TRACE(testing::Message() << ggml_type_name(cache_type) << ", flash "
                                        << flash_attention << ", threads " << thread_count);
        const Logits simdrope_logits =
            ComputeLogits(model, {cache_type, flash_attention, thread_count}, tokens, true);
        const double ggml_rms_error = ComputeRmsError(ggml_logits, reference, reference.size());
        const double simdrope_rms_error =
            ComputeRmsError(simdrope_logits, reference, reference.size());
        EXPECT_LT(simdrope_rms_error, 1.25 * ggml_rms_error);
        EXPECT_LT(ComputeRmsError(simdrope_logits, reference, post_shift_logit_count),
                  1.5 * ComputeRmsError(ggml_logits, reference, post_shift_logit_count));
        // The logarithm of perplexity is a mean of differences between logits.
        EXPECT_NEAR(std::log(ComputePerplexity(simdrope_logits, tokens)),
                    std::log(ComputePerplexity(ggml_logits, tokens)), ggml_rms_error / 2);
        if (thread_count == 2)
          std::printf("%-6s %-5s %22.2e %9.2e %18.3f %9.3f\n", ggml_type_name(cache_type),
                      flash_attention ? "on" : "off", ggml_rms_error, simdrope_rms_error,
                      ComputePerplexity(ggml_logits, tokens),
                      ComputePerplexity(simdrope_logits, tokens));
      }
    }
  }
  EXPECT_EQ(unfused_node_count, 0);
}

TEST(LlamaTest, MatchesGgmlAccuracyWithRandomWeights) {
  for (const ModelShape& shape : {kSmolLm2, kQwen3, kGemma3}) {
    SCOPED_TRACE(shape.architecture);
    const llama_model_ptr model = MakeRandomModel(ShrinkModel(shape), GGML_TYPE_F32);
    ExpectNoWorseThanGgml(model.get(), MakeRandomTokens(model.get(), 90));
  }
}

TEST(LlamaTest, MatchesGgmlAccuracyWithTrainedWeights) {
  const char* path = std::getenv("SIMDROPE_TEST_GGUF");
  if (path == nullptr) GTEST_SKIP() << "scripts/dev/test-llama latest sets SIMDROPE_TEST_GGUF";
  const llama_model_ptr model = LoadModel(path);
  std::string text = "<|im_start|>user\n";
  for (int i = 1; i <= 20; ++i)
    text += "Box " + std::to_string(i) + " holds " + std::to_string(i * 7 % 13) + " apples. ";
  text +=
      "Describe the boxes.<|im_end|>\n<|im_start|>assistant\nThere are twenty boxes, and most of "
      "them hold a few apples.";
  std::vector<llama_token> tokens(text.size());
  const auto size = static_cast<int32_t>(text.size());
  tokens.resize(static_cast<size_t>(llama_tokenize(llama_model_get_vocab(model.get()), text.data(),
                                                   size, tokens.data(), size, true, true)));
  ExpectNoWorseThanGgml(model.get(), tokens);
}

}  // namespace
}  // namespace simdrope::test
