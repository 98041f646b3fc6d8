// A 64-bit hash, for recognising a graph or a kind of node.
#ifndef SIMDROPE_GGML_FINGERPRINT_H_
#define SIMDROPE_GGML_FINGERPRINT_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "ggml/abi.h"

namespace simdrope::ggml {

class Fingerprint {
 public:
  void AddWord(uint64_t word) { value_ = Mix(value_, word); }

  // Everything but the name. Four hashes run side by side, because each step has a long latency.
  void AddTensor(const GgmlTensor& tensor) {
    static_assert(offsetof(GgmlTensor, name) % 32 == 0);
    const auto load_word = [&](size_t offset) {
      uint64_t word = 0;
      std::memcpy(&word, reinterpret_cast<const char*>(&tensor) + offset, sizeof word);
      return word;
    };
    auto first = uint64_t{reinterpret_cast<uintptr_t>(&tensor)};
    uint64_t second = 1;
    uint64_t third = 2;
    uint64_t fourth = 3;
    for (size_t offset = 0; offset < offsetof(GgmlTensor, name); offset += 32) {
      first = Mix(first, load_word(offset));
      second = Mix(second, load_word(offset + 8));
      third = Mix(third, load_word(offset + 16));
      fourth = Mix(fourth, load_word(offset + 24));
    }
    AddWord(Mix(Mix(Mix(Mix(0, first), second), third), fourth));
  }

  uint64_t value() const { return value_; }

 private:
  // For a fixed `hash`, different words give different results, and the reverse.
  static uint64_t Mix(uint64_t hash, uint64_t word) {
    const uint64_t product = (hash ^ word) * 0x9E3779B97F4A7C15;
    return product ^ product >> 32;
  }

  uint64_t value_ = 1;
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_FINGERPRINT_H_
