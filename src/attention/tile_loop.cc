#include "attention/tile_loop.h"

#include <algorithm>
#include <cfloat>
#include <optional>

#include "attention/head_transforms.h"
#include "attention/segments.h"
#include "attention/tuning.h"

namespace simdrope::attention {
namespace {

// Products may be as coarse as the cache's type, and no coarser.
const ArithmeticKernels& SelectArithmetic(const KernelTable& kernels,
                                          const simdrope_attention& layer) {
  const bool needs_f32 = layer.keys.type == SIMDROPE_F32 || layer.values.type == SIMDROPE_F32;
  return needs_f32 || kernels.int16.multiply == nullptr ? kernels.f32 : kernels.int16;
}

const void* OffsetWords(const void* words, size_t word_count) {
  return static_cast<const int32_t*>(words) + word_count;
}

}  // namespace

TileLoop::TileLoop(const Workspace& workspace, const simdrope_attention& layer,
                   const Scratch& scratch)
    : workspace_(workspace),
      layer_(layer),
      scratch_(scratch),
      kernels_(*workspace.kernels),
      arithmetic_(SelectArithmetic(kernels_, layer)),
      granule_(2 * kernels_.get_lane_count()),
      query_stride_(workspace.shape.GetQueryStride()),
      output_stride_(workspace.shape.GetOutputStride()),
      state_stride_(workspace.shape.GetStateStride()),
      keys_(workspace, layer.keys, scratch),
      values_(workspace, layer.values, scratch) {}

// The result has one KV head. `first_row` counts over all heads.
RowSet TileLoop::Slice(const RowSet& rows, size_t first_row, size_t row_count) const {
  return {rows.sequence,
          rows.first_head + static_cast<int64_t>(first_row / rows.row_count),
          1,
          row_count,
          rows.rows + first_row,
          rows.original_queries + first_row * query_stride_,
          rows.queries + first_row * query_stride_,
          rows.states + first_row * state_stride_};
}

bool TileLoop::UsesPackedProducts(const RowSet& rows) const {
  const bool converts_keys = IsCacheType(layer_.keys.type) &&
                             (!UsesInt16() || keys_.GetInt16Kernels().multiply_keys == nullptr);
  const int64_t minimum = converts_keys ? kMinQuantizedPackedRowCount : kMinPackedRowCount;
  return arithmetic_.multiply != nullptr && rows.row_count >= static_cast<size_t>(minimum);
}

void TileLoop::Run(const RowSet& rows, KeyRange range) {
  const size_t total_row_count = rows.head_count * rows.row_count;
  if (UsesPackedProducts(rows) || keys_.NeedsStaging() || values_.NeedsStaging()) {
    for (size_t first_row = 0; first_row < total_row_count; first_row += rows.row_count)
      RunOverTiles(Slice(rows, first_row, rows.row_count), range, UsesInt16());
  } else {
    RunOverTiles(rows, range, UsesInt16());
  }
  // A NaN or an infinity can reach a row from a value that only other rows see, or from the int16
  // scale of a huge element. A row on its own in fp32 has neither, so it gives the right result.
  for (size_t row = 0; row < total_row_count; ++row) {
    if (!kernels_.are_finite(rows.states + row * state_stride_, output_stride_))
      RunOverTiles(Slice(rows, row, 1), range, /*allows_int16=*/false);
  }
}

PackedMatrix TileLoop::GetQueries(const RowSet& rows, size_t first_row, bool is_int16) const {
  if (!is_int16) return {rows.queries + first_row * query_stride_, query_stride_, nullptr};
  return {scratch_.packed_queries + first_row * query_stride_ / 2, query_stride_ / 2,
          scratch_.query_scales + first_row};
}

void TileLoop::PrepareQueries(const RowSet& rows, const PositionDeltas& deltas,
                              bool is_int16) const {
  const size_t total_row_count = rows.head_count * rows.row_count;
  // A block at a time, so that each step finds the rows in L1.
  for (size_t row = 0; row < total_row_count; row += kPackedRowBlock) {
    const size_t row_count = std::min(kPackedRowBlock, total_row_count - row);
    // Transformed queries that are read only to be packed reuse the first block of the buffer.
    const bool is_transient = is_int16 && workspace_.segment_count != 0;
    float* queries = rows.queries + (is_transient ? 0 : row * query_stride_);
    if (workspace_.segment_count != 0)
      TransformQueries(workspace_, layer_, deltas, rows.original_queries + row * query_stride_,
                       queries, row_count);
    if (is_int16)
      arithmetic_.pack_rows({queries, query_stride_, row_count, query_stride_,
                             scratch_.packed_queries + row * query_stride_ / 2, query_stride_ / 2,
                             scratch_.query_scales + row});
  }
}

void TileLoop::RunOverTiles(const RowSet& rows, KeyRange range, bool allows_int16) {
  for (size_t row = 0; row < rows.head_count * rows.row_count; ++row) {
    float* state = rows.states + row * state_stride_;
    std::fill_n(state, state_stride_, 0.0F);
    state[output_stride_] = -FLT_MAX;  // finite, so that a hidden key's score minus it is not NaN
  }
  const bool is_packed = UsesPackedProducts(rows);
  const bool has_int16_keys =
      allows_int16 && (is_packed || keys_.GetInt16Kernels().multiply_keys != nullptr);
  const int64_t end = std::min(range.end, rows.rows[rows.row_count - 1].keys.end);
  std::optional<PositionDeltas> prepared_deltas;
  for (int64_t key = std::max(range.begin, rows.rows[0].keys.begin); key < end;) {
    // All keys of a tile share their queries, so it ends where its segment does.
    const Segment segment = FindSegment(workspace_, rows.sequence, key);
    const int64_t tile_end = std::min({key + int64_t{kTileKeyCount}, segment.keys.end, end});
    TileMask tile(workspace_, key, static_cast<size_t>(tile_end - key));
    key = tile_end;
    if (!tile.ClassifyRows(rows.rows, rows.head_count * rows.row_count)) continue;
    if (prepared_deltas != segment.deltas) PrepareQueries(rows, segment.deltas, has_int16_keys);
    prepared_deltas = segment.deltas;
    if (is_packed) {
      ProcessPacked(rows, tile);
    } else {
      ProcessDirectly(rows, tile, has_int16_keys,
                      allows_int16 && values_.GetInt16Kernels().multiply_values != nullptr);
    }
  }
}

// Turns the scores of the tile's keys [first_key, first_key + key_count) into weights. The scores
// start at the first column of the scratch buffer.
void TileLoop::UpdateSoftmax(const RowSet& rows, TileMask& tile, size_t first_key,
                             size_t key_count) const {
  const SequenceSchedule& sequence = workspace_.sequences[rows.sequence];
  const int64_t key_index = tile.first_key() + static_cast<int64_t>(first_key);
  const auto make_relative = [&](size_t key) {
    return std::clamp(key, first_key, first_key + key_count) - first_key;
  };
  for (size_t i = 0; i < rows.head_count * rows.row_count; ++i) {
    const QueryRow& row = rows.rows[i];
    const float* biases = tile.GetBiases(row);
    float* state = rows.states + i * state_stride_;
    kernels_.update_softmax(
        {scratch_.scores + i * kTileKeyCount, key_count, make_relative(row.first_visible),
         make_relative(row.visible_end), biases != nullptr ? biases + first_key : nullptr,
         layer_.mask_scales != nullptr ? layer_.mask_scales[row.head] : 1, layer_.softcap,
         layer_.alibi_slopes != nullptr ? layer_.alibi_slopes[row.head] : 0,
         static_cast<float>(sequence.GetQueryIndex(row.token) - key_index), state + output_stride_,
         state + output_stride_ + 1, state, output_stride_});
  }
}

void TileLoop::ProcessDirectly(const RowSet& rows, TileMask& tile, bool has_int16_keys,
                               bool has_int16_values) {
  // The order of keys is free if no score depends on its key's index.
  const bool interleaves = tile.is_unmasked() && layer_.alibi_slopes == nullptr &&
                           !keys_.NeedsStaging() && !values_.NeedsStaging();
  const auto describe_product = [&](CacheReader& cache) {
    return DirectProduct{
        interleaves
            ? cache.ReadInterleavedTile(rows.sequence, rows.first_head, tile)
            : cache.ReadTile(rows.sequence, rows.first_head, tile, CountSubtileKeys(granule_ / 2)),
        rows.head_count,
        cache.head_stride_bytes(),
        rows.row_count,
        GetQueries(rows, 0, has_int16_keys),
        scratch_.scores,
        scratch_.tile_outputs,
        output_stride_,
        {}};
  };
  const auto get_kernels = [&](const simdrope_cache_descriptor& cache, bool is_int16) {
    return (is_int16 ? kernels_.int16 : kernels_.f32).direct[GetCacheKernelIndex(cache.type)];
  };
  DirectProduct key_product = describe_product(keys_);
  std::optional<DirectProduct> value_product;
  // The int16 product of values does not read memory in order, so the product of keys prefetches
  // the values.
  if (has_int16_values && !values_.NeedsStaging()) {
    value_product = describe_product(values_);
    key_product.prefetch = values_.ListRows(0, tile.padded_key_count());
  }
  get_kernels(layer_.keys, has_int16_keys).multiply_keys(key_product);
  UpdateSoftmax(rows, tile, 0, tile.padded_key_count());
  // Adding every subtile to the state itself would let rounding errors build up over a long
  // sequence.
  const size_t row_count = rows.head_count * rows.row_count;
  std::fill_n(scratch_.tile_outputs, row_count * output_stride_, 0.0F);
  get_kernels(layer_.values, has_int16_values)
      .multiply_values(value_product ? *value_product : describe_product(values_));
  for (size_t row = 0; row < row_count; ++row)
    kernels_.blend(rows.states + row * state_stride_, 1,
                   scratch_.tile_outputs + row * output_stride_, 1, output_stride_);
}

// A granule of keys at a time, so that the converted rows stay in L1 until they are transposed.
void TileLoop::PackKeys(const CacheRows& keys) const {
  const size_t stride = scratch_.tile_stride;
  const size_t element_count = RoundUp(keys.element_count, granule_);
  for (size_t key = 0; key < keys.key_count; key += granule_) {
    keys_.LoadRows({keys.rows + key, granule_, keys.element_count, keys.repeated_bytes},
                   scratch_.float_tile);
    const void* words = scratch_.float_tile;
    if (UsesInt16()) {
      // The buffer of the values is free until PackValues.
      arithmetic_.pack_rows({scratch_.float_tile, stride, granule_, element_count,
                             scratch_.packed_values, stride, scratch_.key_scales + key});
      words = scratch_.packed_values;
    }
    workspace_.isa->kernels->transpose[sizeof(float) / 2](
        {static_cast<const char*>(words), reinterpret_cast<char*>(scratch_.packed_keys + key),
         static_cast<ptrdiff_t>(stride * sizeof(float)), kPackedKeyStride * sizeof(float), granule_,
         UsesInt16() ? element_count / 2 : keys.element_count});
  }
}

PackedMatrix TileLoop::PackValues(const CacheRows& values) const {
  const size_t stride = scratch_.tile_stride;
  values_.LoadRows(values, scratch_.float_tile);
  if (UsesInt16() &&
      arithmetic_.pack_columns({scratch_.float_tile, stride, values.key_count, values.element_count,
                                scratch_.packed_values, stride, scratch_.value_scales})) {
    return {scratch_.packed_values, stride, scratch_.value_scales};
  }
  return {scratch_.float_tile, stride, nullptr};
}

void TileLoop::ProcessPacked(const RowSet& rows, TileMask& tile) {
  PackKeys(keys_.ReadTile(rows.sequence, rows.first_head, tile, kTileKeyCount));
  const PackedMatrix values =
      PackValues(values_.ReadTile(rows.sequence, rows.first_head, tile, kTileKeyCount));
  for (size_t row = 0; row < rows.row_count; row += kPackedRowBlock)
    ProcessPackedBlock(rows, row, tile, values);
}

void TileLoop::ProcessPackedBlock(const RowSet& rows, size_t first_row, TileMask& tile,
                                  PackedMatrix values) const {
  const RowSet block =
      Slice(rows, first_row, std::min(kPackedRowBlock, rows.row_count - first_row));
  // Each block prefetches its share of the next tile.
  const size_t first_prefetch =
      tile.padded_key_count() + first_row * kTileKeyCount / rows.row_count;
  const size_t prefetch_end =
      tile.padded_key_count() + (first_row + block.row_count) * kTileKeyCount / rows.row_count;
  // Only the granules in which some row sees a key.
  size_t first_key = kTileKeyCount;
  size_t end_key = 0;
  for (const QueryRow* row = block.rows; row != block.rows + block.row_count; ++row) {
    if (row->first_visible == row->visible_end) continue;
    first_key = std::min(first_key, row->first_visible);
    end_key = std::max(end_key, row->visible_end);
  }
  if (end_key == 0) return;
  first_key &= ~(granule_ - 1);
  const size_t key_count = (end_key - first_key + granule_ - 1) & ~(granule_ - 1);

  const auto head_dim = static_cast<size_t>(workspace_.shape.head_dim);
  arithmetic_.multiply(
      {GetQueries(rows, first_row, UsesInt16()),
       {scratch_.packed_keys + first_key, kPackedKeyStride, scratch_.key_scales + first_key},
       scratch_.scores,
       kTileKeyCount,
       block.row_count,
       key_count,
       UsesInt16() ? RoundUp(head_dim, granule_) / 2 : RoundUp(head_dim, granule_ / 2),
       /*accumulates=*/false,
       keys_.ListRows(first_prefetch, prefetch_end)});
  UpdateSoftmax(block, tile, first_key, key_count);

  PackedMatrix weights = {scratch_.scores, kTileKeyCount, nullptr};
  const bool has_int16_values = values.scales != nullptr;
  const size_t keys_per_word = has_int16_values ? 2 : 1;
  if (has_int16_values) {
    weights = {scratch_.packed_weights, kTileKeyCount / 2, scratch_.weight_scales};
    arithmetic_.pack_rows({scratch_.scores, kTileKeyCount, block.row_count, key_count,
                           scratch_.packed_weights, weights.stride, scratch_.weight_scales});
  }
  values.words = OffsetWords(values.words, first_key / keys_per_word * values.stride);
  (has_int16_values ? arithmetic_ : kernels_.f32)
      .multiply({weights, values, block.states, state_stride_, block.row_count,
                 RoundUp(static_cast<size_t>(workspace_.shape.value_head_dim), granule_ / 2),
                 key_count / keys_per_word, /*accumulates=*/true,
                 values_.ListRows(first_prefetch, prefetch_end)});
}

}  // namespace simdrope::attention
