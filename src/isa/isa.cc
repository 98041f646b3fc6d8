#include "isa/isa.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>

#include "common/simd/targets.h"

#include <hwy/detect_targets.h>

#include "isa/cpu.h"
#include "kernels/vector_kernels.h"
#include "reference/reference.h"

namespace simdrope {
namespace {

struct Candidate {
  const char* name;
  int64_t target;  // 0 for the scalar reference
};

constexpr Candidate kCandidates[] = {
#if HWY_ARCH_X86

    {"avx512_bf16", HWY_AVX3_ZEN4},
    {"avx512_vnni", HWY_AVX3_DL},
    {"avx512", HWY_AVX3},
    {"avx2", HWY_AVX2},
    {"sse2", HWY_SSE2},
#elif HWY_ARCH_ARM_A64
    {"sve2", HWY_SVE2},
    {"sve", HWY_SVE},
    {"neon_bf16", HWY_NEON_BF16},
    {"neon", HWY_NEON_WITHOUT_AES},
#endif
    {"scalar", 0},
};

using Isas = std::array<Isa, std::size(kCandidates)>;

Isa ProbeIsa(const Candidate& candidate, int64_t supported) {
  if (candidate.target == 0)
    return {{candidate.name, SIMDROPE_AVAILABLE, 0}, &kReferenceKernels, 0};
  const KernelTable* kernels = GetVectorKernels(candidate.target);
  if (kernels == nullptr) return {{candidate.name, SIMDROPE_NOT_IN_BUILD, 0}, nullptr, 0};
  if ((supported & candidate.target) == 0) {
    return {{candidate.name, SIMDROPE_NOT_IN_CPU, 0}, nullptr, 0};
  }
  return {{candidate.name, SIMDROPE_AVAILABLE, kernels->vector_bits()}, kernels, candidate.target};
}

Isas DetectIsas() {
  const int64_t supported = GetSupportedTargets();
  Isas isas{};
  for (size_t i = 0; i < isas.size(); ++i) isas[i] = ProbeIsa(kCandidates[i], supported);
#if HWY_ARCH_ARM_A64
  // At NEON's own width, SVE takes more instructions for the same work.
  if (isas[1].info.vector_bits == 128) std::rotate(isas.begin(), isas.begin() + 2, isas.end() - 1);
#endif
  return isas;
}

}  // namespace

const Isa* GetIsa(size_t index) {
  static const Isas kIsas = DetectIsas();
  return index < kIsas.size() ? &kIsas[index] : nullptr;
}

}  // namespace simdrope
