// Scalar strided copies, for data that is too small or too sparse for the vector code.
#ifndef SIMDROPE_KERNELS_STRIDED_H_
#define SIMDROPE_KERNELS_STRIDED_H_

#include <cstddef>
#include <cstring>

#include "compiler.h"
#include "kernels/kernel_arguments.h"

namespace simdrope {

// Strides are in bytes.
template <class T>
SIMDROPE_NOINLINE void CopyStrided(const char* src, ptrdiff_t src_stride, char* dst,
                                   ptrdiff_t dst_stride, size_t count) {
  SIMDROPE_UNROLL_BY_4
  for (; count != 0; --count, src += src_stride, dst += dst_stride)
    std::memcpy(dst, src, sizeof(T));
}

template <class T>
void TransposeScalar(const Transposition& matrix) {
  const auto [src, dst, src_stride, dst_stride, row_count, column_count] = matrix;
  constexpr ptrdiff_t kBytes = sizeof(T);
  // The inner loop runs over the longer dimension.
  for (ptrdiff_t i = 0;
       i < static_cast<ptrdiff_t>(row_count < column_count ? row_count : column_count); ++i) {
    if (row_count < column_count) {
      CopyStrided<T>(src + i * src_stride, kBytes, dst + i * kBytes, dst_stride, column_count);
    } else {
      CopyStrided<T>(src + i * kBytes, src_stride, dst + i * dst_stride, kBytes, row_count);
    }
  }
}

}  // namespace simdrope

#endif  // SIMDROPE_KERNELS_STRIDED_H_
