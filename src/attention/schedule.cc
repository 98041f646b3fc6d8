#include "attention/schedule.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "attention/scratch.h"
#include "attention/segments.h"
#include "attention/tuning.h"

namespace simdrope::attention {
namespace {

// A dimension of one element is broadcast.
simdrope_mask LowerMask(const simdrope_mask* mask) {
  if (mask == nullptr) return {};
  simdrope_mask lowered = *mask;
  if (mask->sequence_count == 1) lowered.sequence_stride = 0;
  if (mask->head_count == 1) lowered.head_stride = 0;
  if (mask->token_count == 1) lowered.token_stride = 0;
  return lowered;
}

// In a token-major cache, an item that takes several heads reads memory in order. Its heads must
// share their mask, so that they agree on which keys are hidden.
bool CanGroupHeads(const simdrope_batch& batch, const simdrope_cache_descriptor& keys) {
  return LowerMask(batch.mask).head_stride == 0 && keys.head_stride > 0 &&
         keys.token_stride > keys.head_stride;
}

}  // namespace

Scheduler::Scheduler(const simdrope_batch& batch, const simdrope_attention& layer, int part_count)
    : batch_(batch),
      shape_(GetLayerShape(layer)),
      // A longer window than this limits no query.
      band_{batch.causal != 0, std::min<int64_t>(batch.window, SIMDROPE_MAX_ATTENTION_TOKENS)},
      entries_(GetEntryTable(batch, layer.keys.page_size)),
      part_count_(part_count),
      max_group_head_count_(CanGroupHeads(batch, layer.keys) ? shape_.kv_head_count : 1) {
  for (int64_t sequence = 0; sequence < batch.sequence_count; ++sequence) {
    const SequenceSchedule schedule = DivideRows(sequence);
    total_cost_ += EstimateBlockCost(schedule) *
                   static_cast<double>(schedule.block_count * shape_.kv_head_count);
  }
  totals_ = SumSequences();
  while (part_count > 1 && max_group_head_count_ > 1 &&
         totals_.item_count < kMinItemsPerPart * part_count) {
    max_group_head_count_ = DivideRoundingUp<int64_t>(max_group_head_count_, 2);
    totals_ = SumSequences();
  }
}

SequenceSchedule Scheduler::DivideRows(int64_t sequence) const {
  SequenceSchedule schedule = {};
  schedule.query_count = GetQueryCount(batch_, sequence);
  schedule.key_count = GetKeyCount(batch_, sequence);
  const int64_t row_count = schedule.query_count * shape_.GetGroupSize();
  if (row_count == 0) return schedule;
  constexpr auto kRowBlock = static_cast<int64_t>(kPackedRowBlock);
  const auto row_float_count =
      static_cast<int64_t>(shape_.GetQueryStride() + shape_.GetOutputStride());
  const int64_t max_row_count =
      std::min(kMaxPackedItemRowCount, kMaxItemFloatCount / row_float_count);
  const int64_t even_row_count =
      DivideRoundingUp(row_count, DivideRoundingUp(row_count, max_row_count));
  schedule.block_row_count = std::min(RoundUp(even_row_count, kRowBlock), row_count);
  schedule.block_count = DivideRoundingUp(row_count, schedule.block_row_count);
  return schedule;
}

int64_t Scheduler::CountBlockKeys(const SequenceSchedule& schedule) const {
  if (band_.window == 0) return schedule.key_count;
  // A block may begin and end inside a token.
  const int64_t token_count =
      std::min(schedule.block_row_count / shape_.GetGroupSize() + 2, schedule.query_count);
  return std::min(schedule.key_count, (band_.is_causal ? 1 : 2) * band_.window + token_count - 1);
}

double Scheduler::EstimateBlockCost(const SequenceSchedule& schedule) const {
  return static_cast<double>((schedule.block_row_count + kKeyCostInRows) *
                             CountBlockKeys(schedule));
}

SequenceSchedule Scheduler::ScheduleSequence(int64_t sequence, Totals& totals) const {
  SequenceSchedule schedule = DivideRows(sequence);
  schedule.first_token = totals.token_count;
  schedule.first_entry = totals.entry_count;
  schedule.first_item = totals.item_count;
  schedule.first_counter = totals.counter_count;
  schedule.first_partial_row = totals.partial_row_count;
  if (schedule.query_count == 0) return schedule;

  const bool is_packed = schedule.block_row_count >= kMinPackedRowCount;
  const int64_t head_limit =
      is_packed
          ? 1
          : std::min(max_group_head_count_, kMaxDirectItemRowCount / schedule.block_row_count);
  schedule.group_head_count =
      DivideRoundingUp(shape_.kv_head_count, DivideRoundingUp(shape_.kv_head_count, head_limit));
  schedule.group_count = DivideRoundingUp(shape_.kv_head_count, schedule.group_head_count);

  const int64_t key_count = std::max<int64_t>(CountBlockKeys(schedule), 1);
  const double cost_fraction = EstimateBlockCost(schedule) / std::max(total_cost_, 1.0);
  const double target_count =
      is_packed ? kTargetSplitCount
                : std::max(kTargetSplitCount,
                           kTargetDirectSplitCount * static_cast<double>(shape_.kv_head_count));
  const int64_t requested_split_count = std::min(
      static_cast<int64_t>(cost_fraction * target_count),
      key_count / std::max(kMinSplitKeyCount, kMinSplitKeysPerRow * schedule.block_row_count));
  schedule.split_key_count =
      RoundUp(DivideRoundingUp(key_count, std::max<int64_t>(requested_split_count, 1)),
              static_cast<int64_t>(kMaxGranule));
  schedule.split_count = DivideRoundingUp(key_count, schedule.split_key_count);

  totals.token_count += schedule.query_count;
  totals.entry_count += entries_.CountEntries(schedule.key_count);
  totals.item_count += schedule.block_count * schedule.group_count * schedule.split_count;
  totals.max_item_row_count =
      std::max(totals.max_item_row_count, schedule.block_row_count * schedule.group_head_count);
  if (schedule.split_count > 1) {
    totals.counter_count += schedule.block_count * shape_.kv_head_count;
    totals.partial_row_count += schedule.split_count * schedule.query_count * shape_.head_count;
  }
  return schedule;
}

Scheduler::Totals Scheduler::SumSequences() const {
  Totals totals;
  for (int64_t sequence = 0; sequence < batch_.sequence_count; ++sequence)
    ScheduleSequence(sequence, totals);
  return totals;
}

void Scheduler::AllocateArrays(BumpAllocator& allocator, Workspace& workspace) const {
  BumpAllocator scratch_sizer(nullptr);
  Scratch(shape_, static_cast<size_t>(totals_.max_item_row_count), batch_.segment_count != 0,
          scratch_sizer);
  allocator.Allocate<Workspace>(1);
  workspace.sequences =
      allocator.Allocate<SequenceSchedule>(static_cast<size_t>(batch_.sequence_count));
  workspace.segments = allocator.Allocate<Segment>(static_cast<size_t>(batch_.segment_count));
  workspace.entries = allocator.Allocate<int64_t>(static_cast<size_t>(totals_.entry_count));
  workspace.split_counters =
      allocator.Allocate<std::atomic<int32_t>>(static_cast<size_t>(totals_.counter_count));
  workspace.has_part_started =
      allocator.Allocate<std::atomic<bool>>(static_cast<size_t>(part_count_));
  workspace.partial_states = allocator.Allocate<float>(
      static_cast<size_t>(totals_.partial_row_count) * shape_.GetStateStride());
  workspace.scratch_bytes_per_part = scratch_sizer.byte_count();
  workspace.scratch =
      allocator.Allocate<char>(scratch_sizer.byte_count() * static_cast<size_t>(part_count_));
  workspace.byte_count = allocator.byte_count();
}

size_t Scheduler::GetWorkspaceSize() const {
  BumpAllocator sizer(nullptr);
  Workspace unused;
  AllocateArrays(sizer, unused);
  return sizer.byte_count() + kCacheLineBytes - 1;
}

void Scheduler::WriteWorkspace(const Isa& isa, const BatchExtents& extents, void* memory) const {
  Workspace& workspace = *new (LocateWorkspace(memory)) Workspace();
  BumpAllocator allocator(reinterpret_cast<char*>(&workspace));
  AllocateArrays(allocator, workspace);
  workspace.self = &workspace;
  workspace.isa = &isa;
  workspace.kernels = &GetKernelTable(isa.target);
  workspace.shape = shape_;
  workspace.extents = extents;
  workspace.band = band_;
  workspace.mask = LowerMask(extents.max_key_count != 0 ? batch_.mask : nullptr);
  workspace.key_lookup = entries_.lookup;
  workspace.keys_per_entry = entries_.keys_per_entry;
  workspace.needs_plan = batch_.segment_count != 0;
  workspace.segment_count = LowerSegments(batch_, workspace.segments);
  workspace.part_count = part_count_;
  workspace.item_count = totals_.item_count;
  workspace.max_item_row_count = totals_.max_item_row_count;
  std::uninitialized_value_construct_n(workspace.split_counters, totals_.counter_count);
  std::uninitialized_value_construct_n(workspace.has_part_started, part_count_);

  Totals totals;
  for (int64_t sequence = 0; sequence < batch_.sequence_count; ++sequence) {
    const int64_t first_entry = totals.entry_count;
    workspace.sequences[sequence] = ScheduleSequence(sequence, totals);
    for (int64_t i = first_entry; i < totals.entry_count; ++i)
      workspace.entries[i] = entries_.Read(sequence, i - first_entry);
  }
}

}  // namespace simdrope::attention
