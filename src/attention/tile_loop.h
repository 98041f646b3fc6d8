// Runs the online softmax of some query rows over a range of keys, a tile at a time.
#ifndef SIMDROPE_ATTENTION_TILE_LOOP_H_
#define SIMDROPE_ATTENTION_TILE_LOOP_H_

#include <cstddef>
#include <cstdint>

#include "attention/cache_reader.h"
#include "attention/scratch.h"
#include "attention/tile_mask.h"
#include "attention/workspace.h"

namespace simdrope::attention {

// `row_count` rows for each of `head_count` KV heads. The arrays go head by head.
struct RowSet {
  int64_t sequence;
  int64_t first_head;
  size_t head_count, row_count;
  QueryRow* rows;
  float* original_queries;  // scaled
  float* queries;           // also transformed; see TransformQueries
  float* states;
};

class TileLoop {
 public:
  TileLoop(const Workspace& workspace, const simdrope_attention& layer, const Scratch& scratch);

  // Sets each row's state to its partial result over those keys of `range` that it sees.
  void Run(const RowSet& rows, KeyRange range);

 private:
  RowSet Slice(const RowSet& rows, size_t first_row, size_t row_count) const;
  void RunOverTiles(const RowSet& rows, KeyRange range, bool allows_int16);
  void PrepareQueries(const RowSet& rows, const PositionDeltas& deltas, bool is_int16) const;
  void UpdateSoftmax(const RowSet& rows, TileMask& tile, size_t first_key, size_t key_count) const;
  void ProcessDirectly(const RowSet& rows, TileMask& tile, bool has_int16_keys,
                       bool has_int16_values);
  void PackKeys(const CacheRows& keys) const;
  PackedMatrix PackValues(const CacheRows& values) const;
  void ProcessPacked(const RowSet& rows, TileMask& tile);
  void ProcessPackedBlock(const RowSet& rows, size_t first_row, TileMask& tile,
                          PackedMatrix values) const;
  PackedMatrix GetQueries(const RowSet& rows, size_t first_row, bool is_int16) const;
  bool UsesPackedProducts(const RowSet& rows) const;
  bool UsesInt16() const { return arithmetic_.pack_rows != nullptr; }

  const Workspace& workspace_;
  const simdrope_attention& layer_;
  const Scratch& scratch_;
  const KernelTable& kernels_;
  const ArithmeticKernels& arithmetic_;
  size_t granule_;
  size_t query_stride_, output_stride_, state_stride_;
  CacheReader keys_, values_;
};

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_TILE_LOOP_H_
