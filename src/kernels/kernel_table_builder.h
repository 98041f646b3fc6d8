// Builds a KernelTable at compile time, from a struct that has one implementation's kernels as
// static members.
#ifndef SIMDROPE_KERNELS_KERNEL_TABLE_BUILDER_H_
#define SIMDROPE_KERNELS_KERNEL_TABLE_BUILDER_H_

#include <cstdint>
#include <type_traits>

#include "common/types.h"
#include "kernels/kernel_table.h"

namespace simdrope {

// The common pairs of types have a dedicated rotate kernel: each type to itself, and fp32 to any.
template <class Src, class Dst>
inline constexpr bool kHasRotateKernel =
    std::disjunction_v<std::is_same<Src, Dst>, std::is_same<Src, float>>;

template <class Set, class Src, class Dst>
constexpr TensorKernels BuildTensorKernels() {
  TensorKernels kernels = {
      {}, {}, Set::template kConvert<Src, Dst>, Set::template kRescale<Src, Dst>};
  if constexpr (kHasRotateKernel<Src, Dst>) {
    kernels.rotate[0] = Set::template kRotate<Src, Dst, false>;
    kernels.rotate[1] = Set::template kRotate<Src, Dst, true>;
    kernels.rescale_and_rotate[0] = Set::template kRescaleAndRotate<Src, Dst, false>;
    kernels.rescale_and_rotate[1] = Set::template kRescaleAndRotate<Src, Dst, true>;
  }
  return kernels;
}

// `Set` has the kernels as static members, or is void for none.
template <class Set, class Src, class... Dst>
constexpr KernelsByDestination BuildKernelsByDestination() {
  if constexpr (std::is_void_v<Set>) {
    return {};
  } else {
    return {BuildTensorKernels<Set, Src, Dst>()...};
  }
}

// Builds the table of one implementation, whose kernels are static members of `Isa`.
template <class Isa, class... T>
constexpr KernelTable BuildKernelTable(TypeList<T...> /*element_count*/) {
  static_assert(sizeof...(T) == kElementTypeCount);
  return {
      Isa::kGetVectorBits,
      {Isa::template kAngles<Coordinates::kOneAxis>, Isa::template kAngles<Coordinates::kIntegers>,
       Isa::template kAngles<Coordinates::kFractions>},
      Isa::kWriteLines,
      Isa::kFenceStores,
      Isa::kHadamard,
      {Isa::template kTranspose<uint8_t>, Isa::template kTranspose<uint16_t>,
       Isa::template kTranspose<uint32_t>},
      {Isa::template kCache<CacheType::kQ8>, Isa::template kCache<CacheType::kQ4>,
       Isa::template kCache<CacheType::kF8>, Isa::template kCache<CacheType::kI8>},
      {Isa::template kNorm<T>...},
      {Isa::template kTable<T>...},
      {BuildKernelsByDestination<Isa, T, T...>()...},
      {BuildKernelsByDestination<typename Isa::NonTemporalSet, T, T...>()...},
      Isa::kNonTemporalElementMultiple};
}

}  // namespace simdrope

#endif  // SIMDROPE_KERNELS_KERNEL_TABLE_BUILDER_H_
