// Access types, which select the lanes that a load or a store touches (full, partial or none) and
// whether a store is non-temporal; and loops that cover an array with them.
#if defined(SIMDROPE_COMMON_SIMD_ACCESS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_COMMON_SIMD_ACCESS_INL_H_
#undef SIMDROPE_COMMON_SIMD_ACCESS_INL_H_
#else
#define SIMDROPE_COMMON_SIMD_ACCESS_INL_H_
#endif

#include "common/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// An access type has Load and Store, and these functions:
// - Make(lane_count) constructs it; only PartialVector uses the argument.
// - CountLanes(vector_lane_count) returns the number of lanes that it accesses.
// - SkipOneVector() returns the access for the lanes after the first fp32 vector.
// - MakeDoubleWidth() returns the access for twice as many lanes.

// Accesses all lanes.
struct FullVector {
  template <class D>
  HWY_INLINE hn::Vec<D> Load(D d, const void* src) const {
    return hn::LoadU(d, static_cast<const hn::TFromD<D>*>(src));
  }
  template <class D>
  HWY_INLINE void Store(hn::Vec<D> v, D d, void* dst) const {
    hn::StoreU(v, d, static_cast<hn::TFromD<D>*>(dst));
  }
  static HWY_INLINE FullVector Make(size_t /*lane_count*/) { return {}; }
  HWY_INLINE size_t CountLanes(size_t vector_lane_count) const { return vector_lane_count; }
  HWY_INLINE FullVector SkipOneVector() const { return *this; }
  HWY_INLINE FullVector MakeDoubleWidth() const { return *this; }
};

// Accesses all lanes, with a non-temporal store. The address must be aligned.
struct NonTemporal : FullVector {
  template <class D>
  HWY_INLINE void Store(hn::Vec<D> v, D d, void* dst) const {
    hn::Stream(v, d, static_cast<hn::TFromD<D>*>(dst));
  }
  static HWY_INLINE NonTemporal Make(size_t /*lane_count*/) { return {}; }
  HWY_INLINE NonTemporal SkipOneVector() const { return *this; }
  HWY_INLINE NonTemporal MakeDoubleWidth() const { return *this; }
};

// Discards a store.
struct NoStore {
  template <class D>
  HWY_INLINE void Store(hn::Vec<D> /*v*/, D /*d*/, void* /*dst*/) const {}
};

// Without masks, a partial load or store is a tree of branches, too large to copy into each kernel.
#undef SIMDROPE_INLINE_IF_MASKED
#if HWY_HAVE_SCALABLE || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)
#define SIMDROPE_INLINE_IF_MASKED HWY_INLINE
#else
#define SIMDROPE_INLINE_IF_MASKED HWY_NOINLINE
#endif

template <class D>
SIMDROPE_INLINE_IF_MASKED hn::Vec<D> LoadPartial(D d, const hn::TFromD<D>* src, size_t lane_count) {
  return hn::LoadN(d, src, lane_count);
}

template <class D>
SIMDROPE_INLINE_IF_MASKED void StorePartial(hn::Vec<D> v, D d, hn::TFromD<D>* dst,
                                            size_t lane_count) {
  hn::StoreN(v, d, dst, lane_count);
}

// Accesses the first `lane_count` lanes.
struct PartialVector {
  size_t lane_count;

  template <class D>
  HWY_INLINE hn::Vec<D> Load(D d, const void* src) const {
    return LoadPartial(d, static_cast<const hn::TFromD<D>*>(src), lane_count);
  }
  template <class D>
  HWY_INLINE void Store(hn::Vec<D> v, D d, void* dst) const {
    StorePartial(v, d, static_cast<hn::TFromD<D>*>(dst), lane_count);
  }
  static HWY_INLINE PartialVector Make(size_t lane_count) { return {lane_count}; }
  HWY_INLINE size_t CountLanes(size_t /*vector_lane_count*/) const { return lane_count; }
  HWY_INLINE PartialVector SkipOneVector() const {
    return {lane_count - HWY_MIN(lane_count, CountFloatLanes())};
  }
  HWY_INLINE PartialVector MakeDoubleWidth() const { return {2 * lane_count}; }
};

// Calls visit(offset, access) on chunks of `chunk_size` elements that cover `element_count`. The
// last chunk may overlap the previous one, so `visit` must not write what it reads.
template <class Visit>
HWY_INLINE void ForEachOverlappingChunk(size_t element_count, size_t chunk_size,
                                        const Visit& visit) {
  if (element_count < chunk_size) return visit(0, PartialVector{element_count});
  for (size_t offset = 0; offset < element_count; offset += chunk_size) {
    visit(HWY_MIN(offset, element_count - chunk_size), FullVector());
  }
}

// As ForEachOverlappingChunk, but with a partial last chunk, so `visit` may work in place.
template <class Visit>
HWY_INLINE void ForEachDisjointChunk(size_t element_count, size_t chunk_size, const Visit& visit) {
  size_t offset = 0;
  for (; offset + chunk_size <= element_count; offset += chunk_size) visit(offset, FullVector());
  if (offset != element_count) visit(offset, PartialVector{element_count - offset});
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
