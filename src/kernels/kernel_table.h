// The table of kernels that each ISA implements, the scalar reference included. Kernels do not
// check their arguments.
#ifndef SIMDROPE_KERNELS_KERNEL_TABLE_H_
#define SIMDROPE_KERNELS_KERNEL_TABLE_H_

#include <array>
#include <cstddef>

#include "common/types.h"
#include "kernels/kernel_arguments.h"
#include "simdrope/simdrope.h"

namespace simdrope {

struct TableKernels {
  void (*read)(const TableColumns& table, const ptrdiff_t* row_offsets,
               const TableReadParams& params, const Angles& angles);
  void (*write)(const Angles& angles, const TableColumns& table, const ptrdiff_t* row_offsets);
};

// `tile` points at the first element of the first pair in `angles`. In the `half` pairing, the
// pair's second element is `partner_offset` elements later.
using RotateKernel = void (*)(const TileView& tile, const Angles& angles, size_t partner_offset);

// For one source type and destination type. All but `convert` may work in place.
struct TensorKernels {
  // Indexed by pairing. Null for an uncommon pair of types, whose source is converted to fp32
  // first.
  RotateKernel rotate[2];
  // Rescales and then rotates, with shared weights and no biases.
  void (*rescale_and_rotate[2])(const TileView& tile, const Angles& angles, size_t partner_offset,
                                const RescaleParams& params);
  void (*convert)(const TileView& tile, size_t element_count);
  void (*rescale)(const TileView& tile, size_t element_count, const RescaleParams& params);
};

// Every ISA sums a head's elements in the same order, so that the results are identical. Element i
// goes to partial sum i % 32. Sum j + 16 is then added to sum j; for bf16, adjacent sums are added
// instead. Finally adjacent sums are added until one remains.
inline constexpr size_t kPartialSumCount = 32;

// For one source type.
struct NormKernels {
  // Writes each head's multiplier or, if `rms` is null, its sum of squares.
  void (*compute_statistics)(const TileView& tile, size_t element_count, const RmsParams* rms,
                             float* results);
  // Subtracts each head's mean, and writes fp32.
  void (*center)(const TileView& tile, size_t element_count);
  // dst[i] = src[i] + addend, for weights or biases. A null `src` counts as zeros. `dst` ends in
  // padding.
  void (*convert_parameters)(const void* src, size_t count, float addend, float* dst);
};

// Between fp32 and one cache type. Neither works in place.
struct CacheKernels {
  // `scale` is the cache's scale. Types with blocks ignore it.
  void (*quantize)(const TileView& tile, size_t element_count, float scale);
  void (*dequantize)(const TileView& tile, size_t element_count);
};

using KernelsByDestination = std::array<TensorKernels, kElementTypeCount>;

struct KernelTable {
  int (*vector_bits)();
  void (*angles[3])(const PhaseIncrements& phase_increments, const Coordinates& coordinates,
                    const AngleScale& angle_scale,
                    const Angles& angles);  // by Coordinates::Kind
  // Copies whole cache lines with non-temporal stores; null where the ISA gains nothing by that.
  void (*write_lines)(const char* src, char* dst, size_t byte_count);
  // A fence after those stores, so that other threads see them before any later ones.
  void (*fence_stores)();
  // From fp32 to fp32, on each group of `group_size` elements of a head: a power of two, at least
  // 32.
  void (*hadamard)(const TileView& tile, size_t element_count, size_t group_size);
  void (*transpose[3])(const Transposition& matrix);  // for elements of 1, 2 and 4 bytes
  CacheKernels cache[kCacheTypeCount];
  NormKernels norm[kElementTypeCount];
  TableKernels table[kElementTypeCount];
  KernelsByDestination tensor[kElementTypeCount];  // indexed by source type
  // Kernels with non-temporal stores; most are null. head_dim must be a multiple of
  // non_temporal_element_multiple, and each head must start a cache line in the destination.
  KernelsByDestination non_temporal[kElementTypeCount];
  size_t non_temporal_element_multiple;  // a power of two; 0 if there are no such kernels
};

// Whether TensorKernels::rotate is set for these types. It must match kHasRotateKernel in
// kernel_table_builder.h.
inline bool HasRotateKernel(simdrope_type src, simdrope_type dst) {
  return src == dst || src == SIMDROPE_F32;
}

}  // namespace simdrope

#endif  // SIMDROPE_KERNELS_KERNEL_TABLE_H_
