// One tensor of a checked call as plain data: its addresses, its stages and its schedule.
#ifndef SIMDROPE_RUN_PIPELINE_H_
#define SIMDROPE_RUN_PIPELINE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/types.h"
#include "kernels/kernel_table.h"
#include "run/token_block.h"
#include "simdrope/simdrope.h"
#include "tuning.h"

namespace simdrope {

// Slot s is row s % page_size of page s / page_size.
struct JobSlots {
  const void* values;  // null if there are none
  bool is_64_bit;
  TokenStrides strides;
  int64_t page_size;  // 0 if all rows are evenly spaced across pages, which avoids a division
};

// A tensor with a scale but no norm is lowered to a norm whose scope is kNone.
struct JobNorm {
  enum Scope : uint8_t { kNone, kHead, kToken };

  Scope scope;  // what each root mean square covers
  RmsParams rms;
  const void* weights;  // may be null, as may the biases
  const void* biases;
  simdrope_type type;
  bool add_one;
  bool per_head;  // each head has separate weights and biases
};

// The capacity of the fp32 buffer between two stages. It holds at least one head.
inline constexpr size_t kMaxTileFloats =
    std::max<size_t>(Tuning::kTileFloats, SIMDROPE_MAX_NORM_HEAD_DIM);

enum class Stage : uint8_t {
  kConvert,
  kCenter,  // subtracts each head's mean; never the last stage
  kNorm,
  kRotate,         // and converts the elements outside the rotary slice
  kNormAndRotate,  // both in one pass, for weights that the heads share and no biases
  kHadamard,       // from fp32 to fp32
  kQuantize,       // from fp32
  kDequantize,     // to fp32
};

enum class StoreMode : uint8_t {
  kCached,
  kNonTemporal,    // the kernel itself uses non-temporal stores
  kWriteCombined,  // a LineWriter buffers whole cache lines for non-temporal stores
  kStrided,        // through a Transposer, because a head's elements are not adjacent
};

// The traversal order, prefetch distance, tile size and store mode of one pipeline.
struct Schedule {
  size_t group_head_count;      // heads that are processed together for each token block
  ptrdiff_t prefetch_distance;  // in bytes
  size_t tile_capacity;         // in elements; a tile always holds at least one head
  StoreMode store_mode;
};

// The addresses, stages and schedule of one tensor. The first stage reads the source and the last
// writes the destination; between two stages, the heads are in an fp32 buffer.
struct Pipeline {
  static constexpr size_t kMaxStages = 6;

  const char* src;
  char* dst;
  // In bytes. For a cache, `sequence` is the page stride and `token` is the row stride.
  TokenStrides src_strides, dst_strides;
  ptrdiff_t src_head_stride, dst_head_stride;
  ptrdiff_t dst_element_stride;  // 0 if a head's elements are adjacent
  size_t head_count;
  size_t head_dim;
  size_t rotary_offset;
  simdrope_type src_type, dst_type;

  // The most common pipeline, a rotation of whole heads, needs only `kernel` and no stages.
  bool is_one_kernel;
  RotateKernel kernel;
  Stage stages[kMaxStages];
  size_t stage_count;
  Schedule schedule;
  JobSlots slots;
  // For the stages that need them:
  JobNorm norm;
  size_t hadamard;
  float cache_scale;

  bool IsInPlace() const { return src == dst; }
  // Whether the norm covers all heads of a token. If so, they are processed by one part, in one
  // group.
  bool HasTokenNorm() const { return !is_one_kernel && norm.scope == JobNorm::kToken; }
  bool IsConversionOnly() const { return stage_count == 1 && stages[0] == Stage::kConvert; }
  bool IsRotationOnly() const {
    return is_one_kernel || (stage_count == 1 && stages[0] == Stage::kRotate);
  }
};

inline size_t GetSrcHeadBytes(const Pipeline& pipeline) {
  return static_cast<size_t>(
      CountBytes(pipeline.src_type, static_cast<int64_t>(pipeline.head_dim)));
}

inline size_t GetDstHeadBytes(const Pipeline& pipeline) {
  return static_cast<size_t>(
      CountBytes(pipeline.dst_type, static_cast<int64_t>(pipeline.head_dim)));
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_PIPELINE_H_
