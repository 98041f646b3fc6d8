// Fills one part's rows of a table.
#ifndef SIMDROPE_RUN_FILL_TABLE_H_
#define SIMDROPE_RUN_FILL_TABLE_H_

#include <algorithm>

#include "common/types.h"
#include "run/angles.h"

namespace simdrope {

// Whether the angle kernel can write directly into the table, which must be fp32 planes whose rows
// are a whole number of vectors.
inline bool CanComputeIntoTable(const simdrope_plan& plan, const JobTable& table) {
  const auto lane_count = static_cast<size_t>(std::max(plan.kernels->vector_bits() / 32, 1));
  return table.kernels == &plan.kernels->table[GetElementTypeIndex(SIMDROPE_F32)] &&
         table.columns.element_stride == 1 && table.columns.repeat_offset == 0 &&
         table.strides.token > 0 && plan.pair_count % lane_count == 0;
}

inline void FillTable(const Job& job, const JobTable& table) {
  const bool writes_directly = CanComputeIntoTable(*job.rotation.plan, table);
  AngleBuffer::DefaultStorage storage;
  AngleBuffer buffer(job, &storage);
  buffer.ForEachTokenBlock(
      job, ComputePartRange(job.CountTokens(), job), [&](const TokenBlock& block, Angles angles) {
        if (writes_directly) {
          const ptrdiff_t first = table.strides.GetOffset(block);
          angles.cos = static_cast<float*>(table.columns.cos) + first + angles.first_pair;
          angles.sin = static_cast<float*>(table.columns.sin) + first + angles.first_pair;
          angles.stride = static_cast<size_t>(table.strides.token);
        }
        buffer.Fill(job, block, angles);
        if (!writes_directly)
          table.kernels->write(angles, table.columns, buffer.ComputeRowOffsets(table, block, 0));
      });
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_FILL_TABLE_H_
