// Reads the array arguments of compute_attention, and checks their shapes against each other.
#ifndef SIMDROPE_PYTHON_ATTENTION_ARGUMENTS_H_
#define SIMDROPE_PYTHON_ATTENTION_ARGUMENTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "python/array.h"
#include "python/cache_argument.h"
#include "simdrope/attention.hpp"

namespace simdrope::python {

// `key` or `value`: an array or a Cache.
class KeyValueArgument {
 public:
  KeyValueArgument(nb::handle object, const char* parameter_name);

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor sets one of the two
  const Array& data() const { return cache_ ? cache_->data() : *array_; }
  const Array* slot_values() const { return cache_ ? cache_->slot_values() : nullptr; }
  CacheDescriptor MakeDescriptor() const {
    return cache_ ? cache_->MakeDescriptor() : DescribeCacheArray(data());
  }

 private:
  std::optional<CacheArgument> cache_;
  std::optional<Array> array_;
};

// One integer for each sequence; empty for None.
using Counts = std::optional<std::vector<int64_t>>;

// The last of the query's batch dimensions holds the sequences of one library call. Each index of
// the outer ones, if there are any, is a call of its own.
class AttentionArguments {
 public:
  AttentionArguments(nb::handle query, nb::handle key, nb::handle value, nb::handle mask,
                     nb::handle page_table, nb::handle query_counts, nb::handle key_counts);

  const Array& query() const { return query_; }
  const Shape& batch_shape() const { return batch_shape_; }
  bool has_query_counts() const { return query_counts_.has_value(); }
  Shape GetOutputShape() const;
  // Raises ValueError if `output` overlaps itself or an input, other than by being the query.
  void CheckOverlap(const Array& output) const;
  // Roughly the bytes that the kernels load, for choosing a thread count.
  int64_t EstimateByteCount() const;

  int64_t CountCalls() const;

  // The structs of one call. `batch` points to the others.
  struct Call {
    Batch batch;
    PageTable page_table;
    Slots key_slots;
    Mask mask;
    Attention layer;
  };
  // Leaves the fields that come from no array at their defaults.
  void DescribeCall(int64_t call_index, const Array& output, Call& call) const;

 private:
  bool IsPaged() const { return page_table_ || key_.slot_values() != nullptr; }
  int64_t CountKeys() const;
  // `view` has `inner_rank` dimensions after its batch dimensions.
  void CheckBroadcast(const ArrayView& view, int inner_rank) const;
  char* LocateCall(const ArrayView& view, int inner_rank, int64_t call_index) const;
  void CheckCaches() const;
  void CheckMask(const Array& mask) const;
  int GetMaskInnerRank(const Array& mask) const {
    return mask.shape.rank > batch_shape_.rank + 2 ? 3 : 2;
  }

  Array query_;
  KeyValueArgument key_, value_;
  std::optional<Array> mask_;
  std::optional<IndexArray> page_table_;
  Counts query_counts_, key_counts_;
  Shape batch_shape_;
};

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_ATTENTION_ARGUMENTS_H_
