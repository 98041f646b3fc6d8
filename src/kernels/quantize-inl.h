// The kernels that quantise fp32 tiles to the cache types, and dequantise them.
#if defined(SIMDROPE_KERNELS_QUANTIZE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_QUANTIZE_INL_H_
#undef SIMDROPE_KERNELS_QUANTIZE_INL_H_
#else
#define SIMDROPE_KERNELS_QUANTIZE_INL_H_
#endif

#include <cstring>

#include "common/simd/block_codecs-inl.h"
#include "common/simd/byte_codecs-inl.h"
#include "common/simd/elements-inl.h"
#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

template <CacheType kType>
struct QuantizeBlocks {
  BlockWriter<kType>& writer;
  size_t& block_count;
  size_t element_count;
  ptrdiff_t prefetch_distance;

  HWY_INLINE void operator()(const float* src, char* dst, size_t /*head*/, size_t /*index*/) const {
    for (size_t i = 0; i < element_count; i += kBlockElements, dst += GetBlockBytes(kType)) {
      if (prefetch_distance != 0)
        PrefetchVectors<kBlockElements / kAssumedLaneCount>(src + i, prefetch_distance);
      writer.Add(src + i, dst, block_count);
    }
  }
};

template <CacheType kType>
struct DequantizeBlocks {
  size_t element_count;
  ptrdiff_t prefetch_distance;

  HWY_INLINE void operator()(const char* src, float* dst, size_t /*head*/, size_t /*index*/) const {
    for (size_t i = 0; i < element_count; i += kBlockElements, src += GetBlockBytes(kType)) {
      Prefetch(src + prefetch_distance);
      uint16_t bits;
      std::memcpy(&bits, src, 2);
      const VF scale = PromoteF16(hn::Set(DHalf16(), bits));
      BlockFormat<kType>::Decode(src + 2, hn::ResizeBitCast(DCapped(), scale), dst + i);
    }
  }
};

// Calls `chunk` on each two vectors of a head. A shorter tail is processed in a buffer on the
// stack.
template <class Src, class Dst, class Chunk>
struct ByteChunkLoop {
  Chunk chunk;
  size_t element_count;
  ptrdiff_t prefetch_distance;

  HWY_INLINE void operator()(const Src* src, Dst* dst, size_t /*head*/, size_t /*index*/) const {
    const size_t chunk_size = 2 * hn::Lanes(DCapped());
    size_t i = 0;
    for (; i + chunk_size <= element_count; i += chunk_size) {
      if (prefetch_distance != 0) PrefetchVectors<2>(src + i, prefetch_distance);
      chunk(src + i, dst + i);
    }
    if (HWY_UNLIKELY(i != element_count)) ProcessTail(chunk, src + i, dst + i, element_count - i);
  }

  static HWY_NOINLINE void ProcessTail(Chunk chunk, const Src* src, Dst* dst, size_t count) {
    Src src_buffer[2 * HWY_MAX_LANES_D(DCapped)] = {};
    Dst dst_buffer[2 * HWY_MAX_LANES_D(DCapped)];
    std::memcpy(src_buffer, src, count * sizeof(Src));
    chunk(src_buffer, dst_buffer);
    std::memcpy(dst, dst_buffer, count * sizeof(Dst));
  }
};

template <class Format, bool kIsScaled>
struct QuantizeChunk {
  float factor;

  HWY_INLINE VCapped Load(const float* src) const {
    const VCapped x = hn::LoadU(DCapped(), src);
    return kIsScaled ? Format::ApplyScale(x, hn::Set(DCapped(), factor)) : MakeOpaque(x);
  }

  HWY_INLINE void operator()(const float* src, char* dst) const {
    Format::Encode(Load(src), Load(src + hn::Lanes(DCapped())), dst);
  }
};

template <class Format>
struct DequantizeChunk {
  HWY_INLINE void operator()(const char* src, float* dst) const {
    const DCapped d;
    hn::StoreU(Format::Decode(src), d, dst);
    hn::StoreU(Format::Decode(src + hn::Lanes(d)), d, dst + hn::Lanes(d));
  }
};

template <CacheType kType>
void Quantize(const TileView& tile, size_t element_count, float scale) {
  if constexpr (HasBlocks(kType)) {
    BlockWriter<kType> writer;
    size_t block_count = 0;
    ForEachHead<float, char>(
        tile, QuantizeBlocks<kType>{writer, block_count, element_count, tile.prefetch_distance});
    if (block_count != 0) writer.Write(block_count);
  } else {
    using UnscaledChunk = QuantizeChunk<ByteFormat<kType>, false>;
    using ScaledChunk = QuantizeChunk<ByteFormat<kType>, true>;
    const TileView merged = MergeAdjacentHeads<float, char>(tile, element_count);
    if (scale == 1)
      return ForEachHead<float, char>(merged, ByteChunkLoop<float, char, UnscaledChunk>{
                                                  {scale}, element_count, tile.prefetch_distance});
    ForEachHead<float, char>(
        merged,
        ByteChunkLoop<float, char, ScaledChunk>{
            {ByteFormat<kType>::ComputeFactor(scale)}, element_count, tile.prefetch_distance});
  }
}

template <CacheType kType>
void Dequantize(const TileView& tile, size_t element_count) {
  if constexpr (HasBlocks(kType)) {
    ForEachHead<char, float>(tile, DequantizeBlocks<kType>{element_count, tile.prefetch_distance});
  } else {
    using Chunk = DequantizeChunk<ByteFormat<kType>>;
    const TileView merged = MergeAdjacentHeads<char, float>(tile, element_count);
    ForEachHead<char, float>(
        merged, ByteChunkLoop<char, float, Chunk>{{}, element_count, tile.prefetch_distance});
  }
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
