// Transposes a matrix, copying its elements bit for bit.
//
// Shuffles are cheap within each 16-byte segment of a vector. So each segment is loaded from a
// different row, and each square of segments is transposed in registers. Each resulting vector then
// holds adjacent elements of one output row.
#if defined(SIMDROPE_KERNELS_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_TRANSPOSE_INL_H_
#undef SIMDROPE_KERNELS_TRANSPOSE_INL_H_
#else
#define SIMDROPE_KERNELS_TRANSPOSE_INL_H_
#endif

#include <utility>

#include "common/simd/vectors-inl.h"
#include "kernels/kernel_arguments.h"
#include "kernels/strided.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

inline constexpr size_t kSegmentBytes = 16;

// Takes kBytes / sizeof(T) rows and kSegmentBytes / sizeof(T) columns at a time.
template <class T, size_t kBytes>
class BlockTransposer {
 public:
  static HWY_NOINLINE void Run(const Transposition& matrix) {
    const auto [src, dst, src_stride, dst_stride, row_count, column_count] = matrix;
    // The last block of rows or columns overlaps the one before, so that it ends where the matrix
    // does.
    for (size_t next_column = 0; next_column < column_count; next_column += kSegmentLength) {
      const auto column =
          static_cast<ptrdiff_t>(HWY_MIN(next_column, column_count - kSegmentLength));
      for (size_t next_row = 0; next_row < row_count; next_row += kRowCount) {
        const auto row = static_cast<ptrdiff_t>(HWY_MIN(next_row, row_count - kRowCount));
        LoadRows(src + row * src_stride + column * ptrdiff_t{sizeof(T)}, src_stride,
                 dst + column * dst_stride + row * ptrdiff_t{sizeof(T)}, dst_stride);
      }
    }
  }

 private:
  static constexpr size_t kSegmentLength = kSegmentBytes / sizeof(T);
  static constexpr size_t kRowCount = kBytes / sizeof(T);
  using D = hn::FixedTag<T, kRowCount>;
  using V = hn::Vec<D>;

  // Segment i is loaded from src + i * segment_stride.
  template <class Tag>
  static HWY_INLINE hn::Vec<Tag> LoadSegments(Tag d, const char* src, ptrdiff_t segment_stride) {
    constexpr auto kSegmentCount = static_cast<ptrdiff_t>(HWY_MAX_LANES_D(Tag) / kSegmentLength);
    if constexpr (kSegmentCount == 1) {
      return hn::LoadU(d, reinterpret_cast<const T*>(src));
    } else {
      const hn::Half<Tag> half;
      return hn::Combine(
          d, LoadSegments(half, src + kSegmentCount / 2 * segment_stride, segment_stride),
          LoadSegments(half, src, segment_stride));
    }
  }

  // The vectors accumulate in a parameter pack, because SVE vectors cannot be array elements.
  template <class... Vectors>
  static HWY_INLINE void LoadRows(const char* src, ptrdiff_t src_stride, char* dst,
                                  ptrdiff_t dst_stride, Vectors... vectors) {
    if constexpr (sizeof...(Vectors) < kSegmentLength) {
      LoadRows(MakeOpaque(src + src_stride), src_stride, dst, dst_stride, vectors...,
               LoadSegments(D(), src, ptrdiff_t{kSegmentLength} * src_stride));
    } else {
      Interleave<1>(dst, dst_stride, std::make_index_sequence<kSegmentLength>(), vectors...);
    }
  }

  // Interleaving vector i with vector i + kSegmentLength / 2, log2(kSegmentLength) times, is a
  // transposition.
  template <size_t kInterleavedCount, size_t... kIndices, class... Vectors>
  static HWY_INLINE void Interleave(char* dst, ptrdiff_t dst_stride,
                                    std::index_sequence<kIndices...> indices, Vectors... vectors) {
    if constexpr (kInterleavedCount == kSegmentLength) {
      ((hn::StoreU(vectors, D(), reinterpret_cast<T*>(dst)), dst = MakeOpaque(dst + dst_stride)),
       ...);
    } else {
      const V* const row_vectors[] = {&vectors...};
      Interleave<2 * kInterleavedCount>(
          dst, dst_stride, indices,
          InterleaveHalf<kIndices % 2>(*row_vectors[kIndices / 2],
                                       *row_vectors[kIndices / 2 + kSegmentLength / 2])...);
    }
  }

  template <size_t kHalfIndex>
  static HWY_INLINE V InterleaveHalf(V a, V b) {
    return kHalfIndex == 0 ? hn::InterleaveLower(D(), a, b) : hn::InterleaveUpper(D(), a, b);
  }
};

// SVE is used at 16 bytes, as its width is not known here.
template <class T, size_t kBytes = HWY_HAVE_SCALABLE ? kSegmentBytes : HWY_MAX_BYTES>
void Transpose(const Transposition& matrix) {
  if (matrix.row_count * sizeof(T) >= kBytes && matrix.column_count * sizeof(T) >= kSegmentBytes)
    return BlockTransposer<T, kBytes>::Run(matrix);
  if constexpr (kBytes > kSegmentBytes) {
    Transpose<T, kBytes / 2>(matrix);
  } else {
    TransposeScalar<T>(matrix);
  }
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
