// Copy kernels: type conversion of the elements that are not rotated, and non-temporal copies of
// whole cache lines.
#if defined(SIMDROPE_KERNELS_CONVERT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_CONVERT_INL_H_
#undef SIMDROPE_KERNELS_CONVERT_INL_H_
#else
#define SIMDROPE_KERNELS_CONVERT_INL_H_
#endif

#include <hwy/cache_control.h>

#include "common/simd/elements-inl.h"
#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

template <class Src, class Dst>
struct ConvertChunk {
  static constexpr size_t kVectorCount =
      hwy::IsSame<Src, float>() && hwy::IsSame<Dst, float>() ? 1 : 2;

  const Src* src;
  Dst* dst;

  // Rounding to bf16 would convert a signalling NaN to infinity.
  static HWY_INLINE VF QuietNaN(VF v) {
    if constexpr (kNativeBF16 || !hwy::IsSame<Dst, BF16>()) return v;
    return CanonicalizeNaN(v);
  }

  template <class Access>
  HWY_INLINE void operator()(size_t offset, Access access) const {
    if constexpr (hwy::IsSame<Src, Dst>()) {
      const hn::Repartition<hwy::MakeUnsigned<Src>, DF> bits;
      access.Store(access.Load(bits, src + offset), bits, dst + offset);
    } else {
      VF first;
      VF second;
      LoadAdjacent(src + offset, access, first, second);
      StoreAdjacent(QuietNaN(first), QuietNaN(second), dst + offset, access);
    }
  }
};

template <class Src, class Dst, class Access>
struct ConvertHead {
  size_t element_count;
  ptrdiff_t prefetch_distance;

  HWY_INLINE void operator()(const Src* src, Dst* dst, size_t /*head*/, size_t /*index*/) const {
    using Chunk = ConvertChunk<Src, Dst>;
    const size_t chunk_size = Chunk::kVectorCount * CountFloatLanes();
    size_t offset = 0;
    for (; offset + 2 * chunk_size <= element_count; offset += 2 * chunk_size) {
      if (prefetch_distance != 0)
        PrefetchVectors<2 * Chunk::kVectorCount>(src + offset, prefetch_distance);
      Chunk{src, dst}(offset, Access());
      Chunk{src, dst}(offset + chunk_size, Access());
    }
    if (hwy::IsSame<Access, NonTemporal>() || offset == element_count) return;
    PrefetchVectors<Chunk::kVectorCount>(src + offset, prefetch_distance);
    if (element_count < chunk_size) return Chunk{src, dst}(0, PartialVector{element_count});
    if (offset + chunk_size < element_count) {
      PrefetchVectors<Chunk::kVectorCount>(src + offset + chunk_size, prefetch_distance);
      Chunk{src, dst}(offset, FullVector());
    }
    // The source is not the destination, so the last chunk may overlap the previous one.
    Chunk{src, dst}(element_count - chunk_size, FullVector());
  }
};

// The source and the destination must not overlap.
template <class Src, class Dst, class Access = FullVector>
void Convert(const TileView& tile, size_t element_count) {
  const TileView merged = MergeAdjacentHeads<Src, Dst>(tile, element_count);
  ForEachHead<Src, Dst>(merged,
                        ConvertHead<Src, Dst, Access>{element_count, tile.prefetch_distance});
}

inline void WriteLines(const char* src, char* dst, size_t byte_count) {
  const hn::CappedTag<uint8_t, kCacheLineBytes> d;
  for (size_t offset = 0; offset < byte_count; offset += hn::Lanes(d)) {
    hn::Stream(hn::Load(d, reinterpret_cast<const uint8_t*>(src) + offset), d,
               reinterpret_cast<uint8_t*>(dst) + offset);
  }
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
