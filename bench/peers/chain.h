// Chains of rotations that run in one ctypes call, so that Python's overhead occurs once per chain.
#ifndef SIMDROPE_BENCH_PEERS_CHAIN_H_
#define SIMDROPE_BENCH_PEERS_CHAIN_H_

#include <cstdint>
#include <functional>

#include "simdrope/simdrope.h"

namespace simdrope::bench {

// Mirrored in native.py. Rotation i reads buffers[i % 2] and writes the other, which is the same
// memory for an in-place chain. Both are [token_count][head_count][head_dim], at positions from 1.
struct Chain {
  void* buffers[2];
  const float* cos;  // [token_count][head_dim / 2]
  const float* sin;
  double base;
  int64_t token_count, head_count, head_dim;
  int64_t length;  // the number of rotations
  simdrope_type type;
  simdrope_pairing pairing;
};

using Runner = std::function<void()>;

Runner MakePlainLoopRunner(const Chain& chain);
Runner MakeGgmlRunner(const Chain& chain, bool with_simdrope);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_PEERS_CHAIN_H_
