// A call as plain data. Everything in it is checked, and nothing points to the caller's structs.
#ifndef SIMDROPE_RUN_JOB_H_
#define SIMDROPE_RUN_JOB_H_

#include <cstddef>
#include <cstdint>

#include "kernels/kernel_table.h"
#include "plan/plan.h"
#include "run/token_block.h"
#include "simdrope/simdrope.h"

namespace simdrope {

// The position of token t is its entry in `values` (or `start`, if `values` is null) plus t * step.
struct JobPositions {
  const void* values;
  simdrope_type type;
  TokenStrides strides;
  ptrdiff_t axis_stride;
  int64_t axis_count;  // the number of axes with separate values
  int64_t start;
  int64_t step;
};

struct JobTable {
  const TableKernels* kernels;  // null if there is no table
  TableColumns columns;
  TokenStrides strides;  // in elements
  ptrdiff_t row_stride;  // between consecutive positions; 0 in a table that is being filled
};

// The fields of a job that the stages need.
struct Rotation {
  const simdrope_plan* plan;
  size_t pair_count;  // pairs that are rotated; the plan's other pairs are copied
};

// The state that a call's pipelines share. Pass it only to inline functions. If its address
// escapes, the compiler keeps it in memory and stops treating its fields as constants.
struct Job {
  Rotation rotation;
  // Both are positive. A batch of one-token sequences becomes one sequence, so that its token
  // blocks are long.
  int64_t sequence_count, token_count;
  JobPositions positions;
  const AngleScale* angle_scale;
  JobTable table;
  bool skips_zero_deltas;  // tokens whose coordinates are all 0 are not rotated
  int part, part_count;
  uint64_t head_count;  // summed over all pipelines
  bool is_large;        // too large for the CPU's caches
  bool allows_non_temporal;
  size_t angle_pair_capacity;  // the maximum number of pairs in a token block, over all its tokens

  uint64_t CountTokens() const {
    return static_cast<uint64_t>(sequence_count) * static_cast<uint64_t>(token_count);
  }
};

}  // namespace simdrope

#endif  // SIMDROPE_RUN_JOB_H_
