// The arrays of a call other than its tensors, and the check that no destination overlaps them.
#ifndef SIMDROPE_CHECK_AUXILIARY_ARRAYS_H_
#define SIMDROPE_CHECK_AUXILIARY_ARRAYS_H_

#include <cstddef>

#include "common/array_bounds.h"
#include "common/error.h"
#include "common/overlap.h"

namespace simdrope {

// An array of a call other than its tensors: the positions, or a table's cos, sin or their repeats.
struct AuxiliaryArray {
  const char* name;
  StridedArray array;
  ArrayBounds bounds;
};

struct AuxiliaryArrays {
  size_t count = 0;
  AuxiliaryArray items[5];
};

// Checks `array`, and appends it to `arrays`.
inline bool CheckAuxiliaryArray(const char* name, const StridedArray& array,
                                AuxiliaryArrays& arrays, ErrorContext& error_context) {
  AuxiliaryArray& entry = arrays.items[arrays.count++];
  entry.name = name;
  entry.array = array.Copy();
  return CheckArray(name, array, entry.bounds, error_context);
}

// Checks that `written`, whose address range is `extent`, does not overlap `other`.
inline bool CheckDisjoint(const char* name, const StridedArray& written, Extent extent,
                          const AuxiliaryArray& other, ErrorContext& error_context) {
  if (AreDisjoint(extent, other.bounds)) return true;
  const Overlap overlap = SearchOverlap(MakeRegion(written.Copy()), MakeRegion(other.array));
  return overlap == Overlap::kNone ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "%s %s %s", name, DescribeOverlap(overlap),
                                         other.name);
}

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_AUXILIARY_ARRAYS_H_
