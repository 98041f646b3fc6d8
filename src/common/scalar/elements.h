// The element types in plain C++, and their conversions to and from fp32, which round to nearest
// even.
#ifndef SIMDROPE_COMMON_SCALAR_ELEMENTS_H_
#define SIMDROPE_COMMON_SCALAR_ELEMENTS_H_

#include <cstdint>
#include <cstring>

#include "common/types.h"

namespace simdrope::scalar {

struct F16 {
  uint16_t bits;
};

struct BF16 {
  uint16_t bits;
};

using ElementTypes = TypeList<float, F16, BF16>;

template <class To, class From>
To BitCast(From value) {
  To result;
  std::memcpy(&result, &value, sizeof result);
  return result;
}

inline constexpr uint32_t kFloatInfinity = 0x7F800000;
inline constexpr uint32_t kF16Infinity = 0x7C00;
inline constexpr uint32_t kF16ExponentBiasDifference = uint32_t{127 - 15} << 23;

inline uint32_t ShiftRightToNearestEven(uint32_t bits, int shift) {
  const uint32_t below_half = (uint32_t{1} << (shift - 1)) - 1;
  return (bits + below_half + ((bits >> shift) & 1)) >> shift;
}

inline float ReadElement(float element) { return element; }

inline float ReadElement(BF16 element) { return BitCast<float>(uint32_t{element.bits} << 16); }

inline float ReadElement(F16 element) {
  const uint32_t sign = (element.bits & 0x8000U) << 16;
  const uint32_t magnitude = element.bits & 0x7FFFU;
  if (magnitude >= kF16Infinity) return BitCast<float>(sign | kFloatInfinity | magnitude << 13);
  if (magnitude >= 0x400)
    return BitCast<float>(sign | ((magnitude << 13) + kF16ExponentBiasDifference));
  return BitCast<float>(sign | BitCast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
}

inline void WriteElement(float value, float& element) { element = value; }

inline void WriteElement(float value, BF16& element) {
  const auto bits = BitCast<uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFF) > kFloatInfinity;
  element.bits = static_cast<uint16_t>(is_nan ? 0x7FC0 : ShiftRightToNearestEven(bits, 16));
}

inline void WriteElement(float value, F16& element) {
  const uint32_t sign = (BitCast<uint32_t>(value) >> 16) & 0x8000;
  const uint32_t bits = BitCast<uint32_t>(value) & 0x7FFFFFFF;
  const auto magnitude = BitCast<float>(bits);
  uint32_t rounded = bits > kFloatInfinity ? 0x7E00 : kF16Infinity;
  if (magnitude < 0x1p-14F) {
    // Floats near 0.5 are 2^-24 apart, as fp16's subnormals are, so the sum does the rounding.
    rounded = BitCast<uint32_t>(magnitude + 0.5F) - BitCast<uint32_t>(0.5F);
  } else if (magnitude < 0x1p16F) {
    rounded = ShiftRightToNearestEven(bits - kF16ExponentBiasDifference, 13);
  }
  element.bits = static_cast<uint16_t>(sign | rounded);
}

}  // namespace simdrope::scalar

#endif  // SIMDROPE_COMMON_SCALAR_ELEMENTS_H_
