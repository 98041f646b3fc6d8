// Checks a strided array's pointer and alignment, and computes its address range.
#ifndef SIMDROPE_COMMON_ARRAY_BOUNDS_H_
#define SIMDROPE_COMMON_ARRAY_BOUNDS_H_

#include <cstddef>
#include <cstdint>

#include "common/error.h"
#include "common/overlap.h"
#include "compiler.h"

namespace simdrope {

// An array whose innermost dimension has `element_count` elements. Counts are positive, and strides
// are in elements. In q8_0 and q4_0, a whole block counts as one element.
struct StridedArray {
  const void* data;
  int64_t element_bytes;
  int64_t element_count;
  Dimension dimensions[3];  // innermost first
  int64_t element_stride = 1;

  // For passing to a slow path. Passing the array itself would make the fast path store it to
  // memory too.
  StridedArray Copy() const {
    const auto copy = [&](size_t i) {
      return Dimension{dimensions[i].count, dimensions[i].stride};
    };
    return {data, element_bytes, element_count, {copy(0), copy(1), copy(2)}, element_stride};
  }

  bool ComputeRegion(Region& region) const {
    const bool is_contiguous = element_stride == 1;
    return region.ComputeBounds(data, element_bytes, is_contiguous ? element_count : 1,
                                {{is_contiguous ? 1 : element_count, element_stride},
                                 dimensions[0],
                                 dimensions[1],
                                 dimensions[2]});
  }
};

// The address ranges of most arrays are disjoint, so the checks store only those ranges. A Region,
// which the exact overlap search needs, is computed only when two ranges intersect.
struct ArrayBounds : Extent {
  bool is_nested;  // see StridedRegion::is_nested
};

// The array must have passed CheckArray.
SIMDROPE_NOINLINE inline Region MakeRegion(const StridedArray& array) {
  Region region;
  array.ComputeRegion(region);
  return region;
}

// Returns empty bounds, and sets the error message, if the array overflows the address space.
SIMDROPE_NOINLINE inline ArrayBounds ComputeBoundsSlowPath(const StridedArray& array,
                                                           const char* name,
                                                           ErrorContext& error_context) {
  const auto& [data, element_bytes, element_count, dimensions, element_stride] = array;
  Region region;
  if (array.ComputeRegion(region)) return {region, region.is_nested};
  SetErrorMessage(error_context,
                  "%s overflows the address space, with shape [%" PRId64 ", %" PRId64 ", %" PRId64
                  ", %" PRId64 "] and strides [%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "]",
                  name, dimensions[2].count, dimensions[1].count, dimensions[0].count,
                  element_count, dimensions[2].stride, dimensions[1].stride, dimensions[0].stride,
                  element_stride);
  return {};
}

// Handles an array whose strides are not negative and whose sizes are too small to overflow.
// Returns false for any other, which needs ComputeBoundsSlowPath; that takes three times as long.
inline bool ComputeBoundsFastPath(const StridedArray& array, ArrayBounds& bounds) {
  auto span = static_cast<uint64_t>(array.element_count);
  uint64_t size_bits = span;
  bounds.is_nested = true;
  const auto add_dimension = [&](Dimension dimension) {
    const auto max_index = static_cast<uint64_t>(dimension.count - 1);
    const auto stride = static_cast<uint64_t>(dimension.stride);
    if (max_index == 0) return;
    size_bits |= stride | max_index;
    bounds.is_nested &= stride >= span;
    span += stride * max_index;
  };
  add_dimension(array.dimensions[0]);
  add_dimension(array.dimensions[1]);
  add_dimension(array.dimensions[2]);
  bounds.begin = reinterpret_cast<uintptr_t>(array.data);
  bounds.end = bounds.begin + span * static_cast<uint64_t>(array.element_bytes);
  return size_bits >> 26 == 0 && array.element_stride == 1 && bounds.begin < bounds.end;
}

inline bool CheckArray(const char* name, const StridedArray& array, ArrayBounds& bounds,
                       ErrorContext& error_context) {
  // The lowest set bit of the size, which gives a block the alignment of its fp16 scale.
  const int64_t alignment = array.element_bytes & -array.element_bytes;
  if (array.data == nullptr)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "%s is null", name);
  if ((reinterpret_cast<uintptr_t>(array.data) & static_cast<uintptr_t>(alignment - 1)) != 0) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "%s is %p, which is not aligned to its %" PRId64 "-byte elements", name,
        array.data, alignment);
  }
  if (SIMDROPE_LIKELY(ComputeBoundsFastPath(array, bounds))) return true;
  const ArrayBounds slow_bounds = ComputeBoundsSlowPath(array.Copy(), name, error_context);
  bounds = {{slow_bounds.begin, slow_bounds.end}, slow_bounds.is_nested};
  return slow_bounds.end != 0;
}

// The verb phrase of an error message of the form "<array> <phrase> <other array>".
inline const char* DescribeOverlap(Overlap overlap) {
  static_assert(kMaxOverlapSearchIterations == 1048576, "update the message below");
  return overlap == Overlap::kFound
             ? "overlaps"
             : "exceeds the overlap search's limit of 1048576 iterations, so it may overlap";
}

inline Overlap FindOverlap(const StridedArray& array, const ArrayBounds& bounds) {
  return bounds.is_nested ? Overlap::kNone : SearchOverlap(MakeRegion(array.Copy()));
}

}  // namespace simdrope

#endif  // SIMDROPE_COMMON_ARRAY_BOUNDS_H_
