#include "common/overlap.h"

#include <algorithm>
#include <cstdlib>

namespace simdrope {
namespace {

// The set of sums of terms, where each term is a stride times any integer from 0 to its
// `max_multiple`.
template <size_t kRank>
class StrideSum {
 public:
  void Add(int64_t stride, int64_t max_multiple) {
    if (stride == 0 || max_multiple == 0) return;
    max_sum_ += stride * max_multiple;
    // Terms are sorted by decreasing stride, and equal strides are merged. In a nested layout the
    // search then has only two values to try for each term.
    size_t index = 0;
    while (index < term_count_ && terms_[index].stride > stride) ++index;
    if (index < term_count_ && terms_[index].stride == stride) {
      terms_[index].max_multiple += max_multiple;
      return;
    }
    std::copy_backward(terms_ + index, terms_ + term_count_, terms_ + term_count_ + 1);
    terms_[index] = {stride, max_multiple};
    ++term_count_;
  }

  Overlap FindSumInRange(int64_t low, int64_t high) { return Search(0, max_sum_, low, high); }

 private:
  struct Term {
    int64_t stride;
    int64_t max_multiple;
  };

  Overlap Search(size_t index, int64_t max_sum, int64_t low, int64_t high) {
    if (high < 0 || low > max_sum) return Overlap::kNone;
    if (low <= 0 || high >= max_sum) return Overlap::kFound;
    const Term term = terms_[index];
    const int64_t remaining_max_sum = max_sum - term.stride * term.max_multiple;
    const int64_t first =
        low > remaining_max_sum ? (low - remaining_max_sum + term.stride - 1) / term.stride : 0;
    const int64_t last = std::min(term.max_multiple, high / term.stride);
    for (int64_t multiple = first; multiple <= last; ++multiple) {
      if (--remaining_iterations_ < 0) return Overlap::kUnknown;
      const int64_t term_value = multiple * term.stride;
      const Overlap overlap =
          Search(index + 1, remaining_max_sum, low - term_value, high - term_value);
      if (overlap != Overlap::kNone) return overlap;
    }
    return Overlap::kNone;
  }

  Term terms_[2 * kRank] = {};
  size_t term_count_ = 0;
  int64_t max_sum_ = 0;
  int remaining_iterations_ = kMaxOverlapSearchIterations;
};

}  // namespace

// Searches for two different rows of one array whose start addresses differ by less than row_bytes.
// `leading_index` is the outermost dimension in which their indices differ.
template <size_t kRank>
Overlap SearchOverlap(const StridedRegion<kRank>& region) {
  for (size_t leading_index = 0; leading_index < kRank; ++leading_index) {
    const Dimension leading_dimension = region.dimensions[leading_index];
    if (leading_dimension.count == 1) continue;
    StrideSum<kRank> distance;
    int64_t min_distance = std::abs(leading_dimension.stride);
    distance.Add(std::abs(leading_dimension.stride), leading_dimension.count - 2);
    for (size_t i = 0; i < leading_index; ++i) {
      const Dimension dimension = region.dimensions[i];
      min_distance -= std::abs(dimension.stride) * (dimension.count - 1);
      distance.Add(std::abs(dimension.stride), 2 * (dimension.count - 1));
    }
    const Overlap overlap = distance.FindSumInRange(1 - region.row_bytes - min_distance,
                                                    region.row_bytes - 1 - min_distance);
    if (overlap != Overlap::kNone) return overlap;
  }
  return Overlap::kNone;
}

// Searches for a byte that is both a's first byte plus a sum of a's strides, and b's last byte
// minus a sum of b's.
template <size_t kRank>
Overlap SearchOverlap(const StridedRegion<kRank>& a, const StridedRegion<kRank>& b) {
  StrideSum<kRank> offsets;
  for (const Dimension& dimension : a.dimensions)
    offsets.Add(std::abs(dimension.stride), dimension.count - 1);
  for (const Dimension& dimension : b.dimensions)
    offsets.Add(std::abs(dimension.stride), dimension.count - 1);
  const auto gap = static_cast<int64_t>(b.end - 1 - a.begin);
  return offsets.FindSumInRange(gap - (a.row_bytes - 1) - (b.row_bytes - 1), gap);
}

template Overlap SearchOverlap(const Region&);
template Overlap SearchOverlap(const Region&, const Region&);
template Overlap SearchOverlap(const ViewRegion&);
template Overlap SearchOverlap(const ViewRegion&, const ViewRegion&);

}  // namespace simdrope
