#include "run/coordinates.h"

#include <type_traits>

#include "common/types.h"

namespace simdrope {
namespace {

// `first` points to the value of the block's first token.
template <class T>
void ReadAxis(const T* first, const JobPositions& positions, const TokenBlock& block, int64_t axis,
              Coordinates& coordinates) {
  for (int64_t i = 0; i < block.token_count; ++i) {
    const T value = first[i * positions.strides.token];
    const int64_t token_offset = (block.first_token + i) * positions.step;
    if constexpr (std::is_integral_v<T>) {
      coordinates.integer[i][axis] = static_cast<int32_t>(value + token_offset);
    } else {
      // 32.32 fixed point. The fraction is signed, so the integer part is the nearest integer.
      const auto fixed = static_cast<int64_t>(double{value} * 0x1p32);
      const auto fraction = static_cast<int32_t>(fixed);
      coordinates.fraction[i][axis] = fraction;
      coordinates.integer[i][axis] =
          static_cast<int32_t>((fixed >> 32) + (fraction < 0 ? 1 : 0) + token_offset);
    }
  }
}

}  // namespace

Coordinates::Kind ReadValues(const JobPositions& positions, TokenBlock block,
                             Coordinates& coordinates) {
  const int64_t axis_count = positions.axis_count;
  const bool is_real = IsRealType(positions.type);
  // Only the kernel for several axes takes fractions. For one axis, every axis gets the same value.
  const int64_t filled_axis_count = is_real && axis_count == 1 ? int64_t{kMaxAxes} : axis_count;
  VisitTypedValues(positions.values, positions.type, [&](auto values) {
    for (int64_t axis = 0; axis < filled_axis_count; ++axis) {
      ReadAxis(values + positions.strides.GetOffset(block) +
                   (axis < axis_count ? axis : 0) * positions.axis_stride,
               positions, block, axis, coordinates);
    }
  });
  if (is_real) return Coordinates::kFractions;
  return axis_count == 1 ? Coordinates::kOneAxis : Coordinates::kIntegers;
}

}  // namespace simdrope
