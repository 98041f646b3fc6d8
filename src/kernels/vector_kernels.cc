// Compiles the -inl.h kernels once for each Highway target.
#include "kernels/vector_kernels.h"

#include <cstring>

#include "common/simd/targets.h"
#include "common/types.h"
#include "kernels/kernel_table_builder.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector_kernels.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include <hwy/highway.h>

// Older versions lack operations used here, and 1.0 truncates to bf16.
static_assert(HWY_MAJOR > 1 || HWY_MINOR >= 2, "simdrope needs Highway 1.2 or later");

#if HWY_TARGET & SIMDROPE_VECTOR_TARGETS
#include "kernels/angles-inl.h"
#include "kernels/convert-inl.h"
#include "kernels/hadamard-inl.h"
#include "kernels/norm-inl.h"
#include "kernels/quantize-inl.h"
#include "kernels/rotate-inl.h"
#include "kernels/table-inl.h"
#include "kernels/transpose-inl.h"
#endif

// AVX3_DL uses the kernels of AVX3. It still includes the headers above, as their guards alternate
// from one target to the next.
#if HWY_TARGET & SIMDROPE_VECTOR_TARGETS & ~HWY_AVX3_DL
HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

inline int GetVectorBits() { return static_cast<int>(32 * CountFloatLanes()); }

// Writing through write_lines takes up to 1.4 times as long, because its stores do not overlap with
// the arithmetic. So the common head sizes have dedicated non-temporal kernels.
struct NonTemporalKernels {
  template <class Src, class Dst>
  static constexpr auto kConvert = Convert<Src, Dst, NonTemporal>;
  template <class Src, class Dst>
  static constexpr auto kRescale = nullptr;
  template <class Src, class Dst, bool kInterleaved>
  static constexpr auto kRotate = RotateNonTemporal<RotationTraits<Src, Dst, kInterleaved>>;
  template <class Src, class Dst, bool kInterleaved>
  static constexpr auto kRescaleAndRotate =
      RescaleAndRotateNonTemporal<RotationTraits<Src, Dst, kInterleaved>>;
};

inline constexpr bool kHasNonTemporalKernels =
    Tuning::kUsesNonTemporalStores && HWY_TARGET != HWY_SSE2;

struct TargetKernels {
  static constexpr auto kGetVectorBits = GetVectorBits;
  template <Coordinates::Kind kKind>
  static constexpr auto kAngles = ComputeAngles<kKind>;
  static constexpr auto kWriteLines = Tuning::kUsesNonTemporalStores ? WriteLines : nullptr;
  static constexpr auto kFenceStores = hwy::FlushStream;
  using NonTemporalSet = hwy::If<kHasNonTemporalKernels, NonTemporalKernels, void>;
  static constexpr size_t kNonTemporalElementMultiple =
      kHasNonTemporalKernels ? 2 * Tuning::kStripPairVectors * kAssumedLaneCount : 0;
  static constexpr auto kHadamard = ApplyHadamard;
  template <class T>
  static constexpr auto kTranspose = Transpose<T>;
  template <CacheType kType>
  static constexpr CacheKernels kCache = {Quantize<kType>, Dequantize<kType>};
  template <class T>
  static constexpr NormKernels kNorm = {ComputeNormStatistics<T>, Center<T>, ConvertParameters<T>};
  template <class T>
  static constexpr TableKernels kTable = {ReadTable<T>, WriteTable<T>};
  template <class Src, class Dst>
  static constexpr auto kConvert = Convert<Src, Dst>;
  template <class Src, class Dst>
  static constexpr auto kRescale = RescaleHeads<Src, Dst>;
  template <class Src, class Dst, bool kInterleaved>
  static constexpr auto kRotate = Rotate<RotationTraits<Src, Dst, kInterleaved>>;
  template <class Src, class Dst, bool kInterleaved>
  static constexpr auto kRescaleAndRotate =
      RescaleAndRotate<RotationTraits<Src, Dst, kInterleaved>>;
};

// A constant and not a function, so that reading it runs no instruction that the CPU may lack.
constexpr KernelTable kKernels = BuildKernelTable<TargetKernels>(ElementTypes());

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#else
namespace simdrope::HWY_NAMESPACE {
constexpr KernelTable kKernels = {};
}  // namespace simdrope::HWY_NAMESPACE
#endif

#if HWY_ONCE
namespace simdrope {
namespace {

constexpr KernelTable GetTableOrEmpty(const KernelTable* kernels) { return *kernels; }
constexpr KernelTable GetTableOrEmpty(std::nullptr_t) { return {}; }

// Empty if this build lacks the target.
constexpr KernelTable GetCompiledKernels(int64_t target) {
#define SIMDROPE_MATCH(NAME) \
  if (target == HWY_##NAME) return GetTableOrEmpty(HWY_CHOOSE_##NAME(kKernels));
  SIMDROPE_FOR_EACH_TARGET(SIMDROPE_MATCH)
#undef SIMDROPE_MATCH
  return {};
}

// A target that adds only bf16 rounding instructions shares all other kernels with its base target.
// Its own copies of those are then never linked, which saves about 150 KiB.
constexpr KernelTable BuildSharedKernels(int64_t target) {
  if (target == HWY_AVX3_DL) return GetCompiledKernels(HWY_AVX3);
  const int64_t base = target == HWY_AVX3_ZEN4   ? HWY_AVX3
                       : target == HWY_NEON_BF16 ? HWY_NEON_WITHOUT_AES
                                                 : 0;
  const KernelTable target_kernels = GetCompiledKernels(target);
  if ((HWY_TARGETS & base) == 0) return target_kernels;
  constexpr size_t kBF16 = GetElementTypeIndex(SIMDROPE_BF16);
  KernelTable shared = GetCompiledKernels(base);
  shared.table[kBF16].write = target_kernels.table[kBF16].write;
  for (size_t src = 0; src < kElementTypeCount; ++src) {
    shared.tensor[src][kBF16] = target_kernels.tensor[src][kBF16];
    shared.non_temporal[src][kBF16] = target_kernels.non_temporal[src][kBF16];
  }
  return shared;
}

template <int64_t kTarget>
constexpr KernelTable kLinkedKernels = BuildSharedKernels(kTarget);

}  // namespace

const KernelTable* GetVectorKernels(int64_t target) {
#define SIMDROPE_MATCH(NAME)                                      \
  if constexpr ((HWY_TARGETS & HWY_##NAME) != 0) {                \
    if (target == HWY_##NAME) return &kLinkedKernels<HWY_##NAME>; \
  }
  SIMDROPE_FOR_EACH_TARGET(SIMDROPE_MATCH)
#undef SIMDROPE_MATCH
  return nullptr;
}

}  // namespace simdrope
#endif
