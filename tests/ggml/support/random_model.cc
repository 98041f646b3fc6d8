#include "ggml/support/random_model.h"

#include <ggml-cpp.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <list>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "support/random.h"

namespace simdrope::test {
namespace {

class WeightWriter {
 public:
  WeightWriter(gguf_context* file, ggml_type matrix_type)
      : file_(file), matrix_type_(matrix_type) {}

  void AddNorm(const std::string& name, uint32_t width) {
    Add(name, GGML_TYPE_F32, width, 1, 1, 0.2F);
  }

  void AddMatrix(const std::string& name, uint32_t input_size, uint32_t output_size) {
    Add(name, matrix_type_, input_size, output_size, 0,
        1 / std::sqrt(static_cast<float>(input_size)));
  }

 private:
  void Add(const std::string& name, ggml_type type, uint32_t width, uint32_t row_count, float mean,
           float deviation) {
    // Only the first rows are random. Later rows repeat them, which saves most of the time.
    const uint32_t random_row_count = std::min(row_count, 521U);
    std::vector<float> values(size_t{width} * random_row_count);
    for (float& value : values) value = mean + deviation * static_cast<float>(random_.DrawNormal());
    const size_t row_bytes = ggml_row_size(type, width);
    char* data = buffers_.emplace_back(row_bytes * row_count).data();
    ggml_quantize_chunk(type, values.data(), data, 0, random_row_count, width, nullptr);
    for (size_t row = random_row_count; row < row_count; ++row)
      std::memcpy(data + row * row_bytes, data + (row - random_row_count) * row_bytes, row_bytes);

    ggml_tensor* tensor = ggml_new_tensor_2d(context_.get(), type, width, row_count);
    tensor->data = data;
    gguf_add_tensor(file_, ggml_set_name(tensor, (name + ".weight").c_str()));
  }

  gguf_context* file_;
  ggml_type matrix_type_;
  Random random_{1};
  ggml_context_ptr context_{ggml_init({size_t{1} << 20, nullptr, /*no_alloc=*/true})};
  std::list<std::vector<char>> buffers_;
};

void AddMetadata(gguf_context* file, const ModelShape& shape) {
  const std::string architecture = shape.architecture;
  gguf_set_val_str(file, "general.architecture", shape.architecture);
  gguf_set_val_str(file, "tokenizer.ggml.model", "none");
  for (const auto& [key, value] : {std::pair{".block_count", shape.layer_count},
                                   {".context_length", 32768},
                                   {".embedding_length", shape.hidden_size},
                                   {".feed_forward_length", shape.feed_forward_size},
                                   {".attention.head_count", shape.head_count},
                                   {".attention.head_count_kv", shape.kv_head_count},
                                   {".attention.key_length", shape.head_dim},
                                   {".attention.value_length", shape.head_dim},
                                   {".vocab_size", shape.vocabulary_size}})
    gguf_set_val_u32(file, (architecture + key).c_str(), value);
  gguf_set_val_f32(file, (architecture + ".attention.layer_norm_rms_epsilon").c_str(), 1e-6F);
  gguf_set_val_f32(file, (architecture + ".rope.freq_base").c_str(), 1e6F);
  if (architecture == "gemma3") gguf_set_val_u32(file, "gemma3.attention.sliding_window", 512);
}

void AddLayer(WeightWriter& weights, const ModelShape& shape, const std::string& prefix) {
  const std::string architecture = shape.architecture;
  weights.AddNorm(prefix + "attn_norm", shape.hidden_size);
  weights.AddMatrix(prefix + "attn_q", shape.hidden_size, shape.head_count * shape.head_dim);
  weights.AddMatrix(prefix + "attn_k", shape.hidden_size, shape.kv_head_count * shape.head_dim);
  weights.AddMatrix(prefix + "attn_v", shape.hidden_size, shape.kv_head_count * shape.head_dim);
  weights.AddMatrix(prefix + "attn_output", shape.head_count * shape.head_dim, shape.hidden_size);
  weights.AddNorm(prefix + "ffn_norm", shape.hidden_size);
  weights.AddMatrix(prefix + "ffn_gate", shape.hidden_size, shape.feed_forward_size);
  weights.AddMatrix(prefix + "ffn_up", shape.hidden_size, shape.feed_forward_size);
  weights.AddMatrix(prefix + "ffn_down", shape.feed_forward_size, shape.hidden_size);
  if (architecture == "llama") return;
  weights.AddNorm(prefix + "attn_q_norm", shape.head_dim);
  weights.AddNorm(prefix + "attn_k_norm", shape.head_dim);
  if (architecture == "qwen3") return;
  weights.AddNorm(prefix + "post_attention_norm", shape.hidden_size);
  weights.AddNorm(prefix + "post_ffw_norm", shape.hidden_size);
}

}  // namespace

llama_model_ptr LoadModel(const char* path) {
  llama_log_set(
      [](ggml_log_level level, const char* text, void* /*unused*/) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
      },
      nullptr);
  llama_model_params settings = llama_model_default_params();
  settings.n_gpu_layers = 0;
  llama_model_ptr model(llama_model_load_from_file(path, settings));
  if (!model) throw std::runtime_error(std::string("llama.cpp cannot load the model ") + path);
  return model;
}

llama_model_ptr MakeRandomModel(const ModelShape& shape, ggml_type matrix_type) {
  const gguf_context_ptr file(gguf_init_empty());
  AddMetadata(file.get(), shape);
  WeightWriter weights(file.get(), matrix_type);
  weights.AddMatrix("token_embd", shape.hidden_size, shape.vocabulary_size);
  weights.AddNorm("output_norm", shape.hidden_size);
  for (uint32_t layer = 0; layer < shape.layer_count; ++layer)
    AddLayer(weights, shape, "blk." + std::to_string(layer) + '.');

  std::string path = std::filesystem::temp_directory_path() / "simdrope-XXXXXX";
  close(mkstemp(path.data()));
  if (!gguf_write_to_file(file.get(), path.c_str(), /*only_meta=*/false))
    throw std::runtime_error("cannot write the model to " + path);
  llama_model_ptr model = LoadModel(path.c_str());
  std::filesystem::remove(path);
  return model;
}

}  // namespace simdrope::test
