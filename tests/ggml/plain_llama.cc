// A llama.cpp client that does not link simdrope. It is built both as a program and as a module.
#include <cmath>

#include "ggml/support/random_model.h"
#include "ggml/support/session.h"

int main() {  // NOLINT(bugprone-exception-escape): an exception fails the test
  using namespace simdrope::test;
  const llama_model_ptr model = MakeRandomModel(ShrinkModel(kQwen3), GGML_TYPE_Q4_0);
  const std::vector<llama_token> tokens = MakeRandomTokens(model.get(), 9);
  Session session(model.get(), {GGML_TYPE_Q8_0});
  session.Decode(tokens.data(), 8);
  session.DropOldestTokens(3);
  return std::isfinite(session.Decode(&tokens[8], 1)[0]) ? 0 : 1;
}
