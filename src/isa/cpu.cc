// Each target requires the CPU features that HWY_TARGET_STR enables for it, except the cryptography
// extensions, which the compiler never emits by itself.
#include "isa/cpu.h"

#include "common/simd/targets.h"

#include <hwy/detect_targets.h>

#if HWY_ARCH_X86
#include <cpuid.h>
#elif HWY_ARCH_ARM_A64 && defined(__linux__)
#include <sys/auxv.h>
#elif HWY_ARCH_ARM_A64 && defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace simdrope {
namespace {

[[maybe_unused]] constexpr bool HasAll(uint64_t bits, uint64_t required_bits) {
  return (bits & required_bits) == required_bits;
}

#if HWY_ARCH_X86

// All 0 for a leaf that the CPU lacks.
struct CpuidLeaf {
  CpuidLeaf(unsigned leaf, unsigned subleaf) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// XCR0: which registers the operating system saves. It needs OSXSAVE.
uint32_t ReadXcr0() {
  uint32_t low = 0;
  uint32_t high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

int64_t DetectTargets() {
  constexpr uint32_t kUpToYmm = 0x6;
  constexpr uint32_t kUpToZmm = 0xE6;
  const CpuidLeaf basic(1, 0);
  const CpuidLeaf extended(7, 0);
  int64_t targets = HasAll(basic.edx, bit_SSE2) ? HWY_SSE2 : 0;
  if (!HasAll(basic.ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_OSXSAVE |
                             bit_AVX | bit_FMA | bit_F16C) ||
      !HasAll(extended.ebx, bit_AVX2 | bit_BMI | bit_BMI2) || !HasAll(ReadXcr0(), kUpToYmm))
    return targets;
  targets |= HWY_AVX2;
  if (!HasAll(extended.ebx,
              bit_AVX512F | bit_AVX512CD | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW) ||
      !HasAll(ReadXcr0(), kUpToZmm))
    return targets;
  targets |= HWY_AVX3;
  if (!HasAll(extended.ecx, bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG |
                                bit_AVX512VPOPCNTDQ | bit_GFNI))
    return targets;
  targets |= HWY_AVX3_DL;
  // Despite the name, Intel's CPUs since Sapphire Rapids have this too.
  if (extended.eax >= 1 && HasAll(CpuidLeaf(7, 1).eax, bit_AVX512BF16)) targets |= HWY_AVX3_ZEN4;
  return targets;
}

#elif HWY_ARCH_ARM_A64 && defined(__linux__)

int64_t DetectTargets() {
  // From Linux's asm/hwcap.h, whose older versions lack them.
  constexpr uint64_t kSve = 1 << 22;
  constexpr uint64_t kHalvesAndDotProducts = 1 << 10 | 1 << 20;
  constexpr uint64_t kSve2 = 1 << 1;   // in the second word
  constexpr uint64_t kBF16 = 1 << 14;  // in the second word
  const uint64_t first = getauxval(AT_HWCAP);
  const uint64_t second = getauxval(AT_HWCAP2);
  return HWY_NEON_WITHOUT_AES |
         (HasAll(first, kHalvesAndDotProducts) && HasAll(second, kBF16) ? HWY_NEON_BF16 : 0) |
         (HasAll(first, kSve) ? HWY_SVE | (HasAll(second, kSve2) ? HWY_SVE2 : 0) : 0);
}

#elif HWY_ARCH_ARM_A64 && defined(__APPLE__)

int64_t DetectTargets() {
  int has_bf16 = 0;
  size_t byte_count = sizeof has_bf16;
  sysctlbyname("hw.optional.arm.FEAT_BF16", &has_bf16, &byte_count, nullptr, 0);
  return HWY_NEON_WITHOUT_AES | (has_bf16 != 0 ? HWY_NEON_BF16 : 0);
}

#else

int64_t DetectTargets() { return 0; }

#endif

}  // namespace

// The whole build assumes its baseline, which an -march option can raise.
int64_t GetSupportedTargets() { return DetectTargets() | HWY_STATIC_TARGET; }

}  // namespace simdrope
