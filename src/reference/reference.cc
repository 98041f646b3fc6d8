// The scalar reference: the specification of every kernel, and the baseline that they are timed
// against. The build keeps the compiler from vectorising it.
#include "reference/reference.h"

#include <cmath>
#include <cstring>
#include <type_traits>

#include "common/scalar/cache_codecs.h"
#include "common/scalar/elements.h"
#include "kernels/kernel_table_builder.h"
#include "kernels/strided.h"

namespace simdrope {
namespace reference {
namespace {

using scalar::BF16;
using scalar::DecodeBlock;
using scalar::DecodeByte;
using scalar::EncodeBlock;
using scalar::EncodeByte;
using scalar::ReadElement;
using scalar::WriteElement;

int GetVectorBits() { return 0; }

template <Coordinates::Kind kKind>
void ComputeAngles(const PhaseIncrements& phase_increments, const Coordinates& coordinates,
                   const AngleScale& angle_scale, const Angles& angles) {
  constexpr double kRadiansPerUnit = 6.283185307179586 * 0x1p-64;
  const double sin_amplitude =
      angle_scale.negates_sin ? -angle_scale.amplitude : angle_scale.amplitude;
  for (size_t token = 0; token < angles.token_count; ++token) {
    for (size_t i = 0; i < angles.pair_count; ++i) {
      const size_t pair = angles.first_pair + i;
      const size_t axis =
          kKind == Coordinates::kOneAxis ? 0 : GetSelectorAxis(phase_increments.selectors[pair]);
      const uint64_t per_position = (static_cast<uint64_t>(phase_increments.high[pair]) << 32) +
                                    static_cast<uint64_t>(phase_increments.low[pair]);
      // The phase is a fraction of a revolution, so overflow drops only whole revolutions.
      uint64_t phase = per_position * static_cast<uint64_t>(coordinates.integer[token][axis]);
      if constexpr (kKind == Coordinates::kFractions) {
        const uint64_t per_unit = (static_cast<uint64_t>(phase_increments.integer[pair]) << 32) +
                                  static_cast<uint64_t>(phase_increments.high[pair]);
        phase += per_unit * static_cast<uint64_t>(coordinates.fraction[token][axis]);
      }
      const double angle = static_cast<double>(static_cast<int64_t>(phase)) * kRadiansPerUnit;
      angles.cos[token * angles.stride + i] =
          static_cast<float>(angle_scale.amplitude * std::cos(angle));
      angles.sin[token * angles.stride + i] = static_cast<float>(sin_amplitude * std::sin(angle));
    }
  }
}

// A head's indices in its tile.
struct HeadIndex {
  size_t token, head;
  size_t flat_index;  // token * head_count + head
};

// Calls visit(index, src, dst) for each head.
template <class Src, class Dst, class Visit>
void ForEachHead(const TileView& tile, Visit visit) {
  for (size_t token = 0; token < tile.token_count; ++token) {
    const TileView row = tile.MakeSubtile(token, 1, 0, tile.head_count);
    const char* src = row.src;
    char* dst = row.dst;
    for (size_t head = 0; head < row.head_count;
         ++head, src += row.src_head_stride, dst += row.dst_head_stride)
      visit(HeadIndex{token, head, token * row.head_count + head},
            reinterpret_cast<const Src*>(src), reinterpret_cast<Dst*>(dst));
  }
}

// Rotates transform(x, index, element) instead of each element x. The transform applies a norm.
template <class Src, class Dst, bool kInterleaved, class Transform>
void TransformAndRotate(const TileView& tile, const Angles& angles, size_t partner_offset,
                        Transform transform) {
  ForEachHead<Src, Dst>(tile, [&](HeadIndex index, const Src* src, Dst* dst) {
    const float* cos = angles.cos + index.token * angles.stride;
    const float* sin = angles.sin + index.token * angles.stride;
    for (size_t i = 0; i < angles.pair_count; ++i) {
      const size_t first = kInterleaved ? 2 * i : i;
      const size_t second = kInterleaved ? first + 1 : first + partner_offset;
      const float a = transform(ReadElement(src[first]), index, first);
      const float b = transform(ReadElement(src[second]), index, second);
      const float c = cos[i];
      const float s = sin[i];
      WriteElement(a * c - b * s, dst[first]);
      WriteElement(a * s + b * c, dst[second]);
    }
  });
}

template <class Src, class Dst, bool kInterleaved>
void Rotate(const TileView& tile, const Angles& angles, size_t partner_offset) {
  TransformAndRotate<Src, Dst, kInterleaved>(
      tile, angles, partner_offset,
      [](float x, HeadIndex /*index*/, size_t /*element*/) { return x; });
}

float ApplyRescale(float x, const RescaleParams& params, HeadIndex index, size_t element) {
  const size_t weight_index = index.head * params.head_stride + element;
  const float weighted = x * params.multipliers[index.flat_index] * params.weights[weight_index];
  return params.biases == nullptr ? weighted
                                  : weighted + params.biases[weight_index] * params.bias_scale;
}

template <class Src, class Dst, bool kInterleaved>
void RescaleAndRotate(const TileView& tile, const Angles& angles, size_t partner_offset,
                      const RescaleParams& params) {
  TransformAndRotate<Src, Dst, kInterleaved>(tile, angles, partner_offset,
                                             [&](float x, HeadIndex index, size_t element) {
                                               return ApplyRescale(x, params, index, element);
                                             });
}

template <class Src, class Dst>
void RescaleHeads(const TileView& tile, size_t element_count, const RescaleParams& params) {
  ForEachHead<Src, Dst>(tile, [&](HeadIndex index, const Src* src, Dst* dst) {
    for (size_t i = 0; i < element_count; ++i)
      WriteElement(ApplyRescale(ReadElement(src[i]), params, index, i), dst[i]);
  });
}

template <class Src, class Dst>
void Convert(const TileView& tile, size_t element_count) {
  ForEachHead<Src, Dst>(tile, [&](HeadIndex /*index*/, const Src* src, Dst* dst) {
    if constexpr (std::is_same_v<Src, Dst>) {
      std::memcpy(dst, src, element_count * sizeof(Src));
    } else {
      for (size_t i = 0; i < element_count; ++i) WriteElement(ReadElement(src[i]), dst[i]);
    }
  });
}

// The sum of term(x) over a head, in the order that kPartialSumCount describes.
template <class Src, class Term>
float SumHead(const Src* head, size_t element_count, Term term) {
  constexpr size_t kHalf = kPartialSumCount / 2;
  float sums[kPartialSumCount] = {};
  for (size_t i = 0; i < element_count; ++i)
    sums[i % kPartialSumCount] += term(ReadElement(head[i]));
  for (size_t i = 0; i < kHalf; ++i)
    sums[i] = std::is_same_v<Src, BF16> ? sums[2 * i] + sums[2 * i + 1] : sums[i] + sums[i + kHalf];
  for (size_t sum_count = kHalf / 2; sum_count != 0; sum_count /= 2) {
    for (size_t i = 0; i < sum_count; ++i) sums[i] = sums[2 * i] + sums[2 * i + 1];
  }
  return sums[0];
}

template <class Src>
void ComputeNormStatistics(const TileView& tile, size_t element_count, const RmsParams* rms,
                           float* results) {
  ForEachHead<Src, char>(tile, [&](HeadIndex index, const Src* src, char* /*dst*/) {
    const float sum = SumHead(src, element_count, [](float x) { return x * x; });
    results[index.flat_index] =
        rms == nullptr
            ? sum
            : rms->scale / std::sqrt(sum / static_cast<float>(element_count) + rms->epsilon);
  });
}

template <class Src>
void Center(const TileView& tile, size_t element_count) {
  ForEachHead<Src, float>(tile, [&](HeadIndex /*index*/, const Src* src, float* dst) {
    const float mean =
        SumHead(src, element_count, [](float x) { return x; }) / static_cast<float>(element_count);
    for (size_t i = 0; i < element_count; ++i) dst[i] = ReadElement(src[i]) - mean;
  });
}

template <class Src>
void ConvertParameters(const void* src, size_t count, float addend, float* dst) {
  for (size_t i = 0; i < count; ++i)
    dst[i] = src == nullptr ? addend : ReadElement(static_cast<const Src*>(src)[i]) + addend;
}

void ApplyHadamard(const TileView& tile, size_t element_count, size_t group_size) {
  const float scale = 1 / std::sqrt(static_cast<float>(group_size));
  ForEachHead<float, float>(tile, [&](HeadIndex /*index*/, const float* src, float* dst) {
    for (size_t i = 0; i < element_count; ++i) dst[i] = src[i] * scale;
    for (size_t distance = 1; distance < group_size; distance *= 2) {
      for (size_t i = 0; i < element_count; ++i) {
        if ((i & distance) != 0) continue;
        const float low = dst[i];
        dst[i] = low + dst[i + distance];
        dst[i + distance] = low - dst[i + distance];
      }
    }
  });
}

template <CacheType kType>
void Quantize(const TileView& tile, size_t element_count, float scale) {
  ForEachHead<float, char>(tile, [&](HeadIndex /*index*/, const float* src, char* dst) {
    if constexpr (HasBlocks(kType)) {
      for (size_t i = 0; i < element_count / kBlockElements; ++i)
        EncodeBlock<kType>(src + i * kBlockElements, dst + i * GetBlockBytes(kType));
    } else {
      for (size_t i = 0; i < element_count; ++i) dst[i] = EncodeByte<kType>(src[i], scale);
    }
  });
}

template <CacheType kType>
void Dequantize(const TileView& tile, size_t element_count) {
  ForEachHead<char, float>(tile, [&](HeadIndex /*index*/, const char* src, float* dst) {
    if constexpr (HasBlocks(kType)) {
      for (size_t i = 0; i < element_count / kBlockElements; ++i)
        DecodeBlock<kType>(src + i * GetBlockBytes(kType), dst + i * kBlockElements);
    } else {
      for (size_t i = 0; i < element_count; ++i) dst[i] = DecodeByte<kType>(src[i]);
    }
  });
}

// Calls visit(pair, its cos and sin in `angles`, pointers to them in the table) for each pair of
// each token.
template <class T, class Visit>
void ForEachEntry(const Angles& angles, const TableColumns& table, const ptrdiff_t* row_offsets,
                  Visit visit) {
  for (size_t token = 0; token < angles.token_count; ++token) {
    for (size_t i = 0; i < angles.pair_count; ++i) {
      const ptrdiff_t entry =
          row_offsets[token] + static_cast<ptrdiff_t>(angles.first_pair + i) * table.element_stride;
      visit(angles.first_pair + i, angles.cos[token * angles.stride + i],
            angles.sin[token * angles.stride + i], static_cast<T*>(table.cos) + entry,
            static_cast<T*>(table.sin) + entry);
    }
  }
}

template <class T>
void ReadTable(const TableColumns& table, const ptrdiff_t* row_offsets,
               const TableReadParams& params, const Angles& angles) {
  ForEachEntry<T>(
      angles, table, row_offsets, [&](size_t pair, float& c, float& s, const T* cos, const T* sin) {
        if (params.selectors != nullptr && GetSelectorAxis(params.selectors[pair]) != params.axis)
          return;
        c = ReadElement(*cos);
        s = ReadElement(*sin) * params.sin_sign;
      });
}

template <class T>
void WriteTable(const Angles& angles, const TableColumns& table, const ptrdiff_t* row_offsets) {
  ForEachEntry<T>(angles, table, row_offsets,
                  [&](size_t /*pair*/, float c, float s, T* cos, T* sin) {
                    WriteElement(c, *cos);
                    WriteElement(s, *sin);
                    cos[table.repeat_offset] = *cos;
                    sin[table.repeat_offset] = *sin;
                  });
}

struct ScalarKernels {
  static constexpr auto kGetVectorBits = GetVectorBits;
  template <Coordinates::Kind kKind>
  static constexpr auto kAngles = ComputeAngles<kKind>;
  static constexpr auto kWriteLines = nullptr;
  static constexpr auto kFenceStores = nullptr;
  using NonTemporalSet = void;
  static constexpr size_t kNonTemporalElementMultiple = 0;
  static constexpr auto kHadamard = ApplyHadamard;
  template <class T>
  static constexpr auto kTranspose = TransposeScalar<T>;
  template <CacheType kType>
  static constexpr CacheKernels kCache = {Quantize<kType>, Dequantize<kType>};
  template <class T>
  static constexpr NormKernels kNorm = {ComputeNormStatistics<T>, Center<T>, ConvertParameters<T>};
  template <class T>
  static constexpr TableKernels kTable = {ReadTable<T>, WriteTable<T>};
  template <class Src, class Dst>
  static constexpr auto kConvert = Convert<Src, Dst>;
  template <class Src, class Dst>
  static constexpr auto kRescale = RescaleHeads<Src, Dst>;
  template <class Src, class Dst, bool kInterleaved>
  static constexpr auto kRotate = Rotate<Src, Dst, kInterleaved>;

  template <class Src, class Dst, bool kInterleaved>
  static constexpr auto kRescaleAndRotate = RescaleAndRotate<Src, Dst, kInterleaved>;
};

}  // namespace
}  // namespace reference

const KernelTable kReferenceKernels =
    BuildKernelTable<reference::ScalarKernels>(scalar::ElementTypes());

}  // namespace simdrope
