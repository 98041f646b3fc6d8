#include "check/slots.h"

#include <algorithm>
#include <cstdint>

#include "compiler.h"

namespace simdrope {
namespace {

// The slots of a call as one flat list, sequence by sequence.
template <class T>
class SlotList {
 public:
  explicit SlotList(const simdrope_slots& slots)
      : values_(static_cast<const T*>(slots.values)),
        outer_count_(slots.tokens == 1 ? 1 : slots.batch),
        inner_count_(slots.tokens == 1 ? slots.batch : slots.tokens),
        outer_stride_(slots.batch_stride),
        inner_stride_(slots.tokens == 1 ? slots.batch_stride : slots.token_stride) {}

  int64_t size() const { return outer_count_ * inner_count_; }

  // The first index for which predicate(slot) is true, else size().
  template <class Predicate>
  int64_t Find(Predicate predicate) const {
    for (int64_t outer = 0; outer < outer_count_; ++outer) {
      const T* row = values_ + outer * outer_stride_;
      for (int64_t inner = 0; inner < inner_count_; ++inner) {
        if (predicate(int64_t{row[inner * inner_stride_]})) return outer * inner_count_ + inner;
      }
    }
    return size();
  }

  // The index of the given occurrence of `slot`, counting from 1, else size().
  int64_t FindOccurrence(int64_t slot, int occurrence) const {
    return Find([&](int64_t other) { return other == slot && --occurrence == 0; });
  }

 private:
  const T* values_;
  int64_t outer_count_, inner_count_;
  int64_t outer_stride_, inner_stride_;
};

// A call may not allocate, so slots are marked in a bitmap on the stack. If the cache has more rows
// than the bitmap has bits, the slots are scanned several times, for one window of rows at a time.
constexpr uint64_t kWindowWords = 4096;
constexpr uint64_t kWindowKeys = 64 * kWindowWords;

// Returns a slot that occurs twice, else -1. get_key(slot) is below `key_count`. A key collision
// costs a linear search, so collisions must be rare.
template <class T, class KeyFunction>
int64_t FindDuplicateByKey(const SlotList<T>& list, uint64_t key_count, KeyFunction get_key) {
  uint64_t bitmap[kWindowWords];
  for (uint64_t first = 0; first < key_count; first += kWindowKeys) {
    const uint64_t window_size = std::min(kWindowKeys, key_count - first);
    uint64_t word_count = 1;
    int word_bits = 0;
    for (; 64 * word_count < window_size; word_count *= 2) ++word_bits;
    std::fill_n(bitmap, word_count, 0);
    int64_t duplicate = -1;
    list.Find([&](int64_t slot) {
      const uint64_t key = get_key(slot) - first;
      // No branch on the window, which would be mispredicted. Consecutive keys go to different
      // words, so that setting a bit does not depend on the previous store.
      const uint64_t bit = uint64_t{key < window_size && slot >= 0} << ((key >> word_bits) % 64);
      uint64_t& word = bitmap[key & (word_count - 1)];
      const bool is_marked = (word & bit) != 0;
      word |= bit;
      if (SIMDROPE_LIKELY(!is_marked) || list.FindOccurrence(slot, 2) == list.size()) return false;
      duplicate = slot;
      return true;
    });
    if (duplicate >= 0) return duplicate;
  }
  return -1;
}

template <class T>
int64_t FindDuplicate(const SlotList<T>& list, uint64_t row_count) {
  // A huge cache would take too many windows, so its slots are hashed. With this many keys, chance
  // collisions are rare.
  const auto count = static_cast<uint64_t>(list.size());
  const uint64_t hash_key_count =
      std::min(count, uint64_t{1} << 23) * std::min(2 * count, uint64_t{512});
  if (row_count <= hash_key_count)
    return FindDuplicateByKey(list, row_count,
                              [](int64_t slot) { return static_cast<uint64_t>(slot); });
  return FindDuplicateByKey(list, hash_key_count, [=](int64_t slot) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    return (static_cast<uint64_t>(slot) * kGoldenRatio >> 32) * hash_key_count >> 32;
  });
}

template <class T>
SIMDROPE_COLD bool ReportOutOfRangeSlot(const simdrope_slots& slots, int64_t row_count,
                                        ErrorContext& error_context) {
  int64_t slot = 0;
  const int64_t index = SlotList<T>(slots).Find([&](int64_t value) {
    slot = value;
    return !IsRowOrSkip(value, row_count);
  });
  return SIMDROPE_INVALID_ARGUMENT_ERROR(
      error_context,
      ".slots.values[%" PRId64 "][%" PRId64 "] is %" PRId64 ", but the cache has %" PRId64
      " rows, and only -1 skips a token",
      index / slots.tokens, index % slots.tokens, slot, row_count);
}

template <class T>
SIMDROPE_NOINLINE bool CheckNoDuplicates(const simdrope_slots& slots, int64_t row_count,
                                         ErrorContext& error_context) {
  const SlotList<T> list(slots);
  const int64_t slot = FindDuplicate(list, static_cast<uint64_t>(row_count));
  if (slot < 0) return true;
  const int64_t first = list.FindOccurrence(slot, 1);
  const int64_t second = list.FindOccurrence(slot, 2);
  const int64_t token_count = slots.tokens;
  return SIMDROPE_INVALID_ARGUMENT_ERROR(
      error_context,
      ".slots.values[%" PRId64 "][%" PRId64 "] and [%" PRId64 "][%" PRId64 "] are both %" PRId64
      ". Slots must be unique in a shift. Set duplicates, such as those of a "
      "shared prefix, to -1",
      first / token_count, first % token_count, second / token_count, second % token_count, slot);
}

template <class T>
bool CheckSlotList(const simdrope_slots& slots, int64_t row_count, bool must_be_unique,
                   ErrorContext& error_context) {
  const SlotList<T> list(slots);
  // Slots that are strictly increasing, or that all differ in their low 6 bits, have no duplicates.
  int64_t previous = -1;
  bool is_increasing = true;
  uint64_t low_bits_seen = 0;
  uint64_t low_bits_repeated = 0;
  const auto is_out_of_range = [&](int64_t slot) {
    if (slot == -1) return false;
    is_increasing &= slot > previous;
    previous = slot;
    const uint64_t bit = uint64_t{1} << (slot & 63);
    low_bits_repeated |= low_bits_seen & bit;
    low_bits_seen |= bit;
    return !IsRowOrSkip(slot, row_count);
  };
  if (list.Find(is_out_of_range) != list.size())
    return ReportOutOfRangeSlot<T>(slots, row_count, error_context);
  return !must_be_unique || is_increasing || low_bits_repeated == 0 ||
         CheckNoDuplicates<T>(slots, row_count, error_context);
}

}  // namespace

bool CheckSlotValues(const simdrope_slots& slots, int64_t row_count, bool must_be_unique,
                     ErrorContext& error_context) {
  return slots.type == SIMDROPE_I32
             ? CheckSlotList<int32_t>(slots, row_count, must_be_unique, error_context)
             : CheckSlotList<int64_t>(slots, row_count, must_be_unique, error_context);
}

}  // namespace simdrope
