#include "python/array_view.h"

#include <utility>

#include "python/errors.h"

namespace simdrope::python {
namespace {

std::string FormatList(const int64_t* values, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += (i == 0 ? "" : ", ") + std::to_string(values[i]);
  return '[' + text + ']';
}

}  // namespace

std::string Shape::Format() const { return FormatList(sizes, rank); }

void ArrayView::SwapHeadsAndTokens() {
  if (shape.rank < 3) return;
  std::swap(shape.sizes[shape.rank - 2], shape.sizes[shape.rank - 3]);
  std::swap(strides[shape.rank - 2], strides[shape.rank - 3]);
}

std::string ArrayView::FormatStrides() const { return FormatList(strides, shape.rank); }

void ArrayView::ThrowShapeError(const std::string& requirement) const {
  ThrowValueError(QuoteName(name) + " must " + requirement + ", but has shape " + shape.Format());
}

void ArrayView::ThrowRankError(size_t rank) const {
  ThrowValueError(QuoteName(name) + " must have at most " + std::to_string(Shape::kMaxRank) +
                  " dimensions, but has " + std::to_string(rank));
}

bool HaveSameStrides(const ArrayView& a, const ArrayView& b) {
  for (int i = 1; i <= a.shape.rank; ++i) {
    if (a.stride(i) != b.stride(i)) return false;
  }
  return true;
}

}  // namespace simdrope::python
