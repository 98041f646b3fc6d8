// Highway tags and vector types, properties of the current target, and prefetches.
#if defined(SIMDROPE_COMMON_SIMD_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_COMMON_SIMD_VECTORS_INL_H_
#undef SIMDROPE_COMMON_SIMD_VECTORS_INL_H_
#else
#define SIMDROPE_COMMON_SIMD_VECTORS_INL_H_
#endif

#include <hwy/highway.h>

#include "common/types.h"
#include "compiler.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using DF = hn::ScalableTag<float>;
using DI = hn::RebindToSigned<DF>;
using DU = hn::RebindToUnsigned<DF>;
using D16 = hn::Repartition<uint16_t, DF>;  // twice DF's lanes
using DHalf16 = hn::Rebind<uint16_t, DF>;   // as many as DF
using VF = hn::Vec<DF>;
using VI = hn::Vec<DI>;
using V16 = hn::Vec<D16>;

// For work on 32 elements at a time, as two vectors or more. Only the widest SVE has more lanes.
using DCapped = hn::CappedTag<float, 16>;
using VCapped = hn::Vec<DCapped>;

using F16 = hwy::float16_t;
using BF16 = hwy::bfloat16_t;
using ElementTypes = TypeList<float, F16, BF16>;

static_assert(HWY_LANES(float) <= kMaxLanes);

inline constexpr size_t kVectorRegisterCount = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32;
inline constexpr bool kNativeF16 = HWY_TARGET != HWY_SSE2;
inline constexpr bool kNativeBF16 = HWY_TARGET == HWY_AVX3_ZEN4 || HWY_TARGET == HWY_NEON_BF16;

HWY_INLINE size_t CountFloatLanes() { return hn::Lanes(DF()); }

// hwy::Prefetch does nothing on Arm in Highway 1.3.
HWY_INLINE void Prefetch(const void* address) { SIMDROPE_PREFETCH(address); }

// Prefetches are spaced at compile time. SVE CPUs of today have at most 256 bits.
inline constexpr size_t kAssumedLaneCount = HWY_HAVE_SCALABLE ? 8 : HWY_LANES(float);

// Hides a value's origin from the optimiser. Otherwise GCC 12 on x86 reloads a vector for each use,
// and keeps each address of a loop in a separate register, which causes spills.
template <class T>
HWY_INLINE T* MakeOpaque(T* pointer) {
#if HWY_ARCH_X86
  SIMDROPE_OPTIMIZATION_BARRIER("r", pointer);
#endif
  return pointer;
}

template <class V>
HWY_INLINE V MakeOpaque(V vector) {
#if HWY_ARCH_X86 && HWY_COMPILER_GCC_ACTUAL
  SIMDROPE_OPTIMIZATION_BARRIER("v", vector.raw);
#endif
  return vector;
}

// Prefetches each cache line of the kVectorCount vectors that start `prefetch_distance` bytes after
// `first`.
template <size_t kVectorCount, class T>
HWY_INLINE void PrefetchVectors(const T* first, ptrdiff_t prefetch_distance) {
  for (size_t line = 0; line < kVectorCount * kAssumedLaneCount * sizeof(T);
       line += kCacheLineBytes)
    Prefetch(reinterpret_cast<const char*>(first) + prefetch_distance + line);
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
