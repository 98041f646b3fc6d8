// Chooses the Highway targets to compile. Include it before any Highway header.
#ifndef SIMDROPE_COMMON_SIMD_TARGETS_H_
#define SIMDROPE_COMMON_SIMD_TARGETS_H_

// The other targets add only instructions that the kernels do not use.
#define SIMDROPE_VECTOR_TARGETS                                                          \
  (HWY_SSE2 | HWY_AVX2 | HWY_AVX3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_NEON_WITHOUT_AES | \
   HWY_NEON_BF16 | HWY_SVE | HWY_SVE2)

// Calls X for each of SIMDROPE_VECTOR_TARGETS. Highway 1.2 has no HWY_VISIT_TARGETS.
#define SIMDROPE_FOR_EACH_TARGET(X) \
  X(SSE2) X(AVX2) X(AVX3) X(AVX3_DL) X(AVX3_ZEN4) X(NEON_WITHOUT_AES) X(NEON_BF16) X(SVE) X(SVE2)

// Highway 1.2 builds AVX3_DL only on request.
#ifndef HWY_WANT_AVX3_DL
#define HWY_WANT_AVX3_DL
#endif

// Highway omits the targets below an -march option's. AVX3 must stay, as the higher ones share its
// kernels.
#if defined(__AVX512VNNI__) && !defined(HWY_BASELINE_TARGETS)
#define HWY_BASELINE_TARGETS \
  (HWY_BASELINE_SCALAR | HWY_BASELINE_SSE2 | HWY_BASELINE_AVX2 | HWY_BASELINE_AVX3)
#endif

// A parent project may define this on the command line, for its own code.
#undef HWY_DISABLED_TARGETS
// Highway needs some target on every architecture. Its fallbacks get no kernels.
#define HWY_DISABLED_TARGETS (~(SIMDROPE_VECTOR_TARGETS | HWY_SCALAR | HWY_EMU128))

// Highway's debug assertions call into its library, which is not linked.
#undef HWY_IS_DEBUG_BUILD
#define HWY_IS_DEBUG_BUILD 0

#endif  // SIMDROPE_COMMON_SIMD_TARGETS_H_
