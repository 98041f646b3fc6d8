#include "peers/chain.h"

#include <memory>
#include <string_view>

#include "simdrope/simdrope.hpp"

namespace simdrope::bench {
namespace {

// simdrope computes its angles and checks its arguments in every call. The status is ignored,
// because the Python caller checks the output.
Runner MakeSimdropeRunner(const Chain& chain) {
  const auto plan = std::make_shared<Plan>(chain.head_dim, chain.pairing, chain.base);
  Tensor tensors[2];
  for (int i = 0; i < 2; ++i) {
    tensors[i] = simdrope_dense(chain.buffers[1 - i], chain.type, chain.token_count,
                                chain.head_count, chain.head_dim);
    tensors[i].src = chain.buffers[i];
  }
  return [=] {
    const Positions positions = From(1, chain.token_count);
    for (int64_t i = 0; i < chain.length; ++i) {
      simdrope_apply(plan->get(), &tensors[i % 2], 1, &positions, nullptr, nullptr);
    }
  };
}

}  // namespace

extern "C" Runner* create_chain_runner(const char* implementation_name, const Chain* chain) {
  const std::string_view name = implementation_name;
  Runner runner;
  if (name == "simdrope") runner = MakeSimdropeRunner(*chain);
  if (name == "plain loop") runner = MakePlainLoopRunner(*chain);
  if (name == "ggml") runner = MakeGgmlRunner(*chain, false);
  if (name == "ggml + simdrope") runner = MakeGgmlRunner(*chain, true);
  return new Runner(runner);
}

extern "C" void invoke_runner(const Runner* runner) { (*runner)(); }

extern "C" void destroy_runner(const Runner* runner) { delete runner; }

}  // namespace simdrope::bench
