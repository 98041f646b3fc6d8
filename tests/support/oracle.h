// Expected values and the error bounds of docs/accuracy.md. This shares no code with the library.
#ifndef SIMDROPE_TESTS_SUPPORT_ORACLE_H_
#define SIMDROPE_TESTS_SUPPORT_ORACLE_H_

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>

#include "simdrope/simdrope.h"

namespace simdrope::test {

inline constexpr double kAngleBound = 1.5e-7;
inline constexpr double kOutputBound = 4e-7;
inline double ComputeTableBound(double amplitude) {
  return amplitude == 1 ? kAngleBound : 2.5e-7 * amplitude;
}
// The amounts that a scale, a norm or a Hadamard transform adds to kOutputBound.
inline constexpr double kScaleBound = 6e-8;
inline constexpr double kNormAfterBound = 6e-7;
inline double ComputeHadamardBound(int group_size) { return (std::log2(group_size) + 2) * 6e-8; }
inline double ComputeNormBound(int64_t head_dim) {
  return (static_cast<double>(head_dim) / 32 + 9) * 6e-8;
}

// cos + i sin of position * frequency. The product is held exactly, as two doubles, and the C
// library reduces each exactly.
inline std::complex<double> ComputePhasor(double position, double frequency) {
  const double rounded = position * frequency;
  return std::polar(1.0, rounded) * std::polar(1.0, std::fma(position, frequency, -rounded));
}

struct FloatFormat {
  int bits;
  int mantissa_bits;
  int bias;
};

inline FloatFormat GetFloatFormat(simdrope_type type) {
  if (type == SIMDROPE_F16) return {16, 10, 15};
  return type == SIMDROPE_BF16 ? FloatFormat{16, 7, 127} : FloatFormat{32, 23, 127};
}

// The distance between adjacent numbers of `type` at `value`.
inline double ComputeUlp(simdrope_type type, double value) {
  const FloatFormat format = GetFloatFormat(type);
  return std::ldexp(1.0, std::max(std::ilogb(value), 1 - format.bias) - format.mantissa_bits);
}

// The error that the accuracy contract allows for the final rounding to `type`.
inline double ComputeRoundingTolerance(simdrope_type type, double value) {
  return type == SIMDROPE_F32 ? 0 : ComputeUlp(type, value) / 2;
}

inline double Decode(simdrope_type type, uint32_t bits) {
  const FloatFormat format = GetFloatFormat(type);
  const uint32_t implicit_bit = uint32_t{1} << format.mantissa_bits;
  const uint32_t mantissa = bits % implicit_bit;
  const auto exponent = static_cast<int>(bits / implicit_bit) % (2 * format.bias + 2);
  const double sign = (bits >> (format.bits - 1)) != 0 ? -1 : 1;
  if (exponent == 2 * format.bias + 1) return mantissa == 0 ? sign * INFINITY : NAN;
  return sign * std::ldexp(exponent == 0 ? mantissa : implicit_bit + mantissa,
                           std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

// Rounds to nearest even.
inline uint32_t Encode(simdrope_type type, double value) {
  const FloatFormat format = GetFloatFormat(type);
  const uint32_t implicit_bit = uint32_t{1} << format.mantissa_bits;
  const uint32_t infinity = static_cast<uint32_t>(2 * format.bias + 1) * implicit_bit;
  const uint32_t sign = std::signbit(value) ? uint32_t{1} << (format.bits - 1) : 0;
  if (std::isnan(value)) return infinity | implicit_bit / 2;
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  if (exponent > format.bias) return sign | infinity;
  const auto ulp_count =
      static_cast<uint32_t>(std::nearbyint(std::fabs(value) / ComputeUlp(type, value)));
  return sign | (static_cast<uint32_t>(exponent + format.bias - 1) * implicit_bit + ulp_count);
}

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_ORACLE_H_
