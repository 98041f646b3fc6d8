// A llama.cpp context that holds one sequence.
#ifndef SIMDROPE_TESTS_GGML_SUPPORT_SESSION_H_
#define SIMDROPE_TESTS_GGML_SUPPORT_SESSION_H_

#include <llama-cpp.h>

#include <cstdint>
#include <vector>

namespace simdrope::test {

struct SessionSettings {
  ggml_type cache_type = GGML_TYPE_F16;
  bool flash_attention = true;  // without it, llama.cpp cannot quantise V, which is then f16
  int thread_count = 2;
  uint32_t cell_count = 512;
};

// Throws std::runtime_error if a call of llama.cpp fails.
class Session {
 public:
  Session(llama_model* model, const SessionSettings& settings);

  // Appends up to 512 tokens. Returns the logits of the last, or with `all_logits` those of every
  // token.
  std::vector<float> Decode(const llama_token* tokens, int token_count, bool all_logits = false);
  // Keeps the first `length` tokens.
  void Truncate(int length);
  // Removes the first `token_count` tokens. The next Decode shifts the remaining ones to start at
  // position 0.
  void DropOldestTokens(int token_count);

 private:
  llama_context_ptr context_;
  int vocabulary_size_;
  int length_ = 0;
};

std::vector<llama_token> MakeRandomTokens(const llama_model* model, int token_count);

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_GGML_SUPPORT_SESSION_H_
