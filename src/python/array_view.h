// A strided view of memory, independent of the library that owns the memory.
#ifndef SIMDROPE_PYTHON_ARRAY_VIEW_H_
#define SIMDROPE_PYTHON_ARRAY_VIEW_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "simdrope/simdrope.h"

namespace simdrope::python {

struct Shape {
  static constexpr int kMaxRank = SIMDROPE_MAX_VIEW_RANK;

  // Dimensions are numbered from the end: size(1) is the last. Missing dimensions have size 1, as
  // in broadcasting.
  int64_t size(int dimension) const { return dimension <= rank ? sizes[rank - dimension] : 1; }
  std::string Format() const;

  int rank = 0;
  int64_t sizes[kMaxRank];
};

struct ArrayView {
  explicit ArrayView(const char* parameter_name) : name(parameter_name) {}

  // In elements, and 0 if the size is 1. `dimension` is numbered as in Shape::size.
  int64_t stride(int dimension) const {
    return shape.size(dimension) == 1 ? 0 : strides[shape.rank - dimension];
  }
  // The number of values in one element. In q8_0 and q4_0, an element is a whole block.
  int64_t block_size() const { return type == SIMDROPE_Q8_0 || type == SIMDROPE_Q4_0 ? 32 : 1; }

  // The strides of [batch, tokens, heads, head_dim], in values.
  simdrope_strides GetValueStrides() const {
    return {stride(4) * block_size(), stride(3) * block_size(), stride(2) * block_size()};
  }
  simdrope_view MakeView() const {
    return simdrope_view_of(data, type, shape.rank, shape.sizes, strides);
  }

  // Raises ValueError if `rank` exceeds Shape::kMaxRank.
  void SetRank(size_t rank) {
    if (rank > Shape::kMaxRank) ThrowRankError(rank);
    shape.rank = static_cast<int>(rank);
  }
  void SwapHeadsAndTokens();

  // As in "[64, 1]", in elements.
  std::string FormatStrides() const;
  // Raises ValueError: "`name` must <requirement>, but has shape [...]".
  [[noreturn]] void ThrowShapeError(const std::string& requirement) const;
  [[noreturn]] void ThrowRankError(size_t rank) const;

  const char* name;  // the parameter's name, for error messages
  char* data = nullptr;
  simdrope_type type = {};  // 0 for untyped bytes
  int64_t element_bytes = 0;
  Shape shape;
  int64_t strides[Shape::kMaxRank];  // in elements, outermost first
};

inline bool HaveSameShape(const ArrayView& a, const ArrayView& b) {
  return std::equal(a.shape.sizes, a.shape.sizes + a.shape.rank, b.shape.sizes,
                    b.shape.sizes + b.shape.rank);
}

bool HaveSameStrides(const ArrayView& a, const ArrayView& b);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_ARRAY_VIEW_H_
