// With flash attention off, llama.cpp stores V transposed, by a set_rows with an index for every
// element. Each token is then a column of the cache.
#ifndef SIMDROPE_GGML_COLUMN_STRIDE_H_
#define SIMDROPE_GGML_COLUMN_STRIDE_H_

#include <cstdint>

#include "ggml/tensors.h"

namespace simdrope::ggml {

// Caches the last result, because every layer of a graph has the same indices.
class ColumnStrideCache {
 public:
  // The stride between a column's elements, or 0 if `indices` do not address whole columns.
  int64_t GetStride(const GgmlTensor& indices, int64_t cache_element_count) {
    if (&indices != indices_ || cache_element_count != cache_element_count_) {
      indices_ = &indices;
      cache_element_count_ = cache_element_count;
      stride_ = GetIndexType(indices) == SIMDROPE_I64 && indices.data != nullptr
                    ? ComputeStride(static_cast<const int64_t*>(indices.data), indices.ne[0])
                    : 0;
    }
    return stride_;
  }

 private:
  int64_t ComputeStride(const int64_t* indices, int64_t index_count) const {
    const auto is_in_cache = [&](int64_t index) {
      return index >= 0 && index < cache_element_count_;
    };
    if (index_count < 2 || !is_in_cache(indices[0]) || !is_in_cache(indices[1])) return 0;
    const int64_t stride = indices[1] - indices[0];
    if (stride < 2 || cache_element_count_ % stride != 0) return 0;
    const int64_t column_length = cache_element_count_ / stride;
    if (index_count % column_length != 0) return 0;
    for (const int64_t* column = indices; column != indices + index_count;
         column += column_length) {
      if (column[0] < 0 || column[0] >= stride) return 0;
      int64_t differing_bits = 0;
      for (int64_t i = 0; i < column_length; ++i)
        differing_bits |= column[i] ^ (column[0] + i * stride);
      if (differing_bits != 0) return 0;
    }
    return stride;
  }

  const GgmlTensor* indices_ = nullptr;
  int64_t cache_element_count_ = 0;
  int64_t stride_ = 0;
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_COLUMN_STRIDE_H_
