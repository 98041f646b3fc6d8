#ifndef SIMDROPE_TESTS_SUPPORT_GUARDED_ARRAY_H_
#define SIMDROPE_TESTS_SUPPORT_GUARDED_ARRAY_H_

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "support/oracle.h"

namespace simdrope::test {

// The end of the array that is adjacent to an inaccessible guard page.
enum class Guard { kAfter, kBefore };

// Elements of any simdrope_type between two guard pages. Each byte starts as the canary 0x5A.
class GuardedArray {
 public:
  GuardedArray(simdrope_type type, int64_t count, Guard guard = Guard::kAfter)
      : type_(type), count_(count) {
    const auto page_bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t usable_bytes = (size_in_bytes() + page_bytes - 1) / page_bytes * page_bytes;
    const size_t total_bytes = usable_bytes + 2 * page_bytes;
    void* mapping = mmap(nullptr, total_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    mapping_.reset(mapping, [total_bytes](void* address) { munmap(address, total_bytes); });
    char* first_usable = static_cast<char*>(mapping) + page_bytes;
    mprotect(first_usable, usable_bytes, PROT_READ | PROT_WRITE);
    data_ = guard == Guard::kBefore ? first_usable : first_usable + usable_bytes - size_in_bytes();
    std::memset(data_, 0x5A, size_in_bytes());
  }

  GuardedArray(simdrope_type type, const std::vector<double>& values)
      : GuardedArray(type, static_cast<int64_t>(values.size())) {
    for (int64_t i = 0; i < count_; ++i) Set(i, values[static_cast<size_t>(i)]);
  }

  simdrope_type type() const { return type_; }
  int64_t count() const { return count_; }
  void* GetAddress(int64_t index) const {
    return data_ + index * static_cast<int64_t>(element_bytes());
  }
  std::vector<char> CopyBytes() const { return {data_, data_ + size_in_bytes()}; }

  uint32_t GetBits(int64_t index) const {
    return element_bytes() == 2 ? *static_cast<uint16_t*>(GetAddress(index))
                                : Read<uint32_t>(index);
  }
  void SetBits(int64_t index, uint32_t bits) {
    if (element_bytes() == 2) return Write(index, static_cast<uint16_t>(bits));
    Write(index, bits);
  }
  bool IsCanary(int64_t index) const {
    return GetBits(index) == (element_bytes() == 2 ? 0x5A5A : 0x5A5A5A5A);
  }

  double Get(int64_t index) const { return Decode(type_, GetBits(index)); }
  void Set(int64_t index, double value) {
    if (type_ == SIMDROPE_I32) return Write(index, static_cast<int32_t>(value));
    if (type_ == SIMDROPE_I64) return Write(index, static_cast<int64_t>(value));
    if (type_ == SIMDROPE_F64) return Write(index, value);
    SetBits(index, Encode(type_, value));
  }

 private:
  size_t element_bytes() const {
    if (type_ == SIMDROPE_I8) return 1;  // for plain bytes
    return type_ == SIMDROPE_I64 || type_ == SIMDROPE_F64
               ? 8
               : static_cast<size_t>(GetFloatFormat(type_).bits / 8);
  }
  size_t size_in_bytes() const { return static_cast<size_t>(count_) * element_bytes(); }

  template <class T>
  T Read(int64_t index) const {
    T value;
    std::memcpy(&value, GetAddress(index), sizeof value);
    return value;
  }
  template <class T>
  void Write(int64_t index, T value) {
    std::memcpy(GetAddress(index), &value, sizeof value);
  }

  simdrope_type type_;
  int64_t count_;
  std::shared_ptr<void> mapping_;
  char* data_;
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_GUARDED_ARRAY_H_
