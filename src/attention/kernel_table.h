// The attention kernels that every ISA implements. Arguments are already checked.
//
// Scores are laid out as [query row][key], and outputs as [query row][element]. Strides count
// 32-bit words unless their name says bytes. A vector has `lane_count` floats, and a granule is two
// vectors. Key counts are whole granules, and element counts whole vectors.
#ifndef SIMDROPE_ATTENTION_KERNEL_TABLE_H_
#define SIMDROPE_ATTENTION_KERNEL_TABLE_H_

#include <cstddef>
#include <cstdint>

#include "simdrope/attention.h"

namespace simdrope::attention {

// Keys for each step of the online softmax.
inline constexpr size_t kTileKeyCount = 128;
// The granule of the widest vector that the kernels use.
inline constexpr size_t kMaxGranule = 32;

// A direct product reads the rows of this many keys side by side.
constexpr size_t CountSubtileKeys(size_t lane_count) { return lane_count < 8 ? 8 : lane_count; }

// A softmax weight is 0 if its score is this far below the maximum, which keeps products normal.
inline constexpr float kMinExponent = -60;

// If a head is not whole vectors, its last vector ends where the head does, and so repeats this
// many elements of the one before. Queries have zeros in those lanes, and outputs discard them.
constexpr size_t CountRepeatedLanes(size_t head_dim, size_t lane_count) {
  return head_dim < lane_count ? 0 : (lane_count - head_dim % lane_count) % lane_count;
}

// Rows of a cache, each with adjacent elements.
struct CacheRows {
  // The first head of each key. For a direct product one more subtile follows, to prefetch.
  const char* const* rows;
  size_t key_count;
  size_t element_count;      // includes the repeated ones
  ptrdiff_t repeated_bytes;  // see CountRepeatedLanes
};

// A row-major matrix of 32-bit words. A word is a float, or two adjacent int16 of the inner
// dimension.
struct PackedMatrix {
  const void* words;
  size_t stride;
  const float* scales;  // int16 only: of each row of a left operand, or each column of a right one
};

// Rows of a cache that are needed next.
struct PrefetchList {
  const char* const* rows;
  size_t row_count, row_bytes;
  ptrdiff_t head_stride_bytes;
};

// A product of a few query rows with the cache itself, for each of several KV heads. The matrices
// have `row_count` rows for each head.
struct DirectProduct {
  CacheRows cache;
  size_t head_count;
  ptrdiff_t head_stride_bytes;
  size_t row_count;
  PackedMatrix queries;
  float* scores;  // with a stride of kTileKeyCount
  float* outputs;
  size_t output_stride;
  // For a product of keys: the values' rows to prefetch, or none.
  PrefetchList prefetch;
};

// For one type of cache. fp8 and int8 are read without the cache's scale.
struct DirectKernels {
  // scores = queries * transpose(cache).
  void (*multiply_keys)(const DirectProduct& product);
  // outputs = scores * cache. The outputs must be zeros beforehand.
  void (*multiply_values)(const DirectProduct& product);
};

// F32, F16, BF16, Q8_0, Q4_0, F8_E4M3 and I8.
inline constexpr size_t kCacheKernelCount = 7;
constexpr size_t GetCacheKernelIndex(simdrope_type type) {
  return static_cast<size_t>(type < SIMDROPE_Q8_0 ? type - SIMDROPE_F32 : type - SIMDROPE_Q8_0 + 3);
}

// result = left * right, or result += left * right.
struct MatrixProduct {
  PackedMatrix left, right;
  float* result;
  size_t result_stride;
  size_t row_count, column_count;
  size_t word_count;  // of the inner dimension
  bool accumulates;
  PrefetchList prefetch;  // spread over the product, because a burst of prefetches would stall
};

// Converts fp32 to int16 pairs, with a scale for each row or column. The inner dimension is whole
// granules.
struct Packing {
  const float* src;
  size_t src_stride;
  size_t row_count, column_count;
  int32_t* dst;
  size_t dst_stride;
  float* scales;  // ends in padding, up to a whole vector
};

struct ArithmeticKernels {
  // For few query rows. int16 has them only for caches of integers whose heads are whole blocks.
  DirectKernels direct[kCacheKernelCount];
  // For many query rows, whose operands are converted once for all of them.
  void (*multiply)(const MatrixProduct& product);
  // Both are null for fp32.
  void (*pack_rows)(const Packing& packing);
  // Packs nothing and returns false if the rows' lengths differ too much to share the columns'
  // scales.
  bool (*pack_columns)(const Packing& packing);
};

struct MaskSummary {
  bool has_visible_key;
  bool has_bias;  // some key is hidden, or has a value other than 0
};

// One query row's scores for one tile, and the state of its online softmax.
struct SoftmaxRow {
  float* scores;  // become weights
  size_t key_count;
  size_t first_visible, visible_end;
  const float* biases;  // null for none; -infinity hides a key
  float bias_scale;
  float softcap;  // 0 for none
  float alibi_slope;
  float query_index;  // relative to the first key
  float* maximum;
  float* sum;
  float* output;
  size_t element_count;
};

// F32, F16, BF16 and BOOL.
inline constexpr size_t kMaskKernelCount = 4;
constexpr size_t GetMaskKernelIndex(simdrope_type type) {
  return static_cast<size_t>(type == SIMDROPE_BOOL ? 3 : type - SIMDROPE_F32);
}

struct KernelTable {
  size_t (*get_lane_count)();
  // Converts each row to fp32, and pads it with zeros to whole granules.
  void (*load_rows[kCacheKernelCount])(const CacheRows& cache, float* dst, size_t dst_stride);
  // `multiply` is null where the ISA lacks an arithmetic. The scalar reference lacks both.
  ArithmeticKernels f32, int16;
  // Converts any number of mask values to fp32 biases. If `is_visible` is not null, it sets the
  // entries of visible keys to 1 and leaves the others. Both arrays end in a vector of padding.
  MaskSummary (*load_mask[kMaskKernelCount])(const void* mask, size_t key_count, float* biases,
                                             float* is_visible);
  void (*update_softmax)(const SoftmaxRow& row);
  // dst = dst * dst_factor + src * src_factor. `src` may be null, for zeros.
  void (*blend)(float* dst, float dst_factor, const float* src, float src_factor,
                size_t element_count);
  bool (*are_finite)(const float* values, size_t element_count);
};

// The kernels of a Highway target that this build has; for 0, those of the scalar reference.
const KernelTable& GetKernelTable(int64_t target);

extern const KernelTable kReferenceKernelTable;

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_KERNEL_TABLE_H_
