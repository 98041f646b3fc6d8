// Divides a checked batch into work items, and lays it out in a workspace.
#ifndef SIMDROPE_ATTENTION_SCHEDULE_H_
#define SIMDROPE_ATTENTION_SCHEDULE_H_

#include <cstddef>
#include <cstdint>

#include "attention/batch_reader.h"
#include "attention/workspace.h"

namespace simdrope::attention {

// Key splits, and so the order of all sums, follow from the batch and the shape alone. The part
// count and the cache's layout decide only how KV heads are grouped.
class Scheduler {
 public:
  Scheduler(const simdrope_batch& batch, const simdrope_attention& layer, int part_count);

  // Includes the padding that aligns the workspace.
  size_t GetWorkspaceSize() const;
  void WriteWorkspace(const Isa& isa, const BatchExtents& extents, void* memory) const;

 private:
  // Sums over the sequences so far.
  struct Totals {
    int64_t token_count = 0, entry_count = 0, item_count = 0, counter_count = 0;
    int64_t partial_row_count = 0, max_item_row_count = 0;
  };

  SequenceSchedule DivideRows(int64_t sequence) const;
  // The most keys that a block of the sequence can see.
  int64_t CountBlockKeys(const SequenceSchedule& schedule) const;
  double EstimateBlockCost(const SequenceSchedule& schedule) const;
  SequenceSchedule ScheduleSequence(int64_t sequence, Totals& totals) const;
  Totals SumSequences() const;
  void AllocateArrays(BumpAllocator& allocator, Workspace& workspace) const;

  const simdrope_batch& batch_;
  LayerShape shape_;
  Band band_;
  EntryTable entries_;
  int part_count_;
  double total_cost_ = 0;
  int64_t max_group_head_count_;
  Totals totals_;
};

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_SCHEDULE_H_
