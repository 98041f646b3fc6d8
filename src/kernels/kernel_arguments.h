// The structs that kernels take as arguments, and their size limits.
#ifndef SIMDROPE_KERNELS_KERNEL_ARGUMENTS_H_
#define SIMDROPE_KERNELS_KERNEL_ARGUMENTS_H_

#include <cstddef>
#include <cstdint>

namespace simdrope {

inline constexpr size_t kMaxAxes = 4;

// Each pair's revolutions per position: integer + high / 2^32 + low / 2^64. All three are signed,
// so that signed multiplication handles negative positions with no correction.
struct PhaseIncrements {
  const int32_t* integer;  // needed only for fractional positions
  const int32_t* high;
  const int32_t* low;
  const int32_t* selectors;  // MakeAxisSelector(the pair's axis)
};

// The byte-shuffle indices that select this axis's int32 from a token's four coordinates.
constexpr int32_t MakeAxisSelector(size_t axis) {
  return 0x03020100 + 0x04040404 * static_cast<int32_t>(axis);
}
constexpr size_t GetSelectorAxis(int32_t selector) {
  return static_cast<size_t>(selector >> 2) % kMaxAxes;
}

// Token positions in 32.32 fixed point, indexed [token][axis].
struct Coordinates {
  enum Kind { kOneAxis, kIntegers, kFractions };  // kOneAxis sets only integer[token][0]
  static constexpr size_t kMaxTokens = 64;

  alignas(16) int32_t integer[kMaxTokens][kMaxAxes];
  alignas(16) int32_t fraction[kMaxTokens][kMaxAxes];
};

// The fp32 cos and sin of pairs [first_pair, first_pair + pair_count), for one token block. The
// angle kernels and the table reader write it; the rotation and the table writer read it. A NaN in
// it is the default NaN.
struct Angles {
  float* cos;
  float* sin;
  // Floats between tokens, or 0 if all have the same angles. Whole vectors may be stored past a
  // token's last pair.
  size_t stride;
  size_t token_count;
  size_t first_pair;
  size_t pair_count;

  // The angles from index `token` on. It leaves token_count unchanged, because the rotation uses
  // that of its TileView.
  Angles SkipTokens(size_t token) const {
    return {cos + token * stride, sin + token * stride, stride,
            token_count,          first_pair,           pair_count};
  }
};

// The amplitude and sign that a call's direction applies to the computed cos and sin.
struct AngleScale {
  float amplitude;
  bool negates_sin;
};

// The layout of one row of a caller's table; see simdrope_table. Each row's offset is passed
// separately, in elements.
struct TableColumns {
  void* cos;
  void* sin;
  ptrdiff_t element_stride;
  ptrdiff_t repeat_offset;
};

// A non-empty view of token_count x head_count heads in a source and a destination. Strides are in
// bytes.
struct TileView {
  const char* src;
  char* dst;
  ptrdiff_t src_token_stride, src_head_stride;
  ptrdiff_t dst_token_stride, dst_head_stride;
  size_t token_count, head_count;
  ptrdiff_t prefetch_distance;  // in bytes, ahead of `src`; 0 if there is nothing to prefetch

  // Built field by field: a vector copy of fields that were just stored one by one would miss store
  // forwarding.
  TileView MakeSubtile(size_t first_token, size_t subtile_token_count, size_t first_head,
                       size_t subtile_head_count) const {
    const auto t = static_cast<ptrdiff_t>(first_token);
    const auto h = static_cast<ptrdiff_t>(first_head);
    return {src + t * src_token_stride + h * src_head_stride,
            dst + t * dst_token_stride + h * dst_head_stride,
            src_token_stride,
            src_head_stride,
            dst_token_stride,
            dst_head_stride,
            subtile_token_count,
            subtile_head_count,
            prefetch_distance};
  }
};

struct TableReadParams {
  float sin_sign;
  // If not null, only the pairs of one axis are read, and the others keep their values.
  const int32_t* selectors;
  size_t axis;
};

// The last step of a norm: x becomes x * multiplier * weight + bias * bias_scale.
struct RescaleParams {
  const float* multipliers;  // one for each head of the tile, in token-major order
  const float* weights;
  const float* biases;  // may be null
  float bias_scale;
  size_t head_stride;  // of the weights and biases; 0 if the heads share them
};

// The maximum number of heads, over all tokens, in a tile that a norm kernel takes. Arrays with a
// value for each head have this length.
inline constexpr size_t kMaxTileHeads = 64;

// A head's multiplier is scale / sqrt(sum of squares / elements + epsilon).
struct RmsParams {
  float scale;
  float epsilon;
};

// A matrix of `row_count` rows of `column_count` adjacent elements. Strides are in bytes.
struct Transposition {
  const char* src;
  char* dst;  // receives `column_count` rows of `row_count` elements
  ptrdiff_t src_stride, dst_stride;
  size_t row_count, column_count;
};

}  // namespace simdrope

#endif  // SIMDROPE_KERNELS_KERNEL_ARGUMENTS_H_
