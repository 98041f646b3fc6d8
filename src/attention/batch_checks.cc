// Checks a batch: its counts, its page table or slots, its mask and its segments.
#include <algorithm>

#include "attention/batch_reader.h"
#include "attention/checks.h"
#include "common/enum_checks.h"

namespace simdrope::attention {
namespace {

bool CheckIndexType(const char* name, simdrope_type type, ErrorContext& error_context) {
  return CheckEnum<SIMDROPE_I32, SIMDROPE_I64>(name, type, error_context);
}

StridedArray MakeCountArray(const void* counts, const simdrope_batch& batch) {
  return MakeDenseArray(counts, GetValueBytes(batch.count_type), batch.sequence_count);
}

// The entries that the longest sequence needs, of every sequence.
StridedArray MakeEntryArray(const EntryTable& table, const BatchExtents& extents) {
  return {table.values,
          GetValueBytes(table.type),
          1,
          {{table.CountEntries(extents.max_key_count), table.entry_stride},
           {table.sequence_count, table.sequence_stride},
           {1, 0}}};
}

bool CheckCountArray(const char* name, const void* counts, const simdrope_batch& batch,
                     ErrorContext& error_context) {
  if (counts == nullptr || batch.sequence_count == 0) return true;
  ArrayBounds bounds = {};
  return CheckIndexType("batch.count_type", batch.count_type, error_context) &&
         CheckArray(name, MakeCountArray(counts, batch), bounds, error_context);
}

bool CheckTokenCount(const char* name, bool is_array, int64_t sequence, int64_t count,
                     ErrorContext& error_context) {
  if (CheckCount("", count, 0, SIMDROPE_MAX_ATTENTION_TOKENS, error_context)) return true;
  return is_array ? SIMDROPE_PREPEND_ERROR(error_context, "batch.%ss[%" PRId64 "]", name, sequence)
                  : SIMDROPE_PREPEND_ERROR(error_context, "batch.%s", name);
}

bool CheckCounts(const simdrope_batch& batch, BatchExtents& extents, ErrorContext& error_context) {
  if (!CheckCount("batch.sequence_count", batch.sequence_count, 0, SIMDROPE_MAX_ATTENTION_SEQUENCES,
                  error_context) ||
      !CheckCountArray("batch.query_counts", batch.query_counts, batch, error_context) ||
      !CheckCountArray("batch.key_counts", batch.key_counts, batch, error_context)) {
    return false;
  }
  extents = {batch.sequence_count, 0, 0, 0, -1, batch.query_counts != nullptr};
  for (int64_t sequence = 0; sequence < batch.sequence_count; ++sequence) {
    const int64_t query_count = GetQueryCount(batch, sequence);
    const int64_t key_count = GetKeyCount(batch, sequence);
    if (!CheckTokenCount("query_count", batch.query_counts != nullptr, sequence, query_count,
                         error_context) ||
        !CheckTokenCount("key_count", batch.key_counts != nullptr, sequence, key_count,
                         error_context)) {
      return false;
    }
    if (query_count == 0) continue;  // its keys are not read
    extents.token_count += query_count;
    extents.max_query_count = std::max(extents.max_query_count, query_count);
    extents.max_key_count = std::max(extents.max_key_count, key_count);
  }
  return true;
}

bool CheckEntryTableShape(const EntryTable& table, const BatchExtents& extents,
                          ErrorContext& error_context) {
  if (table.sequence_count != extents.sequence_count) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, " has %" PRId64 " sequences, but batch.sequence_count is %" PRId64,
        table.sequence_count, extents.sequence_count);
  }
  const int64_t entry_count = table.CountEntries(extents.max_key_count);
  if (table.entry_count < entry_count) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           " has %" PRId64
                                           " entries for each sequence, but a sequence of %" PRId64
                                           " keys needs %" PRId64,
                                           table.entry_count, extents.max_key_count, entry_count);
  }
  ArrayBounds bounds = {};
  return CheckIndexType(".type", table.type, error_context) &&
         (entry_count == 0 ||
          CheckArray(".values", MakeEntryArray(table, extents), bounds, error_context));
}

// Sets extents.max_entry, which each run checks against its own caches.
bool CheckEntries(const simdrope_batch& batch, const simdrope_cache_descriptor& keys,
                  BatchExtents& extents, ErrorContext& error_context) {
  if (batch.page_table != nullptr && batch.key_slots != nullptr)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "batch.page_table and batch.key_slots are both set; set at most one");
  if (batch.page_table == nullptr && batch.key_slots == nullptr) return true;
  if (batch.page_table != nullptr ? !CheckStruct(batch.page_table, "batch.page_table",
                                                 "simdrope_make_page_table", error_context)
                                  : !CheckStruct(batch.key_slots, "batch.key_slots",
                                                 "simdrope_make_slots", error_context)) {
    return false;
  }
  if (batch.page_table != nullptr &&
      !CheckCount("layer.keys.page_size", keys.page_size, 1, INT64_MAX, error_context))
    return false;
  const EntryTable table = GetEntryTable(batch, keys.page_size);
  if (!CheckEntryTableShape(table, extents, error_context))
    return SIMDROPE_PREPEND_ERROR(error_context, "%s", table.name);
  const bool has_pages = table.lookup == KeyLookup::kPageTable;
  const int64_t limit = has_pages ? keys.page_count : CountCacheRows(keys);
  for (int64_t sequence = 0; sequence < batch.sequence_count; ++sequence) {
    const int64_t entry_count =
        GetQueryCount(batch, sequence) != 0 ? table.CountEntries(GetKeyCount(batch, sequence)) : 0;
    for (int64_t i = 0; i < entry_count; ++i) {
      const int64_t entry = table.Read(sequence, i);
      if (entry < 0 || entry >= limit) {
        return SIMDROPE_INVALID_ARGUMENT_ERROR(
            error_context,
            "%s[%" PRId64 "][%" PRId64 "] is %" PRId64 ", but layer.keys has %" PRId64 " %s",
            table.name, sequence, i, entry, limit, has_pages ? "pages" : "slots");
      }
      extents.max_entry = std::max(extents.max_entry, entry);
    }
  }
  return true;
}

bool CheckMask(const simdrope_mask& mask, int64_t head_count, const BatchExtents& extents,
               ErrorContext& error_context) {
  if (!CheckStruct(&mask, "batch.mask", "simdrope_describe_mask", error_context) ||
      !CheckEnum<SIMDROPE_BOOL, SIMDROPE_F32, SIMDROPE_F16, SIMDROPE_BF16>(
          "batch.mask.type", mask.type, error_context)) {
    return false;
  }
  const auto check_broadcast = [&](const char* name, int64_t count, int64_t expected) {
    return count == 1 || count == expected ||
           SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           "batch.mask.%s is %" PRId64 "; it must be %" PRId64
                                           ", or 1 to broadcast",
                                           name, count, expected);
  };
  const auto check_minimum = [&](const char* name, int64_t count, int64_t minimum) {
    return count >= minimum ||
           SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           "batch.mask.%s is %" PRId64
                                           ", but the longest sequence needs %" PRId64,
                                           name, count, minimum);
  };
  ArrayBounds bounds = {};
  return check_broadcast("sequence_count", mask.sequence_count, extents.sequence_count) &&
         check_broadcast("head_count", mask.head_count, head_count) &&
         (mask.token_count == 1 ||
          check_minimum("token_count", mask.token_count, extents.max_query_count)) &&
         check_minimum("key_count", mask.key_count, extents.max_key_count) &&
         (extents.max_key_count == 0 ||
          CheckArray("batch.mask.data", MakeStridedArray(mask), bounds, error_context));
}

StridedArray MakeSegmentArray(const simdrope_batch& batch) {
  return MakeDenseArray(batch.segments, sizeof(int64_t),
                        batch.segment_count * int64_t{sizeof(simdrope_segment) / sizeof(int64_t)});
}

// `previous` is the last segment before this one that has keys, or null.
bool CheckSegment(const simdrope_segment& segment, const simdrope_segment* previous,
                  const simdrope_batch& batch, ErrorContext& error_context) {
  if (!CheckStruct(&segment, "", "simdrope_make_segment", error_context)) return false;
  if (segment.sequence < 0 || segment.sequence >= batch.sequence_count) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, ".sequence is %" PRId64 ", but batch.sequence_count is %" PRId64,
        segment.sequence, batch.sequence_count);
  }
  const int64_t key_count = GetKeyCount(batch, segment.sequence);
  if (segment.first_key < 0 || segment.key_count < 0 ||
      segment.key_count > key_count - segment.first_key) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        " has first_key %" PRId64 " and key_count %" PRId64 ", which is outside the %" PRId64
        " keys of sequence %" PRId64,
        segment.first_key, segment.key_count, key_count, segment.sequence);
  }
  for (const int64_t delta : segment.position_deltas) {
    if (delta < INT32_MIN || delta > INT32_MAX)
      return SIMDROPE_INVALID_ARGUMENT_ERROR(
          error_context, " has a position delta of %" PRId64 ", which is outside int32", delta);
  }
  if (previous == nullptr || segment.key_count == 0 || previous->sequence < segment.sequence)
    return true;
  const int64_t end = segment.first_key + segment.key_count;
  const int64_t previous_end = previous->first_key + previous->key_count;
  const bool is_same_sequence = previous->sequence == segment.sequence;
  if (is_same_sequence && previous_end <= segment.first_key) return true;
  return SIMDROPE_INVALID_ARGUMENT_ERROR(
      error_context,
      " has keys [%" PRId64 ", %" PRId64 ") of sequence %" PRId64
      ", and %s the segment with keys [%" PRId64 ", %" PRId64 ") of sequence %" PRId64,
      segment.first_key, end, segment.sequence,
      is_same_sequence && previous->first_key < end ? "overlaps" : "must come before",
      previous->first_key, previous_end, previous->sequence);
}

bool CheckSegments(const simdrope_batch& batch, ErrorContext& error_context) {
  ArrayBounds bounds = {};
  if (!CheckCount("batch.segment_count", batch.segment_count, 0, SIMDROPE_MAX_ATTENTION_TOKENS,
                  error_context) ||
      (batch.segment_count != 0 &&
       !CheckArray("batch.segments", MakeSegmentArray(batch), bounds, error_context)))
    return false;
  const simdrope_segment* previous = nullptr;
  for (int64_t i = 0; i < batch.segment_count; ++i) {
    if (!CheckSegment(batch.segments[i], previous, batch, error_context))
      return SIMDROPE_PREPEND_ERROR(error_context, "batch.segments[%" PRId64 "]", i);
    if (batch.segments[i].key_count != 0) previous = &batch.segments[i];
  }
  return true;
}

}  // namespace

bool CheckDisjointFromBatch(const StridedArray& workspace, const simdrope_batch& batch,
                            const simdrope_attention& layer, const BatchExtents& extents,
                            ErrorContext& error_context) {
  ArrayBounds bounds = {};
  if (!CheckArray("workspace", workspace, bounds, error_context)) return false;
  const auto check = [&](const char* name, const StridedArray& array) {
    if (array.data == nullptr || array.element_count == 0 || array.dimensions[0].count == 0)
      return true;
    const Overlap overlap = FindOverlap(MakeRegion(workspace), MakeRegion(array));
    return overlap == Overlap::kNone ||
           SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "workspace %s %s",
                                           DescribeOverlap(overlap), name);
  };
  const EntryTable table = GetEntryTable(batch, layer.keys.page_size);
  return check("batch.query_counts", MakeCountArray(batch.query_counts, batch)) &&
         check("batch.key_counts", MakeCountArray(batch.key_counts, batch)) &&
         check("batch.segments", MakeSegmentArray(batch)) &&
         check(table.name, MakeEntryArray(table, extents));
}

bool CheckBatch(const simdrope_batch* batch, const simdrope_attention& layer, BatchExtents& extents,
                ErrorContext& error_context) {
  return CheckStruct(batch, "batch", "simdrope_make_batch", error_context) &&
         CheckCount("batch.window", batch->window, 0, INT64_MAX, error_context) &&
         CheckCounts(*batch, extents, error_context) &&
         CheckEntries(*batch, layer.keys, extents, error_context) &&
         CheckSegments(*batch, error_context) &&
         (batch->mask == nullptr ||
          CheckMask(*batch->mask, layer.query.head_count, extents, error_context));
}

}  // namespace simdrope::attention
