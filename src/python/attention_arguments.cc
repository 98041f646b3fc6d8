#include "python/attention_arguments.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <numeric>
#include <string>

namespace simdrope::python {
namespace {

void RequireIntegerType(const Array& array) {
  if (array.type != SIMDROPE_I32 && array.type != SIMDROPE_I64)
    ThrowTypeError(QuoteName(array.name) + " must be int32 or int64, but has dtype " +
                   array.FormatDtype());
}

Counts ReadCounts(nb::handle object, const char* name) {
  if (object.is_none()) return std::nullopt;
  const IndexArray counts(object, name);
  RequireIntegerType(counts.array);
  if (counts.array.shape.rank != 1)
    counts.array.ThrowShapeError("have one count for each sequence");
  return nb::cast<std::vector<int64_t>>(counts.object.attr("tolist")());
}

void RequireContiguousLastDimension(const ArrayView& view) {
  const bool is_empty = std::count(view.shape.sizes, view.shape.sizes + view.shape.rank, 0) != 0;
  if (is_empty || view.shape.size(1) == 1 || view.stride(1) == 1) return;
  ThrowValueError(QuoteName(view.name) +
                  " must be contiguous in its last dimension, but has strides " +
                  view.FormatStrides());
}

bool HaveEqualValues(const Array& a, const Array& b) {
  return a.object().is(b.object()) ||
         a.object().attr("tolist")().equal(b.object().attr("tolist")());
}

}  // namespace

KeyValueArgument::KeyValueArgument(nb::handle object, const char* parameter_name) {
  if (IsCache(object)) {
    cache_.emplace(object, parameter_name, Array::kReadCache);
  } else {
    RequireFloatType(array_.emplace(object, parameter_name));
  }
  if (data().shape.rank < 3) data().ThrowShapeError("be [..., keys, heads, head_dim]");
}

AttentionArguments::AttentionArguments(nb::handle query, nb::handle key, nb::handle value,
                                       nb::handle mask, nb::handle page_table,
                                       nb::handle query_counts, nb::handle key_counts)
    : query_(query, "query"),
      key_(key, "key"),
      value_(value, "value"),
      query_counts_(ReadCounts(query_counts, "query_counts")),
      key_counts_(ReadCounts(key_counts, "key_counts")),
      batch_shape_(query_.shape) {
  RequireFloatType(query_);
  if (query_.shape.rank < 3) query_.ThrowShapeError("be [..., tokens, heads, head_dim]");
  RequireContiguousLastDimension(query_);
  batch_shape_.rank -= 3;
  if (query_counts_ && batch_shape_.rank == 0)
    batch_shape_ = {1, {static_cast<int64_t>(query_counts_->size())}};
  for (const Counts* counts : {&query_counts_, &key_counts_}) {
    if (!*counts ||
        (batch_shape_.rank <= 1 && static_cast<int64_t>((*counts)->size()) == batch_shape_.size(1)))
      continue;
    ThrowValueError(QuoteName(counts == &key_counts_ ? "key_counts" : "query_counts") + " has " +
                    std::to_string((*counts)->size()) + " entries, but the batch has shape " +
                    batch_shape_.Format() +
                    ". It needs one for each sequence of a single batch dimension");
  }
  if (query_counts_ && query_.shape.rank == 3) {
    // In double precision, which cannot overflow. The library checks each count.
    const double total =
        std::accumulate(query_counts_->begin(), query_counts_->end(), 0.0,
                        [](double sum, int64_t count) { return sum + static_cast<double>(count); });
    if (total != static_cast<double>(query_.shape.size(3)))
      query_.ThrowShapeError("have as many tokens as the sum of `query_counts`");
  }
  if (!page_table.is_none()) page_table_.emplace(page_table, "page_table");
  CheckCaches();
  if (mask.is_none()) return;
  CheckMask(mask_.emplace(mask, "mask", Array::kReadMask));
}

void AttentionArguments::CheckBroadcast(const ArrayView& view, int inner_rank) const {
  for (int i = 1; i + inner_rank <= view.shape.rank; ++i) {
    const int64_t size = view.shape.size(i + inner_rank);
    if (size != 1 && size != batch_shape_.size(i))
      view.ThrowShapeError("have batch dimensions that broadcast to the query's " +
                           batch_shape_.Format());
  }
}

void AttentionArguments::CheckCaches() const {
  const Array& keys = key_.data();
  const Array& values = value_.data();
  if (keys.shape.size(1) * keys.block_size() != query_.shape.size(1))
    keys.ThrowShapeError("have the query's head_dim of " + std::to_string(query_.shape.size(1)));
  if (keys.shape.size(2) == 0 || query_.shape.size(2) % keys.shape.size(2) != 0)
    keys.ThrowShapeError(
        "be [..., keys, heads, head_dim], with a head count that divides the query's " +
        std::to_string(query_.shape.size(2)));
  if (values.shape.size(2) != keys.shape.size(2) || values.shape.size(3) != keys.shape.size(3))
    values.ThrowShapeError("have the same keys and heads as `key`, whose shape is " +
                           keys.shape.Format());

  const Array* slots = key_.slot_values();
  const Array* value_slots = value_.slot_values();
  if ((slots == nullptr) != (value_slots == nullptr) ||
      (slots != nullptr && !HaveEqualValues(*slots, *value_slots)))
    ThrowValueError("`key` and `value` must have the same `slots`");
  if (page_table_ && slots != nullptr)
    ThrowValueError("`page_table` and `Cache.slots` both locate the keys: set one of them to None");
  if (page_table_ && !key_counts_)
    ThrowValueError("`page_table` needs `key_counts`, which is None");
  for (const Array* array : {&keys, &values}) {
    if (!IsPaged()) CheckBroadcast(*array, 3);
    // Otherwise keys that are packed like the query would be read as shared by all sequences.
    if (!IsPaged() && query_.shape.rank == 3 && batch_shape_.size(1) > 1 && array->shape.rank == 3)
      array->ThrowShapeError(
          "be [sequences, keys, heads, head_dim] or paged, because `query` holds several "
          "sequences");
    if (IsPaged() && array->shape.rank > 4)
      array->ThrowShapeError("be [pages, page_size, heads, head_dim]");
  }
  if (!IsPaged()) return;
  const Array& table = page_table_ ? page_table_->array : *slots;
  RequireIntegerType(table);
  if (table.shape.rank == 0) table.ThrowShapeError("have at least one dimension");
  if (page_table_) RequireContiguousLastDimension(table);
  CheckBroadcast(table, 1);
}

void AttentionArguments::CheckMask(const Array& mask) const {
  if (mask.type != SIMDROPE_BOOL) RequireFloatType(mask);
  const auto can_broadcast = [&](int dimension, int64_t size) {
    return mask.shape.size(dimension) == 1 || mask.shape.size(dimension) == size;
  };
  // With counts, the library checks that the mask covers the longest sequence.
  if (mask.shape.rank == 0 || (!key_counts_ && mask.shape.size(1) != CountKeys()) ||
      (!query_counts_ && !can_broadcast(2, query_.shape.size(3))) ||
      (GetMaskInnerRank(mask) == 3 && !can_broadcast(3, query_.shape.size(2)))) {
    mask.ThrowShapeError("be [..., tokens, keys] or [..., heads, tokens, keys], for " +
                         std::to_string(query_.shape.size(2)) + " heads, " +
                         std::to_string(query_.shape.size(3)) + " tokens and " +
                         std::to_string(CountKeys()) + " keys");
  }
  RequireContiguousLastDimension(mask);
  CheckBroadcast(mask, GetMaskInnerRank(mask));
}

// Of the longest sequence.
int64_t AttentionArguments::CountKeys() const {
  if (key_counts_)
    return key_counts_->empty() ? 0 : *std::max_element(key_counts_->begin(), key_counts_->end());
  return key_.slot_values() != nullptr ? key_.slot_values()->shape.size(1)
                                       : key_.data().shape.size(3);
}

Shape AttentionArguments::GetOutputShape() const {
  Shape shape = query_.shape;
  shape.sizes[shape.rank - 1] = value_.data().shape.size(1) * value_.data().block_size();
  return shape;
}

void AttentionArguments::CheckOverlap(const Array& output) const {
  RequireContiguousLastDimension(output);
  const bool is_in_place = output.data == query_.data && output.type == query_.type &&
                           HaveSameShape(output, query_) && HaveSameStrides(output, query_);
  const simdrope_view written = output.MakeView();
  for (const Array* input :
       {is_in_place ? nullptr : &query_, &key_.data(), &value_.data(), mask_ ? &*mask_ : nullptr,
        page_table_ ? &page_table_->array : key_.slot_values()}) {
    if (input == nullptr) continue;
    const simdrope_view read = input->MakeView();
    const Status status(
        [&](simdrope_error* error) { return simdrope_check_overlap(&written, &read, error); });
    if (!status.ok())
      ThrowValueError("`out` must not overlap itself or " + QuoteName(input->name) + ": " +
                      status.message());
  }
}

int64_t AttentionArguments::EstimateByteCount() const {
  // The direct kernels load each element of the cache once for four query rows.
  double byte_count = 2 * static_cast<double>(CountKeys());
  for (int i = 1; i <= std::min(query_.shape.rank, 4); ++i)
    byte_count *= static_cast<double>(query_.shape.size(i));
  return static_cast<int64_t>(std::clamp(byte_count, 0.0, 1e18));
}

int64_t AttentionArguments::CountCalls() const {
  int64_t call_count = 1;
  for (int i = 2; i <= batch_shape_.rank; ++i) call_count *= batch_shape_.size(i);
  return call_count;
}

char* AttentionArguments::LocateCall(const ArrayView& view, int inner_rank,
                                     int64_t call_index) const {
  int64_t offset = 0;
  for (int i = 2; i <= batch_shape_.rank; call_index /= batch_shape_.size(i++))
    offset += call_index % batch_shape_.size(i) * view.stride(i + inner_rank);
  return view.data + offset * view.element_bytes;
}

void AttentionArguments::DescribeCall(int64_t call_index, const Array& output, Call& call) const {
  const int64_t sequence_count = batch_shape_.size(1);
  const auto describe_heads = [&](const Array& array) {
    const Shape& shape = array.shape;
    return HeadArray{sizeof(HeadArray), LocateCall(array, 3, call_index),
                     array.type,        shape.size(4),
                     shape.size(3),     shape.size(2),
                     shape.size(1),     array.stride(4),
                     array.stride(3),   array.stride(2)};
  };
  const auto describe_cache = [&](const KeyValueArgument& argument) {
    CacheDescriptor cache = argument.MakeDescriptor();
    if (IsPaged()) return cache;
    cache.data = LocateCall(argument.data(), 3, call_index);
    cache.page_count = sequence_count;
    return cache;
  };
  call.layer = MakeAttention(describe_heads(query_), describe_cache(key_), describe_cache(value_),
                             describe_heads(output), 1);

  call.batch = MakeBatch(sequence_count, query_.shape.size(3), CountKeys(), false);
  call.batch.count_type = SIMDROPE_I64;
  if (query_counts_) call.batch.query_counts = query_counts_->data();
  if (key_counts_) call.batch.key_counts = key_counts_->data();
  if (page_table_) {
    const Array& table = page_table_->array;
    call.page_table = simdrope_make_page_table(LocateCall(table, 1, call_index), table.type,
                                               sequence_count, table.shape.size(1));
    call.page_table.sequence_stride = table.stride(2);
    call.batch.page_table = &call.page_table;
  } else if (const Array* slots = key_.slot_values()) {
    call.key_slots = MakeSlots(*slots);
    call.key_slots.values = LocateCall(*slots, 1, call_index);
    call.key_slots.batch = sequence_count;
    call.batch.key_slots = &call.key_slots;
  }
  if (!mask_) return;
  const int inner_rank = GetMaskInnerRank(*mask_);
  call.mask = {sizeof(Mask),
               LocateCall(*mask_, inner_rank, call_index),
               mask_->type,
               mask_->shape.size(inner_rank + 1),
               inner_rank == 3 ? mask_->shape.size(3) : 1,
               mask_->shape.size(2),
               mask_->shape.size(1),
               mask_->stride(inner_rank + 1),
               mask_->stride(3),
               mask_->stride(2)};
  call.batch.mask = &call.mask;
}

}  // namespace simdrope::python
