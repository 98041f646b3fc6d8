// The codecs of the cache types, in plain C++. Every ISA produces the same bytes as these.
#ifndef SIMDROPE_COMMON_SCALAR_CACHE_CODECS_H_
#define SIMDROPE_COMMON_SCALAR_CACHE_CODECS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "common/scalar/elements.h"
#include "common/types.h"

namespace simdrope::scalar {

// A block of zeros, or one so small that its multiplier overflows, is encoded as zeros.
inline float ReplaceNonFiniteWithZero(float multiplier) {
  return std::isfinite(multiplier) ? multiplier : 0;
}

// The first element of the largest magnitude, with its sign; +0 if all are zero.
inline float FindAbsMax(const float* block) {
  float abs_max = 0;
  for (size_t i = 0; i < kBlockElements; ++i) {
    if (std::fabs(block[i]) > std::fabs(abs_max)) abs_max = block[i];
  }
  return abs_max;
}

template <CacheType kType>
void EncodeBlock(const float* block, char* dst) {
  F16 scale = {kNanScale};
  uint8_t bytes[kBlockElements] = {};
  if (std::all_of(block, block + kBlockElements, [](float x) { return std::isfinite(x); })) {
    const float abs_max = FindAbsMax(block);
    if constexpr (kType == CacheType::kQ8) {
      WriteElement(std::fabs(abs_max) / 127, scale);
      const float multiplier = ReplaceNonFiniteWithZero(127 / std::fabs(abs_max));
      for (size_t i = 0; i < kBlockElements; ++i)
        bytes[i] = static_cast<uint8_t>(std::lrint(block[i] * multiplier));
    } else {
      WriteElement(abs_max / -8, scale);
      const float multiplier = ReplaceNonFiniteWithZero(1 / (abs_max / -8));
      const auto encode_nibble = [&](size_t i) {
        return std::min(15, static_cast<int>(block[i] * multiplier + 8.5F));
      };
      for (size_t i = 0; i < 16; ++i)
        bytes[i] = static_cast<uint8_t>(encode_nibble(i) | encode_nibble(i + 16) << 4);
    }
  }
  std::memcpy(dst, &scale, 2);
  std::memcpy(dst + 2, bytes, GetBlockBytes(kType) - 2);
}

template <CacheType kType>
void DecodeBlock(const char* src, float* block) {
  F16 scale;
  std::memcpy(&scale, src, 2);
  for (size_t i = 0; i < kBlockElements; ++i) {
    const int value = kType == CacheType::kQ8
                          ? int{static_cast<int8_t>(src[2 + i])}
                          : (static_cast<uint8_t>(src[2 + i % 16]) >> (i / 16 * 4)) % 16 - 8;
    block[i] = static_cast<float>(value) * ReadElement(scale);
  }
}

inline constexpr uint32_t kF8NaN = 0x7F;
inline constexpr uint32_t kF8ExponentBiasDifference = uint32_t{127 - 7} << 23;

template <CacheType kType>
char EncodeByte(float value, float scale) {
  // vLLM's CPU back end multiplies for fp8, and ONNX divides for int8.
  const float x = kType == CacheType::kF8 ? value * (1 / scale) : value / scale;
  if constexpr (kType == CacheType::kI8) {
    return static_cast<char>(std::isnan(x) ? 0 : std::lrint(std::clamp(x, -128.0F, 127.0F)));
  } else {
    if (std::isnan(x)) return kF8NaN;
    const float magnitude = std::min(std::fabs(x), 448.0F);
    const uint32_t code =
        magnitude < 0x1p-6F
            ? static_cast<uint32_t>(std::lrint(magnitude * 0x1p9F))
            : ShiftRightToNearestEven(BitCast<uint32_t>(magnitude) - kF8ExponentBiasDifference, 20);
    return static_cast<char>((std::signbit(x) ? 0x80U : 0U) | code);
  }
}

template <CacheType kType>
float DecodeByte(char byte) {
  const auto value = static_cast<int8_t>(byte);
  if constexpr (kType == CacheType::kI8) return value;
  const uint32_t code = static_cast<uint8_t>(byte) & 0x7FU;
  if (code == kF8NaN) return NAN;
  const float magnitude = code < 8 ? static_cast<float>(code) * 0x1p-9F
                                   : BitCast<float>((code << 20) + kF8ExponentBiasDifference);
  return value < 0 ? -magnitude : magnitude;
}

}  // namespace simdrope::scalar

#endif  // SIMDROPE_COMMON_SCALAR_CACHE_CODECS_H_
