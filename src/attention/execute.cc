#include "attention/execute.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "attention/head_transforms.h"
#include "attention/scratch.h"
#include "attention/segments.h"
#include "attention/tile_loop.h"

namespace simdrope::attention {
namespace {

float GetCacheScale(const simdrope_cache_descriptor& cache) {
  return cache.scale == SIMDROPE_UNSTATED ? 1 : cache.scale;
}

// A token's indices in the query or the output.
struct TokenIndex {
  int64_t sequence, token;
};

class ItemExecutor {
 public:
  ItemExecutor(const Workspace& workspace, const simdrope_attention& layer, const Scratch& scratch)
      : workspace_(workspace),
        layer_(layer),
        scratch_(scratch),
        shape_(workspace.shape),
        conversions_(*workspace.isa->kernels),

        tile_loop_(workspace, layer, scratch) {}

  void Execute(int64_t item) {
    const SequenceSchedule* sequences = workspace_.sequences;
    const SequenceSchedule& schedule = std::upper_bound(
        sequences, sequences + workspace_.extents.sequence_count, item,
        [](int64_t index, const SequenceSchedule& other) { return index < other.first_item; })[-1];
    item -= schedule.first_item;
    // A causal sequence's last rows see the most keys, so they go first.
    const int64_t block =
        schedule.block_count - 1 - item / schedule.split_count / schedule.group_count;
    const int64_t first_head =
        item / schedule.split_count % schedule.group_count * schedule.group_head_count;
    const int64_t split = item % schedule.split_count;
    const int64_t first_row = block * schedule.block_row_count;
    const int64_t sequence_row_count = schedule.query_count * shape_.GetGroupSize();

    RowSet rows = {
        &schedule - sequences,
        first_head,
        static_cast<size_t>(std::min(schedule.group_head_count, shape_.kv_head_count - first_head)),
        static_cast<size_t>(std::min(schedule.block_row_count, sequence_row_count - first_row)),
        scratch_.rows,
        scratch_.original_queries,
        scratch_.queries,
        scratch_.states};
    LoadRows(rows, first_row);
    const int64_t first_key = rows.rows[0].keys.begin + split * schedule.split_key_count;
    const KeyRange range = {
        split == 0 ? first_key : AlignToTile(workspace_, rows.sequence, first_key),
        AlignToTile(workspace_, rows.sequence, first_key + schedule.split_key_count)};
    if (schedule.split_count == 1) {
      tile_loop_.Run(rows, range);
      return StoreRows(rows, 1, 0);
    }

    // An item with several KV heads has all of the sequence's rows, so its states are adjacent.
    const size_t split_stride =
        static_cast<size_t>(schedule.query_count * shape_.head_count) * shape_.GetStateStride();
    float* const first_states = workspace_.partial_states +
                                static_cast<size_t>(schedule.first_partial_row +
                                                    first_head * sequence_row_count + first_row) *
                                    shape_.GetStateStride();
    rows.states = first_states + static_cast<size_t>(split) * split_stride;
    tile_loop_.Run(rows, range);
    std::atomic<int32_t>& counter =
        workspace_
            .split_counters[schedule.first_counter + block * shape_.kv_head_count + first_head];
    if (counter.fetch_add(1, std::memory_order_acq_rel) + 1 != schedule.split_count) return;
    counter.store(0, std::memory_order_relaxed);
    rows.states = first_states;
    StoreRows(rows, static_cast<size_t>(schedule.split_count), split_stride);
  }

 private:
  TokenIndex LocateToken(int64_t sequence, int64_t token) const {
    if (layer_.query.sequence_count != 1) return {sequence, token};
    return {0, workspace_.sequences[sequence].first_token + token};
  }

  int64_t FlattenIndex(TokenIndex index) const {
    return index.sequence * layer_.query.token_count + index.token;
  }

  static char* LocateHead(const simdrope_head_array& array, TokenIndex index, int64_t head) {
    const int64_t offset = index.sequence * array.sequence_stride +
                           index.token * array.token_stride + head * array.head_stride;
    return static_cast<char*>(array.data) + CountBytes(array.type, offset);
  }

  void LoadRows(const RowSet& rows, int64_t first_row) const {
    const SequenceSchedule& schedule = workspace_.sequences[rows.sequence];
    const simdrope_mask& mask = workspace_.mask;
    const int64_t group_size = shape_.GetGroupSize();
    const size_t stride = shape_.GetQueryStride();
    const auto head_dim = static_cast<size_t>(shape_.head_dim);
    const float scale = layer_.scale * GetCacheScale(layer_.keys);
    const auto convert =
        conversions_
            .tensor[GetElementTypeIndex(layer_.query.type)][GetElementTypeIndex(SIMDROPE_F32)]
            .convert;
    for (size_t i = 0; i < rows.head_count * rows.row_count; ++i) {
      const int64_t row_index = first_row + static_cast<int64_t>(i % rows.row_count);
      QueryRow& row = rows.rows[i];
      row.token = row_index / group_size;
      row.head = (rows.first_head + static_cast<int64_t>(i / rows.row_count)) * group_size +
                 row_index % group_size;
      row.keys = workspace_.band.GetKeyRange(schedule.GetQueryIndex(row.token), schedule.key_count);
      const int64_t mask_offset = rows.sequence * mask.sequence_stride +
                                  row.head * mask.head_stride + row.token * mask.token_stride;
      row.mask = mask.data != nullptr ? static_cast<const char*>(mask.data) +
                                            simdrope_bytes_of(mask.type, mask_offset)
                                      : nullptr;

      const TokenIndex index = LocateToken(rows.sequence, row.token);
      float* query = rows.original_queries + i * stride;
      convert(MakeHeadView(LocateHead(layer_.query, index, row.head), query), head_dim);
      std::fill(query + head_dim, query + stride, 0.0F);

      const float token_scale =
          layer_.token_scales != nullptr ? layer_.token_scales[FlattenIndex(index)] : 1;
      workspace_.kernels->blend(query, scale * token_scale, nullptr, 0, stride);
    }
    // Otherwise the tile loop does this for each segment.
    if (workspace_.segment_count == 0)
      TransformQueries(workspace_, layer_, {}, rows.original_queries, rows.queries,
                       rows.head_count * rows.row_count);
  }

  // Merges each row's splits in order, and writes its output.
  void StoreRows(const RowSet& rows, size_t split_count, size_t split_stride) const {
    const size_t stride = shape_.GetOutputStride();
    const auto convert =
        conversions_
            .tensor[GetElementTypeIndex(SIMDROPE_F32)][GetElementTypeIndex(layer_.output.type)]
            .convert;
    for (size_t i = 0; i < rows.head_count * rows.row_count; ++i) {
      const QueryRow& row = rows.rows[i];
      float* const state = rows.states + i * shape_.GetStateStride();
      const float sink = layer_.sinks != nullptr ? layer_.sinks[row.head] : -INFINITY;
      float maximum = sink;
      for (size_t split = 0; split < split_count; ++split)
        maximum = std::max(maximum, state[split * split_stride + stride]);
      const auto compute_weight = [&](float score) {
        return score == maximum ? 1 : std::exp(score - maximum);
      };

      float sum = layer_.sinks != nullptr ? compute_weight(sink) : 0;
      float factor = compute_weight(state[stride]);
      sum += factor * state[stride + 1];
      for (size_t split = 1; split < split_count; ++split) {
        const float* other = state + split * split_stride;
        const float other_factor = compute_weight(other[stride]);
        sum += other_factor * other[stride + 1];
        workspace_.kernels->blend(state, std::exchange(factor, 1.0F), other, other_factor, stride);
      }
      workspace_.kernels->blend(state, sum == 0 ? 0 : factor * GetCacheScale(layer_.values) / sum,
                                nullptr, 0, stride);
      MoveLastElements(workspace_, shape_.value_head_dim, state, 1, 0, /*is_for_kernels=*/false);
      ApplyHadamard(workspace_, layer_.values, state, 1, 0);

      const TokenIndex index = LocateToken(rows.sequence, row.token);
      convert(MakeHeadView(state, LocateHead(layer_.output, index, row.head)),
              static_cast<size_t>(shape_.value_head_dim));
      if (layer_.log_sum_exp != nullptr)
        layer_.log_sum_exp[FlattenIndex(index) * shape_.head_count + row.head] =
            maximum + std::log(sum);
    }
  }

  const Workspace& workspace_;
  const simdrope_attention& layer_;
  const Scratch& scratch_;
  const LayerShape& shape_;
  const simdrope::KernelTable& conversions_;

  TileLoop tile_loop_;
};

}  // namespace

void ExecutePart(Workspace& workspace, const simdrope_attention& layer, int part) {
  BumpAllocator allocator(workspace.scratch +
                          static_cast<size_t>(part) * workspace.scratch_bytes_per_part);
  const Scratch scratch(workspace.shape, static_cast<size_t>(workspace.max_item_row_count),
                        workspace.segment_count != 0, allocator);
  ItemExecutor executor(workspace, layer, scratch);
  const auto claim_item = [&] {
    return workspace.next_item.fetch_add(1, std::memory_order_relaxed);
  };
  for (int64_t item = claim_item(); item < workspace.item_count; item = claim_item())
    executor.Execute(item);

  if (workspace.finished_part_count.fetch_add(1, std::memory_order_acq_rel) + 1 !=
      workspace.part_count)
    return;
  workspace.next_item.store(0, std::memory_order_relaxed);
  workspace.finished_part_count.store(0, std::memory_order_relaxed);
  for (int i = 0; i < workspace.part_count; ++i)
    workspace.has_part_started[i].store(false, std::memory_order_release);
}

}  // namespace simdrope::attention
