#include "cases/sincosf_loop.h"

#include <cmath>

#include "cases/buffers.h"

namespace simdrope::bench {

Task MakeSincosfTask(const Case& benchmark_case) {
  const Plan plan(benchmark_case.settings);
  const std::vector<float> frequencies(plan.frequencies(),
                                       plan.frequencies() + plan.rotary_dim() / 2);
  const auto row_count = static_cast<size_t>(benchmark_case.token_count);
  auto* table = reinterpret_cast<float*>(GetSharedBuffer(
      BufferRole::kDestination, SIMDROPE_F32, benchmark_case.token_count * plan.rotary_dim()));
  return [=](int part, int part_count) {
    const size_t pair_count = frequencies.size();
    const size_t end = row_count * static_cast<size_t>(part + 1) / static_cast<size_t>(part_count);
    for (size_t row = row_count * static_cast<size_t>(part) / static_cast<size_t>(part_count);
         row < end; ++row) {
      for (size_t pair = 0; pair < pair_count; ++pair) {
        // Compilers merge the cos and sin calls into one sincosf if the C library has it.
        const float angle = static_cast<float>(row) * frequencies[pair];
        table[row * pair_count + pair] = std::cos(angle);
        table[(row_count + row) * pair_count + pair] = std::sin(angle);
      }
    }
  };
}

}  // namespace simdrope::bench
