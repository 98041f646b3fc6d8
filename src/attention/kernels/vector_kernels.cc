// Compiles attention's -inl.h kernels once for each Highway target.
#include <cstddef>
#include <cstdint>

#include "attention/kernel_table.h"
#include "common/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "attention/kernels/vector_kernels.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include <hwy/highway.h>

// A target that adds nothing for attention but VNNI's dot product takes its other kernels from a
// base target, if the build has that.
#undef SIMDROPE_BASE_TARGET
#define SIMDROPE_BASE_TARGET(target)                                 \
  (HWY_TARGETS & ((target) == HWY_AVX3_DL     ? HWY_AVX3             \
                  : (target) == HWY_NEON_BF16 ? HWY_NEON_WITHOUT_AES \
                  : (target) == HWY_SVE2      ? HWY_SVE              \
                                              : 0))

// sse2 has neither FMA nor fp16 conversions, and uses the scalar reference.
#if HWY_TARGET & SIMDROPE_VECTOR_TARGETS & ~HWY_SSE2
#include "attention/kernels/direct-inl.h"
#include "attention/kernels/mask-inl.h"
#include "attention/kernels/packed-inl.h"
#include "attention/kernels/softmax-inl.h"
// Arm multiplies int16 no faster than fp32.
#if HWY_ARCH_X86
#include "attention/kernels/direct_int16-inl.h"
#endif
#endif

// AVX3_ZEN4 uses the kernels of AVX3_DL.
#if HWY_TARGET & SIMDROPE_VECTOR_TARGETS & ~(HWY_SSE2 | HWY_AVX3_ZEN4)
HWY_BEFORE_NAMESPACE();
namespace simdrope::attention::HWY_NAMESPACE {

inline size_t GetLaneCount() { return CountLanes(); }

#if HWY_ARCH_X86
template <CacheType kType>
constexpr DirectKernels kInt16DirectKernels = {
    MultiplyDirectly<IntegerLoader<kType>, Int16KeyProduct>,
    MultiplyInt16Values<IntegerLoader<kType>>};
// int8 values are weighted in fp32. With no scale for each row, the weights of long values beside
// an attention sink would round to 0.
constexpr ArithmeticKernels kInt16Kernels = {
    {{},
     {},
     {},
     kInt16DirectKernels<CacheType::kQ8>,
     kInt16DirectKernels<CacheType::kQ4>,
     {},
     {MultiplyDirectly<IntegerLoader<CacheType::kI8>, Int16KeyProduct>, nullptr}},
    MultiplyPacked<Int16Arithmetic>,
    PackRows,
    PackColumns};
#else
constexpr ArithmeticKernels kInt16Kernels = {};
#endif

// The loaders are in the order of GetCacheKernelIndex.
template <class... Loaders>
constexpr KernelTable kKernelsWithLoaders = {
    GetLaneCount,
    {LoadRows<Loaders>...},
    {{{MultiplyDirectly<Loaders, KeyProduct>, MultiplyDirectly<Loaders, ValueProduct>}...},
     MultiplyPacked<F32Arithmetic>,
     nullptr,
     nullptr},
    kInt16Kernels,
    {LoadMask<float>, LoadMask<F16>, LoadMask<BF16>, LoadMask<uint8_t>},
    UpdateSoftmax,
    Blend,
    AreFinite};

// A constant and not a function, so that reading it runs no instruction that the CPU may lack.
#if SIMDROPE_BASE_TARGET(HWY_TARGET) == 0
constexpr KernelTable kTargetKernels =
    kKernelsWithLoaders<ElementLoader<float>, ElementLoader<F16>, ElementLoader<BF16>,
                        BlockLoader<CacheType::kQ8>, BlockLoader<CacheType::kQ4>,
                        ByteLoader<CacheType::kF8>, ByteLoader<CacheType::kI8>>;
#else
constexpr KernelTable kTargetKernels = {nullptr, {},      {},      kInt16Kernels,
                                        {},      nullptr, nullptr, nullptr};
#endif

}  // namespace simdrope::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#else
namespace simdrope::attention::HWY_NAMESPACE {
constexpr KernelTable kTargetKernels = {};
}  // namespace simdrope::attention::HWY_NAMESPACE
#endif

#if HWY_ONCE
namespace simdrope::attention {
namespace {

constexpr KernelTable GetTableOrEmpty(const KernelTable* kernels) { return *kernels; }
constexpr KernelTable GetTableOrEmpty(std::nullptr_t) { return {}; }

constexpr KernelTable GetCompiledKernels(int64_t target) {
#define SIMDROPE_MATCH(NAME) \
  if (target == HWY_##NAME) return GetTableOrEmpty(HWY_CHOOSE_##NAME(kTargetKernels));
  SIMDROPE_FOR_EACH_TARGET(SIMDROPE_MATCH)
#undef SIMDROPE_MATCH
  return {};
}

constexpr KernelTable BuildSharedKernels(int64_t target) {
  if (target == HWY_AVX3_ZEN4) target = HWY_AVX3_DL;
  const int64_t base = SIMDROPE_BASE_TARGET(target);
  KernelTable shared = GetCompiledKernels(base != 0 ? base : target);
  shared.int16 = GetCompiledKernels(target).int16;
  return shared;
}

template <int64_t kTarget>
constexpr KernelTable kLinkedKernels = BuildSharedKernels(kTarget);

}  // namespace

const KernelTable& GetKernelTable([[maybe_unused]] int64_t target) {
#define SIMDROPE_MATCH(NAME)                                     \
  if constexpr ((HWY_TARGETS & HWY_##NAME & ~HWY_SSE2) != 0) {   \
    if (target == HWY_##NAME) return kLinkedKernels<HWY_##NAME>; \
  }
  SIMDROPE_FOR_EACH_TARGET(SIMDROPE_MATCH)
#undef SIMDROPE_MATCH
  return kReferenceKernelTable;
}

}  // namespace simdrope::attention
#endif
