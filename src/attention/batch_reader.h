// Reads a batch's counts and its page table or slots, whatever their types.
#ifndef SIMDROPE_ATTENTION_BATCH_READER_H_
#define SIMDROPE_ATTENTION_BATCH_READER_H_

#include <cstdint>

#include "attention/workspace.h"
#include "simdrope/attention.h"

namespace simdrope::attention {

inline int64_t ReadInteger(const void* values, simdrope_type type, int64_t index) {
  return type == SIMDROPE_I32 ? static_cast<const int32_t*>(values)[index]
                              : static_cast<const int64_t*>(values)[index];
}

inline int64_t GetQueryCount(const simdrope_batch& batch, int64_t sequence) {
  return batch.query_counts != nullptr ? ReadInteger(batch.query_counts, batch.count_type, sequence)
                                       : batch.query_count;
}

inline int64_t GetKeyCount(const simdrope_batch& batch, int64_t sequence) {
  return batch.key_counts != nullptr ? ReadInteger(batch.key_counts, batch.count_type, sequence)
                                     : batch.key_count;
}

// A page table or slots. Slots are a table whose entries each stand for one key.
struct EntryTable {
  KeyLookup lookup = KeyLookup::kPagePerSequence;
  const char* name = "";
  const void* values = nullptr;
  simdrope_type type = SIMDROPE_I64;
  int64_t sequence_count = 0, entry_count = 0;
  int64_t sequence_stride = 0, entry_stride = 0;
  int64_t keys_per_entry = 1;

  int64_t Read(int64_t sequence, int64_t index) const {
    return ReadInteger(values, type, sequence * sequence_stride + index * entry_stride);
  }
  int64_t CountEntries(int64_t key_count) const {
    return lookup == KeyLookup::kPagePerSequence || key_count == 0
               ? 0
               : (key_count - 1) / keys_per_entry + 1;
  }
};

inline EntryTable GetEntryTable(const simdrope_batch& batch, int64_t page_size) {
  if (const simdrope_page_table* table = batch.page_table) {
    return {KeyLookup::kPageTable,
            "batch.page_table",
            table->values,
            table->type,
            table->sequence_count,
            table->entry_count,
            table->sequence_stride,
            1,
            page_size};
  }
  if (const simdrope_slots* slots = batch.key_slots) {
    return {KeyLookup::kSlots,   "batch.key_slots",   slots->values,
            slots->type,         slots->batch,        slots->tokens,
            slots->batch_stride, slots->token_stride, 1};
  }
  return {};
}

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_BATCH_READER_H_
