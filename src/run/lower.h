// Lowers a checked call that has tokens to a job and its pipelines.
#ifndef SIMDROPE_RUN_LOWER_H_
#define SIMDROPE_RUN_LOWER_H_

#include <cstddef>
#include <cstdint>

#include "check/call.h"
#include "common/types.h"
#include "run/job.h"
#include "run/lower_stages.h"
#include "run/schedule.h"
#include "run/select_kernels.h"

namespace simdrope {

// A dimension of size 1 may have any stride, so 0 is used instead.
inline int64_t GetEffectiveStride(int64_t count, int64_t stride) { return count == 1 ? 0 : stride; }

inline TokenStrides LowerStrides(const Call& call, int64_t batch_stride, int64_t token_stride) {
  const ptrdiff_t sequence = GetEffectiveStride(call.batch_size, batch_stride);
  if (call.token_count == 1) return {0, sequence};
  return {sequence, token_stride};
}

inline TokenStrides LowerToBytes(const Call& call, const simdrope_strides& strides,
                                 simdrope_type type) {
  const TokenStrides element_strides = LowerStrides(call, strides.batch, strides.token);
  return {CountBytes(type, element_strides.sequence), CountBytes(type, element_strides.token)};
}

inline JobPositions LowerPositions(const Call& call) {
  const simdrope_positions& positions = *call.positions;
  const bool has_ids = positions.kind == SIMDROPE_IDS;
  const int64_t step =
      call.token_count == 1 || has_ids || positions.kind == SIMDROPE_CONSTANT ? 0 : 1;
  if (!HasValues(positions)) return {nullptr, SIMDROPE_I64, {}, 0, 1, positions.start, step};
  return {positions.values,
          positions.type,
          LowerStrides(call, positions.batch_stride, has_ids ? positions.token_stride : 0),
          positions.axis_stride,
          CountAxes(call),
          0,
          step};
}

inline JobTable LowerTable(const Call& call, const simdrope_table& table, bool is_output) {
  return {&call.plan->kernels->table[GetElementTypeIndex(table.type)],
          {const_cast<void*>(table.cos), const_cast<void*>(table.sin), table.element_stride,
           table.repeat_offset},
          LowerStrides(call, table.batch_stride, is_output ? table.row_stride : 0),
          is_output ? 0 : table.row_stride};
}

// A job with the call's tokens and positions, and no heads yet.
inline Job LowerTokens(const Call& call) {
  const simdrope_plan& plan = *call.plan;
  return {{&plan, plan.pair_count},
          call.token_count == 1 ? 1 : call.batch_size,
          call.token_count == 1 ? call.batch_size : call.token_count,
          LowerPositions(call),
          &plan.angle_scales[call.is_shift ? 1 : 0][call.direction - SIMDROPE_FORWARD],
          call.table != nullptr ? LowerTable(call, *call.table, /*is_output=*/false) : JobTable{},
          call.is_shift,
          call.part,
          call.part_count,
          /*head_count=*/0,
          /*is_large=*/false,
          /*allows_non_temporal=*/false,
          Tuning::kAnglePairs};
}

// Lowers the slots and strides of a tensor whose destination is a cache.
inline void LowerSlots(const Call& call, const simdrope_tensor& tensor, Pipeline& pipeline) {
  const simdrope_slots& slots = *tensor.slots;
  const simdrope_dst_format& cache = tensor.dst_format;
  const ptrdiff_t page_stride =
      CountBytes(tensor.dst_type, GetEffectiveStride(cache.page_count, tensor.dst_strides.batch));
  const ptrdiff_t row_stride =
      cache.page_size == 1 ? page_stride : CountBytes(tensor.dst_type, tensor.dst_strides.token);
  const bool has_uniform_row_stride =
      cache.page_count == 1 || page_stride == cache.page_size * row_stride;
  pipeline.dst_strides = {page_stride, row_stride};
  // A shift reads the cache itself.
  pipeline.src_strides = call.is_shift ? TokenStrides{page_stride, row_stride}
                                       : LowerToBytes(call, tensor.src_strides, tensor.src_type);
  pipeline.slots = {slots.values, slots.type == SIMDROPE_I64,
                    LowerStrides(call, slots.batch_stride, slots.token_stride),
                    has_uniform_row_stride ? 0 : cache.page_size};
}

inline void LowerAddresses(const Call& call, const simdrope_tensor& tensor, Pipeline& pipeline) {
  pipeline.src = static_cast<const char*>(tensor.src);
  pipeline.dst = static_cast<char*>(tensor.dst);
  pipeline.src_head_stride =
      CountBytes(tensor.src_type, GetEffectiveStride(tensor.heads, tensor.src_strides.head));
  pipeline.dst_head_stride =
      CountBytes(tensor.dst_type, GetEffectiveStride(tensor.heads, tensor.dst_strides.head));
  pipeline.dst_element_stride =
      tensor.dst_element_stride == 1
          ? 0
          : CountBytes(tensor.dst_type,
                       GetEffectiveStride(tensor.head_dim, tensor.dst_element_stride));
  pipeline.head_count = static_cast<size_t>(tensor.heads);
  pipeline.head_dim = static_cast<size_t>(tensor.head_dim);
  pipeline.rotary_offset = static_cast<size_t>(tensor.rotary_offset);
  pipeline.src_type = tensor.src_type;
  pipeline.dst_type = tensor.dst_type;
  if (tensor.slots != nullptr) return LowerSlots(call, tensor, pipeline);
  pipeline.slots.values = nullptr;
  pipeline.src_strides = LowerToBytes(call, tensor.src_strides, tensor.src_type);
  pipeline.dst_strides = LowerToBytes(call, tensor.dst_strides, tensor.dst_type);
}

inline bool IsWholeHeadRotation(const Job& job, const simdrope_tensor& tensor) {
  const size_t pair_count = job.rotation.pair_count;
  return IsRotationOnly(tensor) && HasRotateKernel(tensor.src_type, tensor.dst_type) &&
         static_cast<size_t>(tensor.head_dim) == 2 * pair_count &&
         pair_count <= Tuning::kAnglePairs;
}

// The tensor must have at least one head.
inline void LowerTensor(const Call& call, const Job& job, const simdrope_tensor& tensor,
                        bool rotates_whole_heads, Pipeline& pipeline) {
  LowerAddresses(call, tensor, pipeline);
  pipeline.is_one_kernel = rotates_whole_heads;
  if (!rotates_whole_heads || job.is_large) LowerStages(call, tensor, pipeline);
  pipeline.schedule = SelectSchedule(job, pipeline);
  if (pipeline.schedule.store_mode == StoreMode::kWriteCombined) pipeline.is_one_kernel = false;
  if (pipeline.is_one_kernel)
    pipeline.kernel = SelectTensorKernels(*job.rotation.plan, pipeline.schedule.store_mode,
                                          tensor.src_type, tensor.dst_type)
                          .rotate[GetPairingIndex(*job.rotation.plan)];
}

inline Job LowerCall(const Call& call) {
  Job job = LowerTokens(call);
  // Trailing pairs of frequency zero are skipped, unless an amplitude or a table could change them.
  if (call.table == nullptr && (call.plan->amplitude == 1 || call.is_shift))
    job.rotation.pair_count = call.plan->rotated_pair_count;
  uint64_t token_bytes = 0;
  for (const simdrope_tensor* tensor = call.tensors; tensor != call.tensors + call.tensor_count;
       ++tensor) {
    const auto head_count = static_cast<uint64_t>(tensor->heads);
    job.head_count += head_count;
    if (tensor->dst_element_stride != 1 && job.CountTokens() != 1)
      job.angle_pair_capacity = Tuning::kTransposedAnglePairs;
    if (head_count == 0) continue;  // its head_dim may be anything
    token_bytes +=
        head_count * static_cast<uint64_t>(CountBytes(tensor->src_type, tensor->head_dim));
    if (tensor->src != tensor->dst)
      token_bytes +=
          head_count * static_cast<uint64_t>(CountBytes(tensor->dst_type, tensor->head_dim));
  }
  job.is_large =
      job.CountTokens() != 1 && job.CountTokens() * token_bytes >= Tuning::kLargeCallBytes;
  job.allows_non_temporal = job.is_large && !call.is_shift && !call.keep_in_cache &&
                            call.plan->kernels->write_lines != nullptr;
  return job;
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_LOWER_H_
