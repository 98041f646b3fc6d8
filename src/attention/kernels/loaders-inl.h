// Reads the rows of each type of cache as fp32 vectors.
#if defined(SIMDROPE_ATTENTION_KERNELS_LOADERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_ATTENTION_KERNELS_LOADERS_INL_H_
#undef SIMDROPE_ATTENTION_KERNELS_LOADERS_INL_H_
#else
#define SIMDROPE_ATTENTION_KERNELS_LOADERS_INL_H_
#endif

#include <cstring>

#include "attention/kernels/register_tile-inl.h"
#include "common/simd/block_codecs-inl.h"
#include "common/simd/byte_codecs-inl.h"
#include "common/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::attention::HWY_NAMESPACE {

HWY_INLINE VCapped LoadBlockScale(const char* block) {
  uint16_t bits = 0;
  std::memcpy(&bits, block, sizeof bits);
  return PromoteF16(hn::Set(hn::Rebind<uint16_t, DCapped>(), bits), DCapped());
}

// A loader divides a row into chunks of CountChunkElements() elements and CountChunkBytes() bytes.
// Load(chunk, element) returns the vector that starts at that element of the chunk.
template <class T>
struct ElementLoader {
  static HWY_INLINE size_t CountChunkElements() { return CountLanes(); }
  static HWY_INLINE size_t CountChunkBytes() { return CountLanes() * sizeof(T); }
  static HWY_INLINE VCapped Load(const char* chunk, size_t /*element*/) {
    return LoadFloats(reinterpret_cast<const T*>(chunk), FullVector(), DCapped());
  }
};

template <CacheType kType>
struct ByteLoader {
  static HWY_INLINE size_t CountChunkElements() { return CountLanes(); }
  static HWY_INLINE size_t CountChunkBytes() { return CountLanes(); }
  static HWY_INLINE VCapped Load(const char* chunk, size_t /*element*/) {
    return ByteFormat<kType>::Decode(chunk);
  }
};

template <CacheType kType>
struct BlockLoader {
  static HWY_INLINE size_t CountChunkElements() { return kBlockElements; }
  static HWY_INLINE size_t CountChunkBytes() { return GetBlockBytes(kType); }
  static HWY_INLINE VCapped Load(const char* chunk, size_t element) {
    return BlockFormat<kType>::DecodeVector(chunk + sizeof(F16), element, LoadBlockScale(chunk));
  }
};

// The elements before a last vector that repeats some of them.
HWY_INLINE size_t CountLeadingElements(const CacheRows& cache) {
  return cache.element_count - (cache.repeated_bytes != 0 ? CountLanes() : 0);
}

template <class Loader>
void LoadRows(const CacheRows& cache, float* dst, size_t dst_stride) {
  const size_t row_bytes =
      CountLeadingElements(cache) / Loader::CountChunkElements() * Loader::CountChunkBytes();
  for (size_t key = 0; key < cache.key_count; ++key) {
    float* floats = dst + key * dst_stride;
    const char* const row = cache.rows[key];
    for (const char* chunk = row; chunk != row + row_bytes; chunk += Loader::CountChunkBytes()) {
      for (size_t element = 0; element < Loader::CountChunkElements();
           element += CountLanes(), floats += CountLanes())
        hn::StoreU(Loader::Load(chunk, element), DCapped(), floats);
    }
    if (cache.repeated_bytes != 0) {
      hn::StoreU(Loader::Load(row + row_bytes - cache.repeated_bytes, 0), DCapped(), floats);
      floats += CountLanes();
    }
    // The keys' inner dimension is padded to whole granules.
    if (cache.element_count % (2 * CountLanes()) != 0)
      hn::StoreU(hn::Zero(DCapped()), DCapped(), floats);
  }
}

}  // namespace simdrope::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
