// The oracle for the encodings that docs/key-cache.md specifies. It shares no code with the
// library.
#ifndef SIMDROPE_TESTS_SUPPORT_CACHE_RULES_H_
#define SIMDROPE_TESTS_SUPPORT_CACHE_RULES_H_

#include <vector>

#include "support/oracle.h"

namespace simdrope::test {

using Bytes = std::vector<uint8_t>;

inline constexpr simdrope_type kCacheTypes[] = {SIMDROPE_Q8_0, SIMDROPE_Q4_0, SIMDROPE_F8_E4M3,
                                                SIMDROPE_I8};

inline bool HasBlocks(simdrope_type type) { return type == SIMDROPE_Q8_0 || type == SIMDROPE_Q4_0; }

// The number of elements that are encoded together: 1 for a type without blocks.
inline int64_t GetBlockSize(simdrope_type type) { return HasBlocks(type) ? 32 : 1; }

inline double DecodeF8(int code) {
  const int exponent = code / 8 % 16;
  const double magnitude = code % 128 == 127 ? NAN
                                             : std::ldexp(code % 8 + (exponent == 0 ? 0 : 8),
                                                          std::max(exponent, 1) - 10);
  return code >= 128 ? -magnitude : magnitude;
}

inline uint8_t EncodeF8(float x) {
  if (std::isnan(x)) return 0x7F;
  int code = 0;
  for (; code < 126; ++code) {
    const double midpoint = (DecodeF8(code) + DecodeF8(code + 1)) / 2;
    if (std::fabs(x) < midpoint || (std::fabs(x) == midpoint && code % 2 == 0)) break;
  }
  return static_cast<uint8_t>(code + (std::signbit(x) ? 128 : 0));
}

inline void AppendBits(uint32_t bits, int64_t count, Bytes& bytes) {
  for (int64_t i = 0; i < count; ++i) bytes.push_back(static_cast<uint8_t>(bits >> (8 * i)));
}

inline void AppendBlock(simdrope_type type, const float* x, Bytes& bytes) {
  const bool is_q8 = type == SIMDROPE_Q8_0;
  if (std::any_of(x, x + 32, [](float value) { return !std::isfinite(value); })) {
    AppendBits(0x7E00, 2, bytes);
    bytes.resize(bytes.size() + (is_q8 ? 32 : 16));
    return;
  }
  const float extreme =
      *std::max_element(x, x + 32, [](float a, float b) { return std::fabs(a) < std::fabs(b); });
  const float scale = is_q8 ? std::fabs(extreme) / 127 : (extreme == 0 ? 0 : extreme) / -8;
  float multiplier = is_q8 ? 127 / std::fabs(extreme) : 1 / scale;
  if (std::isinf(multiplier)) multiplier = 0;
  AppendBits(Encode(SIMDROPE_F16, scale), 2, bytes);
  const auto encode_nibble = [&](int i) {
    return std::min(15.0F, std::trunc(x[i] * multiplier + 8.5F));
  };
  for (int i = 0; i < (is_q8 ? 32 : 16); ++i)
    bytes.push_back(static_cast<uint8_t>(
        static_cast<int>(is_q8 ? std::nearbyint(x[i] * multiplier)
                               : encode_nibble(i) + 16 * encode_nibble(i + 16))));
}

// `type` may be a cache type or a floating-point type.
inline Bytes EncodeElements(simdrope_type type, const float* x, int64_t count,
                            float cache_scale = 1) {
  Bytes bytes;
  for (int64_t i = 0; i < count; i += GetBlockSize(type)) {
    const float scaled = type == SIMDROPE_F8_E4M3 ? x[i] * (1 / cache_scale) : x[i] / cache_scale;
    if (HasBlocks(type)) {
      AppendBlock(type, x + i, bytes);
    } else if (type == SIMDROPE_F8_E4M3) {
      bytes.push_back(EncodeF8(scaled));
    } else if (type == SIMDROPE_I8) {
      bytes.push_back(static_cast<uint8_t>(
          std::isnan(scaled)
              ? 0
              : static_cast<int>(std::nearbyint(std::clamp(scaled, -128.0F, 127.0F)))));
    } else {
      AppendBits(Encode(type, x[i]), simdrope_bytes_of(type, 1), bytes);
    }
  }
  return bytes;
}

// The results are not multiplied by the cache's scale.
inline std::vector<float> DecodeElements(simdrope_type type, const uint8_t* bytes, int64_t count) {
  std::vector<float> x;
  for (int64_t i = 0; i < count; ++i) {
    const uint8_t* block =
        bytes + simdrope_bytes_of(type, i / GetBlockSize(type) * GetBlockSize(type));
    uint32_t bits = 0;
    std::memcpy(&bits, block,
                HasBlocks(type) ? 2 : static_cast<size_t>(simdrope_bytes_of(type, 1)));
    double value = type == SIMDROPE_I8        ? static_cast<int8_t>(*block)
                   : type == SIMDROPE_F8_E4M3 ? DecodeF8(*block)
                                              : Decode(HasBlocks(type) ? SIMDROPE_F16 : type, bits);
    if (type == SIMDROPE_Q8_0) value *= static_cast<int8_t>(block[2 + i % 32]);
    if (type == SIMDROPE_Q4_0)
      value *= (i % 32 < 16 ? block[2 + i % 16] % 16 : block[2 + i % 16] / 16) - 8;
    x.push_back(static_cast<float>(value));
  }
  return x;
}

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_CACHE_RULES_H_
