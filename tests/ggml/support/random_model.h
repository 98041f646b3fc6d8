// Models for llama.cpp with random weights, in the shapes of real ones.
#ifndef SIMDROPE_TESTS_GGML_SUPPORT_RANDOM_MODEL_H_
#define SIMDROPE_TESTS_GGML_SUPPORT_RANDOM_MODEL_H_

#include <llama-cpp.h>

#include <cstdint>

namespace simdrope::test {

struct ModelShape {
  const char* architecture;  // "llama", "qwen3" or "gemma3"
  uint32_t layer_count, hidden_size, feed_forward_size, head_count, kv_head_count, head_dim,
      vocabulary_size;
};

inline constexpr ModelShape kSmolLm2 = {"llama", 30, 576, 1536, 9, 3, 64, 49152};    // 135M
inline constexpr ModelShape kQwen3 = {"qwen3", 28, 1024, 3072, 16, 8, 128, 151936};  // 0.6B
inline constexpr ModelShape kGemma3 = {"gemma3", 18, 640, 2048, 4, 1, 256, 262144};  // 270M

// Keeps the attention sizes of `shape`, and reduces the others so that the model runs quickly.
constexpr ModelShape ShrinkModel(ModelShape shape) {
  shape.layer_count = 6;  // Gemma 3's sixth layer is its first without a sliding window
  shape.feed_forward_size = 256;
  shape.vocabulary_size = 512;
  return shape;
}

// Both throw std::runtime_error.
llama_model_ptr LoadModel(const char* path);
llama_model_ptr MakeRandomModel(const ModelShape& shape, ggml_type matrix_type);

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_GGML_SUPPORT_RANDOM_MODEL_H_
