// The set of bytes that a strided array occupies, and an exact test of whether two such sets
// overlap.
#ifndef SIMDROPE_COMMON_OVERLAP_H_
#define SIMDROPE_COMMON_OVERLAP_H_

#include <cstddef>
#include <cstdint>

#include "compiler.h"
#include "simdrope/simdrope.h"

namespace simdrope {

struct Dimension {
  int64_t count;
  int64_t stride;
};

// The address range [begin, end) that contains an array.
struct Extent {
  uintptr_t begin, end;
};

inline bool AreDisjoint(Extent a, Extent b) { return a.end <= b.begin || b.end <= a.begin; }

// Rows of `row_bytes` contiguous bytes, at the offsets that the strides of kRank dimensions
// generate.
template <size_t kRank>
struct StridedRegion : Extent {
  static constexpr size_t kDimensionCount = kRank;
  // Small enough that the sum of a few spans cannot overflow.
  static constexpr int64_t kMaxSpan = PTRDIFF_MAX / 8;

  // Sets every field. Counts must be positive, strides are in elements, and the innermost dimension
  // comes first. Returns false if the array overflows the address space.
  bool ComputeBounds(const void* data, int64_t element_bytes, int64_t element_count,
                     const Dimension (&element_dimensions)[kDimensionCount]) {
    if (element_count > kMaxSpan / 8) return false;
    row_bytes = element_count * element_bytes;
    int64_t span = row_bytes;
    int64_t bytes_before_data = 0;
    is_nested = true;
    for (size_t i = 0; i < kDimensionCount; ++i) {
      dimensions[i] = {element_dimensions[i].count, 0};
      if (dimensions[i].count == 1) continue;
      int64_t last_offset = 0;
      if (SIMDROPE_PRODUCT_OVERFLOWS(element_dimensions[i].stride, element_bytes,
                                     &dimensions[i].stride) ||
          SIMDROPE_PRODUCT_OVERFLOWS(dimensions[i].stride, dimensions[i].count - 1, &last_offset) ||
          last_offset > kMaxSpan || last_offset < -kMaxSpan) {
        return false;
      }
      is_nested = is_nested && dimensions[i].stride >= span;
      if (last_offset < 0) bytes_before_data -= last_offset;
      span += last_offset < 0 ? -last_offset : last_offset;
      if (kDimensionCount > 4 && span > kMaxSpan) return false;  // the sum of many could overflow
    }
    const auto origin = reinterpret_cast<uintptr_t>(data);
    begin = origin - static_cast<uintptr_t>(bytes_before_data);
    end = begin + static_cast<uintptr_t>(span);
    return span <= kMaxSpan && begin <= origin && begin < end;
  }

  int64_t row_bytes;
  Dimension dimensions[kDimensionCount];  // strides in bytes, and 0 where the count is 1
  // True if each stride is at least the byte span of the inner dimensions, which rules out
  // self-overlap.
  bool is_nested;
};

using Region = StridedRegion<4>;  // a tensor's elements, heads, tokens and sequences
using ViewRegion = StridedRegion<SIMDROPE_MAX_VIEW_RANK>;

// The search for a shared byte is exact, but returns kUnknown after this many iterations. No real
// layout needs as many.
inline constexpr int kMaxOverlapSearchIterations = 1 << 20;

enum class Overlap { kNone, kFound, kUnknown };

template <size_t kRank>
Overlap SearchOverlap(const StridedRegion<kRank>& region);
template <size_t kRank>
Overlap SearchOverlap(const StridedRegion<kRank>& a, const StridedRegion<kRank>& b);

template <size_t kRank>
Overlap FindOverlap(const StridedRegion<kRank>& region) {
  return region.is_nested ? Overlap::kNone : SearchOverlap(region);
}

template <size_t kRank>
Overlap FindOverlap(const StridedRegion<kRank>& a, const StridedRegion<kRank>& b) {
  return AreDisjoint(a, b) ? Overlap::kNone : SearchOverlap(a, b);
}

}  // namespace simdrope

#endif  // SIMDROPE_COMMON_OVERLAP_H_
