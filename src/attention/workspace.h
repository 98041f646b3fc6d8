// A prepared batch as plain data, as it is laid out in the caller's workspace.
#ifndef SIMDROPE_ATTENTION_WORKSPACE_H_
#define SIMDROPE_ATTENTION_WORKSPACE_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "attention/kernel_table.h"
#include "common/types.h"
#include "isa/isa.h"
#include "simdrope/attention.h"

namespace simdrope::attention {

template <class T>
constexpr T DivideRoundingUp(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T RoundUp(T value, T multiple) {
  return DivideRoundingUp(value, multiple) * multiple;
}

// Floats in a cache line. Matrices add it to their stride, so that rows do not share sets of L1.
inline constexpr size_t kLineFloatCount = kCacheLineBytes / sizeof(float);

// The sizes of a layer that a schedule depends on.
struct LayerShape {
  int64_t head_count, kv_head_count;
  int64_t head_dim, value_head_dim;

  int64_t GetGroupSize() const { return head_count / kv_head_count; }
  size_t GetQueryStride() const { return RoundUp(static_cast<size_t>(head_dim), kMaxGranule); }
  size_t GetOutputStride() const {
    return RoundUp(static_cast<size_t>(value_head_dim), kMaxGranule);
  }
  // A row's state is its unnormalised output, then its maximum score, then its sum of weights.
  size_t GetStateStride() const { return GetOutputStride() + kLineFloatCount; }
};

inline LayerShape GetLayerShape(const simdrope_attention& layer) {
  return {layer.query.head_count, layer.keys.head_count, layer.keys.head_dim,
          layer.values.head_dim};
}

// Keys [begin, end) of a sequence. It is empty if end <= begin.
struct KeyRange {
  int64_t begin, end;

  int64_t GetSize() const { return std::max<int64_t>(end - begin, 0); }
};

using PositionDeltas = std::array<int32_t, SIMDROPE_MAX_AXES>;

struct Segment {
  int64_t sequence;
  KeyRange keys;
  PositionDeltas deltas;
};

// The keys that `causal` and `window` allow. Both ends rise with the query's index.
struct Band {
  bool is_causal;
  int64_t window;  // 0 for none

  KeyRange GetKeyRange(int64_t query_index, int64_t key_count) const {
    const int64_t end = is_causal     ? query_index + 1
                        : window != 0 ? query_index + window
                                      : key_count;
    return {window != 0 ? std::max<int64_t>(query_index + 1 - window, 0) : 0,
            std::min(end, key_count)};
  }
};

// A sequence has query_count * group size rows for each KV head, token by token. A work item is one
// block of those rows, for one group of KV heads and one split of the keys that the block can see.
struct SequenceSchedule {
  int64_t query_count, key_count;
  int64_t first_token;  // counted over the batch
  int64_t first_entry;  // in Workspace::entries
  int64_t block_row_count, block_count;
  int64_t group_head_count, group_count;
  int64_t split_key_count, split_count;
  int64_t first_item;
  // Only if split_count is above 1:
  int64_t first_counter;      // it has one for each block and KV head
  int64_t first_partial_row;  // its states are [split][KV head][row]

  int64_t GetQueryIndex(int64_t token) const { return key_count - query_count + token; }
};

enum class KeyLookup { kPagePerSequence, kPageTable, kSlots };

// What each layer's arrays must hold.
struct BatchExtents {
  int64_t sequence_count;
  int64_t token_count;  // of all sequences
  int64_t max_query_count, max_key_count;
  int64_t max_entry;  // the highest page or slot; -1 if there is none
  bool is_ragged;     // query counts come from an array, so a row of queries may end in padding
};

// The start of a workspace. Its pointers point into the rest.
struct Workspace {
  const Workspace* self;  // shows that it was prepared, and has not moved
  size_t byte_count;
  const Isa* isa;
  const KernelTable* kernels;
  LayerShape shape;
  BatchExtents extents;
  Band band;
  simdrope_mask mask;  // its data is null if there is none; a broadcast dimension has a stride of 0
  KeyLookup key_lookup;
  int64_t keys_per_entry;  // the page size for a page table, and 1 for slots
  bool needs_plan;         // the batch has segments, even if they move no key
  int64_t segment_count;
  int part_count;
  int64_t item_count;
  int64_t max_item_row_count;  // over all of an item's KV heads

  SequenceSchedule* sequences;
  Segment* segments;                     // see LowerSegments
  int64_t* entries;                      // pages or slots
  std::atomic<int32_t>* split_counters;  // finished splits; 0 between layers
  std::atomic<bool>* has_part_started;   // all false between layers
  float* partial_states;
  char* scratch;
  size_t scratch_bytes_per_part;

  // Both are 0 between layers.
  alignas(kCacheLineBytes) std::atomic<int64_t> next_item;
  std::atomic<int> finished_part_count;
};

// Allocates consecutive arrays that each start a cache line. With a null base, it only adds up
// their sizes.
class BumpAllocator {
 public:
  explicit BumpAllocator(char* base) : base_(base) {}

  template <class T>
  T* Allocate(size_t count) {
    char* address = base_ != nullptr ? base_ + byte_count_ : nullptr;
    byte_count_ += RoundUp(count * sizeof(T), kCacheLineBytes);
    return reinterpret_cast<T*>(address);
  }
  size_t byte_count() const { return byte_count_; }

 private:
  char* base_;
  size_t byte_count_ = 0;
};

// The first cache line of the caller's memory.
inline Workspace* LocateWorkspace(void* memory) {
  const size_t padding = (0 - reinterpret_cast<uintptr_t>(memory)) % kCacheLineBytes;
  return reinterpret_cast<Workspace*>(static_cast<char*>(memory) + padding);
}

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_WORKSPACE_H_
