#ifndef SIMDROPE_TESTS_SUPPORT_RANDOM_H_
#define SIMDROPE_TESTS_SUPPORT_RANDOM_H_

#include <cstddef>
#include <cstdint>
#include <random>

namespace simdrope::test {

// Seeded random values. The C++ standard fixes the output of mt19937, but not that of a
// distribution, so the draws that checksums depend on use the engine directly.
class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}

  // In [low, high], which may hold at most 2^32 values.
  int64_t DrawInteger(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }

  // True with probability 1 / one_in.
  bool DrawBernoulli(int one_in) { return DrawInteger(1, one_in) == 1; }

  template <class T, size_t N>
  T DrawElement(const T (&choices)[N]) {
    return choices[DrawInteger(0, N - 1)];
  }

  // In [low, high), with 32 random bits.
  double DrawUniform(double low, double high) {
    return low + static_cast<double>(engine_()) * 0x1p-32 * (high - low);
  }

  // In [low, high], without modulo bias. The values depend on the C++ standard library.
  int64_t DrawUnbiasedInteger(int low, int high) {
    return std::uniform_int_distribution(low, high)(engine_);
  }

  // A float with mean 0 and variance 1. The values depend on the C++ standard library.
  double DrawNormal() { return normal_(engine_); }

  std::mt19937& engine() { return engine_; }

 private:
  std::mt19937 engine_;
  std::normal_distribution<float> normal_;
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_RANDOM_H_
