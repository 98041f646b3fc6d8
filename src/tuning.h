// Every tuning constant, for each architecture. None changes a result.
#ifndef SIMDROPE_TUNING_H_
#define SIMDROPE_TUNING_H_

#include <cstddef>
#include <cstdint>

namespace simdrope {

// Measured on AMD Zen 5 (48 KiB of L1, 1 MiB of L2, 32 MiB of L3), with AVX-512 and with AVX2.
struct X86Tuning {
  // ---- Sizes of token blocks, tiles, strips and groups of heads ----

  // Pairs of cos and sin in a token block. A larger value gives fewer blocks, and takes more of L1.
  static constexpr size_t kAnglePairs = 2048;

  // Floats in the buffer between two stages. A larger value amortises the cost of entering each
  // stage, and takes more of L1 and of the stack.
  static constexpr size_t kTileFloats = 2048;

  // Source bytes that are read twice: by a norm's sums and its rotation, or by several strips. A
  // larger value amortises the cost of entering each kernel, until these bytes and the prefetched
  // ones overflow L1.
  static constexpr size_t kRereadBytes = 16384;
  // kRereadBytes for a norm in a large call. The pass for the sums does not prefetch, so a long one
  // leaves DRAM idle.
  static constexpr size_t kLargeRereadBytes = 4096;

  // Bytes that are transposed at a time, and kAnglePairs in a call that transposes. Both hold 32
  // tokens of heads of 256, which in fp16 fill a cache line for each element. Each takes stack.
  static constexpr size_t kTransposedBytes = 16384;
  static constexpr size_t kTransposedAnglePairs = 4096;

  // Vectors of pairs in a strip, if their factors fit in registers. Wider strips cover a wide head
  // in fewer passes. Each width adds about 1 KiB of code for each ISA, pair of types and pairing.
  static constexpr size_t kStripPairVectors = 4;
  static constexpr size_t kSequentialStripPairVectors = 8;  // rotate-half in fp32

  // Heads of a head-major tensor that are read as parallel streams. A larger value amortises each
  // load of the angles, until there are more streams than the hardware prefetchers can track.
  static constexpr size_t kHeadsPerGroup = 16;
  // kHeadsPerGroup for heads that are a multiple of kAliasingStride bytes apart, and so map to the
  // same sets of L1.
  static constexpr size_t kAliasedHeadsPerGroup = 8;
  static constexpr ptrdiff_t kAliasingStride = 2048;

  // ---- Prefetches. A longer distance hides more latency, and takes more of L1. ----

  static constexpr size_t kPrefetchBytes = 4096;
  static constexpr size_t kCopyPrefetchBytes = 8192;  // for a copy, and for non-temporal stores

  // With vectors of at least this many floats, a strip skips its prefetches when the prefetch
  // distance is 0. A prefetch uses a load port, which limits AVX-512. With AVX2, the branch costs
  // more than it saves.
  static constexpr size_t kLanesToSkipPrefetches = 16;

  // ---- Non-temporal stores, which avoid reading each cache line before it is written ----

  static constexpr bool kUsesNonTemporalStores = true;

  // A call whose tensors total at least this size is large, and uses non-temporal stores. The
  // output of a smaller one may still be in L3 when the host reads it.
  static constexpr uint64_t kLargeCallBytes = uint64_t{32} << 20;

  // Bytes that a LineWriter buffers at a time. A smaller value lets reads and writes overlap, at
  // more overhead for each tile.
  static constexpr size_t kWriteCombinedTileBytes = 2304;
  // The shortest contiguous range that is worth write combining. The cache lines at both ends must
  // still be read.
  static constexpr size_t kMinWriteCombinedBytes = 1024;
};

// No Arm CPU was timed, so it has the values above, except as stated below.
struct ArmTuning : X86Tuning {
  // Arm's cores detect writes of whole cache lines in hardware.
  static constexpr bool kUsesNonTemporalStores = false;
};

#ifdef __x86_64__
using Tuning = X86Tuning;
#else
using Tuning = ArmTuning;
#endif

}  // namespace simdrope

#endif  // SIMDROPE_TUNING_H_
