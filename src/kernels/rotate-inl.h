// The rotate kernels. Each selects the strips that cover its pair count.
#if defined(SIMDROPE_KERNELS_ROTATE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_ROTATE_INL_H_
#undef SIMDROPE_KERNELS_ROTATE_INL_H_
#else
#define SIMDROPE_KERNELS_ROTATE_INL_H_
#endif

#include "kernels/strips-inl.h"
#include "tuning.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// Half of the registers hold factors; the rest are for the data and for rounding.
inline constexpr size_t kFactorRegisterCount = kVectorRegisterCount / 2;

// Vectors of pairs in the widest strip.
template <class Traits, class Scale>
inline constexpr size_t kStripPairVectors =
    HWY_MIN(kAccessesSequentially<typename Traits::MainStep> ? Tuning::kSequentialStripPairVectors
                                                             : Tuning::kStripPairVectors,
            kFactorRegisterCount /
                (hwy::IsSame<Scale, Scaled>() ? Traits::MainStep::kWeightedFactorCount
                                              : Traits::MainStep::kFactorCount) *
                Traits::MainStep::kPairVectorCount);

// The narrowest strip that holds `pair_count` pairs, which must fit in kPairVectorCount vectors.
template <class Traits, class Scale, size_t kPairVectorCount = kStripPairVectors<Traits, Scale>>
HWY_INLINE StripKernel SelectStrip(size_t pair_count) {
  using MainStep = typename Traits::MainStep;
  using SingleStep = typename Traits::SingleStep;
  if constexpr (kPairVectorCount == 1) {
    if (pair_count < CountFloatLanes())
      return Strip<Traits, Scale, SingleStep, 0, SingleStep, PartialVector>::Run;
  } else if (pair_count <= (kPairVectorCount - 1) * CountFloatLanes()) {
    return SelectStrip<Traits, Scale, kPairVectorCount - 1>(pair_count);
  }
  if constexpr (kPairVectorCount == 2 && MainStep::kPairVectorCount == 2) {
    if (pair_count < 2 * CountFloatLanes())
      return Strip<Traits, Scale, SingleStep, 1, SingleStep, FullVector>::Run;
  }
  using Last = hwy::If<kPairVectorCount % MainStep::kPairVectorCount == 0, MainStep, SingleStep>;
  return Strip<Traits, Scale, hwy::If<kPairVectorCount == 1, SingleStep, MainStep>,
               (kPairVectorCount - Last::kPairVectorCount) / MainStep::kPairVectorCount, Last,
               FullVector>::Run;
}

// The strips and sizes of one RotationTraits as plain data, so that the loops over several strips
// are compiled only once.
struct StripFamily {
  StripKernel (*select_strip)(size_t pair_count);
  size_t pair_vector_count;
  size_t elements_per_pair;
  size_t src_bytes, dst_bytes;  // of an element
};

template <class Traits, class Scale>
inline constexpr StripFamily kStripFamily = {
    SelectStrip<Traits, Scale>, kStripPairVectors<Traits, Scale>,
    Traits::MainStep::kElementsPerPair, sizeof(typename Traits::Src), sizeof(typename Traits::Dst)};

// Only one strip width of each RotationTraits is also compiled with non-temporal stores.
template <class Traits, class Scale>
struct NonTemporalStrip {
  using MainStep = typename Traits::MainStep;
  static constexpr size_t kPairVectorCount =
      HWY_MIN(Tuning::kStripPairVectors, (kStripPairVectors<Traits, Scale>));
  static StripKernel Select(size_t /*pair_count*/) {
    return Strip<Traits, Scale, MainStep, kPairVectorCount / MainStep::kPairVectorCount - 1,
                 MainStep, NonTemporal>::Run;
  }
  static constexpr StripFamily kFamily = {Select, kPairVectorCount, MainStep::kElementsPerPair,
                                          sizeof(typename Traits::Src),
                                          sizeof(typename Traits::Dst)};
};

// One pass over `tile` for each strip. Sequential reads of memory are much faster than strided
// ones. So if the heads are adjacent, each strip prefetches one contiguous range of the upcoming
// data instead of its own columns.
HWY_NOINLINE inline void RotateInStrips(const StripFamily& family, TileView& tile, Angles& strip,
                                        StripParams& strip_params) {
  const size_t max_pair_count = family.pair_vector_count * CountFloatLanes();
  const StripKernel widest_strip = family.select_strip(max_pair_count);
  const size_t pair_bytes = 2 * family.src_bytes;
  const bool prefetches_contiguously =
      tile.prefetch_distance > 0 &&
      tile.src_head_stride == static_cast<ptrdiff_t>(strip.pair_count * pair_bytes);
  for (size_t remaining_pair_count = strip.pair_count; remaining_pair_count != 0;
       remaining_pair_count -= strip.pair_count) {
    // Shorten this strip if the last one would otherwise get less than a vector.
    strip.pair_count =
        remaining_pair_count <= max_pair_count
            ? remaining_pair_count
            : max_pair_count - (remaining_pair_count < max_pair_count + CountFloatLanes()
                                    ? CountFloatLanes()
                                    : 0);
    const size_t strip_bytes = strip.pair_count * pair_bytes;
    if (prefetches_contiguously) {
      strip_params.prefetch_head_stride = static_cast<ptrdiff_t>(strip_bytes);
      strip_params.prefetch_partner_offset = strip.pair_count;
    }
    (strip.pair_count == max_pair_count ? widest_strip : family.select_strip(strip.pair_count))(
        tile, strip, strip_params);
    const size_t element_count = strip.pair_count * family.elements_per_pair;
    if (prefetches_contiguously)
      tile.prefetch_distance +=
          static_cast<ptrdiff_t>(tile.head_count * strip_bytes - element_count * family.src_bytes);
    tile.src += element_count * family.src_bytes;
    tile.dst += element_count * family.dst_bytes;
    strip.cos += strip.pair_count;
    strip.sin += strip.pair_count;
    if (strip_params.weights != nullptr) strip_params.weights += element_count;
  }
}

// Several strips make several passes, so they run on one L1-sized subtile at a time.
HWY_NOINLINE inline void RotateInTiles(const StripFamily& family, const TileView& tile,
                                       const Angles& angles, size_t partner_offset) {
  const size_t head_bytes = angles.pair_count * 2 * family.src_bytes;
  size_t subtile_head_count = tile.head_count;
  size_t subtile_token_count = tile.token_count;
  if (subtile_token_count * subtile_head_count * head_bytes > Tuning::kRereadBytes) {
    const size_t max_head_count = Tuning::kRereadBytes / head_bytes;
    subtile_head_count = HWY_MIN(subtile_head_count, max_head_count);
    subtile_token_count = max_head_count / subtile_head_count;
  }
  const bool is_adjacent = tile.src_head_stride == static_cast<ptrdiff_t>(head_bytes) &&
                           (tile.prefetch_distance > 0 || tile.token_count > 1);
  for (size_t token = 0; token < tile.token_count; token += subtile_token_count) {
    for (size_t head = 0; head < tile.head_count; head += subtile_head_count) {
      TileView subtile =
          tile.MakeSubtile(token, HWY_MIN(tile.token_count - token, subtile_token_count), head,
                           HWY_MIN(tile.head_count - head, subtile_head_count));
      if (is_adjacent)
        subtile.prefetch_distance +=
            static_cast<ptrdiff_t>(subtile.token_count * subtile.head_count * head_bytes);
      Angles strip = angles.SkipTokens(token);
      StripParams strip_params = {partner_offset, tile.src_head_stride, partner_offset, nullptr,
                                  nullptr};
      RotateInStrips(family, subtile, strip, strip_params);
    }
  }
}

template <class Traits>
void Rotate(const TileView& tile, const Angles& angles, size_t partner_offset) {
  if (angles.pair_count > kStripPairVectors<Traits, Unscaled> * CountFloatLanes())
    return RotateInTiles(kStripFamily<Traits, Unscaled>, tile, angles, partner_offset);
  StripKernel strip = SelectStrip<Traits, Unscaled>(angles.pair_count);
  // Models rotate as few as 16 elements of a head. Only AVX-512 has a vector that long.
  if constexpr (!HWY_HAVE_SCALABLE && HWY_LANES(float) == 16) {
    using Step = typename Traits::NarrowStep;
    if (angles.pair_count == 8 && partner_offset == 8)
      strip = Strip<Traits, Unscaled, Step, 0, Step, FullVector>::Run;
  }
  strip(tile, angles, {partner_offset, tile.src_head_stride, partner_offset, nullptr, nullptr});
}

template <class Traits>
void RotateNonTemporal(const TileView& tile, const Angles& angles, size_t partner_offset) {
  using SingleWidthStrip = NonTemporalStrip<Traits, Unscaled>;
  if (angles.pair_count > SingleWidthStrip::kPairVectorCount * CountFloatLanes())
    return RotateInTiles(SingleWidthStrip::kFamily, tile, angles, partner_offset);
  SingleWidthStrip::Select(angles.pair_count)(
      tile, angles, {partner_offset, tile.src_head_stride, partner_offset, nullptr, nullptr});
}

// The norm's sums have just read the tile, so it is in L1 and needs no further tiling.
HWY_INLINE void RescaleAndRotateInStrips(const StripFamily& family, const TileView& tile,
                                         const Angles& angles, size_t partner_offset,
                                         const RescaleParams& params) {
  StripParams strip_params = {partner_offset, tile.src_head_stride, partner_offset,
                              params.multipliers, params.weights};
  if (angles.pair_count <= family.pair_vector_count * CountFloatLanes())
    return family.select_strip(angles.pair_count)(tile, angles, strip_params);
  TileView subtile = tile.MakeSubtile(0, tile.token_count, 0, tile.head_count);
  Angles strip = angles.SkipTokens(0);
  RotateInStrips(family, subtile, strip, strip_params);
}

template <class Traits>
void RescaleAndRotate(const TileView& tile, const Angles& angles, size_t partner_offset,
                      const RescaleParams& params) {
  RescaleAndRotateInStrips(kStripFamily<Traits, Scaled>, tile, angles, partner_offset, params);
}

template <class Traits>
void RescaleAndRotateNonTemporal(const TileView& tile, const Angles& angles, size_t partner_offset,
                                 const RescaleParams& params) {
  RescaleAndRotateInStrips(NonTemporalStrip<Traits, Scaled>::kFamily, tile, angles, partner_offset,
                           params);
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
