#include "ggml/support/session.h"

#include <stdexcept>
#include <string>

#include "support/random.h"

// Recent versions of llama.cpp deprecate llama_decode, and older ones have nothing else.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace simdrope::test {

Session::Session(llama_model* model, const SessionSettings& settings)
    : vocabulary_size_(llama_vocab_n_tokens(llama_model_get_vocab(model))) {
  llama_context_params params = llama_context_default_params();
  params.n_ctx = settings.cell_count;
  params.n_threads = params.n_threads_batch = settings.thread_count;
  params.type_k = settings.cache_type;
  params.type_v = settings.flash_attention || !ggml_is_quantized(settings.cache_type)
                      ? settings.cache_type
                      : GGML_TYPE_F16;
  params.flash_attn_type =
      settings.flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  params.swa_full = true;  // otherwise a sliding window's cache cannot shift
  context_.reset(llama_init_from_model(model, params));
  if (!context_)
    throw std::runtime_error(
        "llama_init_from_model failed with n_ctx = " + std::to_string(params.n_ctx) +
        " and type_k = " + ggml_type_name(params.type_k));
}

std::vector<float> Session::Decode(const llama_token* tokens, int token_count, bool all_logits) {
  std::vector<llama_token> input(tokens, tokens + token_count);
  std::vector<int8_t> logit_flags(input.size(), 1);
  llama_batch batch = llama_batch_get_one(input.data(), token_count);
  if (all_logits) batch.logits = logit_flags.data();
  if (const int status = llama_decode(context_.get(), batch); status != 0)
    throw std::runtime_error("llama_decode returned " + std::to_string(status) + " for " +
                             std::to_string(token_count) + " tokens");
  length_ += token_count;
  const float* logits = llama_get_logits(context_.get());
  return {logits, logits + ptrdiff_t{vocabulary_size_} * (all_logits ? token_count : 1)};
}

void Session::Truncate(int length) {
  llama_memory_seq_rm(llama_get_memory(context_.get()), 0, length, -1);
  length_ = length;
}

void Session::DropOldestTokens(int token_count) {
  llama_memory_t memory = llama_get_memory(context_.get());
  llama_memory_seq_rm(memory, 0, 0, token_count);
  llama_memory_seq_add(memory, 0, token_count, length_, -token_count);
  length_ -= token_count;
}

std::vector<llama_token> MakeRandomTokens(const llama_model* model, int token_count) {
  Random random(2);
  const int vocabulary_size = llama_vocab_n_tokens(llama_model_get_vocab(model));
  std::vector<llama_token> tokens(static_cast<size_t>(token_count));
  for (llama_token& token : tokens)
    token = static_cast<llama_token>(random.DrawInteger(0, vocabulary_size - 1));
  return tokens;
}

}  // namespace simdrope::test
