// The C++ interface of attention.h, which holds the contract.
#ifndef SIMDROPE_ATTENTION_HPP_
#define SIMDROPE_ATTENTION_HPP_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>

#include "simdrope/attention.h"
#include "simdrope/simdrope.hpp"

namespace simdrope {
inline namespace v0_3 {

using Attention = simdrope_attention;
using Batch = simdrope_batch;
using HeadArray = simdrope_head_array;
using Mask = simdrope_mask;
using PageTable = simdrope_page_table;
using Segment = simdrope_segment;

inline Batch MakeBatch(int64_t sequence_count, int64_t query_count, int64_t key_count,
                       bool causal) noexcept {
  return simdrope_make_batch(sequence_count, query_count, key_count, causal ? 1 : 0);
}

template <class T>
Batch MakeRaggedBatch(int64_t sequence_count, const T* query_counts, const T* key_counts,
                      bool causal) noexcept {
  return simdrope_make_ragged_batch(sequence_count, query_counts, key_counts, TypeOf<T>::value,
                                    causal ? 1 : 0);
}

inline Segment MakeSegment(int64_t sequence, int64_t first_key, int64_t key_count,
                           int64_t position_delta) noexcept {
  return simdrope_make_segment(sequence, first_key, key_count, position_delta);
}

template <class T>
PageTable MakePageTable(const T* values, int64_t sequence_count, int64_t entry_count) noexcept {
  return simdrope_make_page_table(values, TypeOf<T>::value, sequence_count, entry_count);
}

// T is bool, or a floating-point type for an additive mask.
template <class T>
Mask DescribeMask(const T* data, int64_t sequence_count, int64_t head_count, int64_t token_count,
                  int64_t key_count) noexcept {
  return simdrope_describe_mask(data, TypeOf<T>::value, sequence_count, head_count, token_count,
                                key_count);
}

// An array made from a pointer to const. It can be a query, but not an output.
struct ReadOnlyHeadArray {
  ReadOnlyHeadArray(const HeadArray& read_only) noexcept : array(read_only) {}
  HeadArray array;
};

template <class T>
std::conditional_t<std::is_const_v<T>, ReadOnlyHeadArray, HeadArray> DescribeHeads(
    T* data, int64_t sequence_count, int64_t token_count, int64_t head_count,
    int64_t head_dim) noexcept {
  return simdrope_describe_heads(const_cast<std::remove_const_t<T>*>(data),
                                 detail::GetDataType<T>(), sequence_count, token_count, head_count,
                                 head_dim);
}

inline Attention MakeAttention(const ReadOnlyHeadArray& query, const CacheDescriptor& keys,
                               const CacheDescriptor& values, const HeadArray& output,
                               float scale) noexcept {
  return simdrope_make_attention(query.array, keys, values, output, scale);
}

// Owns a workspace. Keep it between batches: Prepare allocates only when a batch needs more memory
// than any before it.
class AttentionWorkspace {
 public:
  Status Prepare(const Batch& batch, const Attention& layer, int part_count = 1) noexcept {
    const Status status([&](simdrope_error* error) {
      size_t byte_count = 0;
      const simdrope_status code =
          simdrope_attention_get_workspace_size(&batch, &layer, part_count, &byte_count, error);
      if (code != SIMDROPE_OK) return code;
      if (bytes_ == nullptr || byte_count > capacity_) {
        bytes_.reset();
        bytes_.reset(new (std::nothrow) char[byte_count]);
        capacity_ = byte_count;
      }
      if (bytes_ != nullptr)
        return simdrope_attention_prepare(&batch, &layer, part_count, bytes_.get(), capacity_,
                                          error);
      *error = {"out of memory for an attention workspace"};
      return SIMDROPE_OUT_OF_MEMORY;
    });
    is_prepared_ = status.ok();
    return status;
  }

  // Threads may call this at once, each with its own `part`. It fails if the last Prepare did.
  Status Run(const Attention& layer, int part = 0) noexcept {
    return Status([&](simdrope_error* error) {
      return simdrope_attention_run(is_prepared_ ? bytes_.get() : nullptr, &layer, part, error);
    });
  }

 private:
  std::unique_ptr<char[]> bytes_;
  size_t capacity_ = 0;
  bool is_prepared_ = false;
};

}  // namespace v0_3
}  // namespace simdrope

#endif  // SIMDROPE_ATTENTION_HPP_
