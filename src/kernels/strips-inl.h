// A strip: as many steps as have their factors in registers at once, run over a tile of heads.
//
// The last step is aligned to the end of the strip and may overlap the previous one, so the pair
// count need not be a multiple of the vector width. Vectors accumulate in parameter packs, because
// SVE vectors cannot be array elements.
#if defined(SIMDROPE_KERNELS_STRIPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_STRIPS_INL_H_
#undef SIMDROPE_KERNELS_STRIPS_INL_H_
#else
#define SIMDROPE_KERNELS_STRIPS_INL_H_
#endif

#include "kernels/kernel_arguments.h"
#include "kernels/steps-inl.h"
#include "tuning.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// The arguments of a strip other than its tile and angles.
struct StripParams {
  size_t partner_offset;
  // The prefetch address advances by this many bytes for each head. The second half's prefetch is
  // prefetch_partner_offset elements after the first's. Both equal the loads' strides, unless the
  // strip is one of several.
  ptrdiff_t prefetch_head_stride;
  size_t prefetch_partner_offset;
  // Only for a norm:
  const float* multipliers;
  const float* weights;
};

using StripKernel = void (*)(const TileView& tile, const Angles& angles,
                             const StripParams& strip_params);

// `kLeadingStepCount` steps of `Step`, then one of `Last`. `Scale` is Scaled for a norm, else
// Unscaled.
template <class Traits, class Scale, class Step, size_t kLeadingStepCount, class Last, class Access>
class Strip {
 public:
  static HWY_NOINLINE void Run(const TileView& tile, const Angles& angles,
                               const StripParams& strip_params) {
    const Strip strip(tile, angles.pair_count, strip_params);
    size_t token = 0;
    do {
      // Reloaded for each token, which frees registers for the loop over heads.
      const Angles& block_angles = *MakeOpaque(&angles);
      strip.RotateToken(*MakeOpaque(&tile), *MakeOpaque(&strip_params), token,
                        block_angles.cos + token * block_angles.stride,
                        block_angles.sin + token * block_angles.stride);
    } while (++token != tile.token_count);
  }

 private:
  using Src = typename Traits::Src;
  using Dst = typename Traits::Dst;
  template <size_t kIndex>
  using StepType = hwy::If<kIndex == kLeadingStepCount, Last, Step>;
  static constexpr size_t kElementsPerPair = Step::kElementsPerPair;
  static constexpr bool kSkipsPrefetches = kAssumedLaneCount >= Tuning::kLanesToSkipPrefetches;
  static constexpr bool kHasWeights = hwy::IsSame<Scale, Scaled>();
  template <size_t kIndex>
  static constexpr bool kHasEightFactors =
      kHasWeights && StepType<kIndex>::kWeightedFactorCount == 8;

  struct HeadState {
    PairPointers<const Src> src;
    PairPointers<Dst> dst;
    Scale scale;
  };

  HWY_INLINE Strip(const TileView& tile, size_t pair_count, const StripParams& strip_params)
      : src_head_stride_(tile.src_head_stride),
        dst_head_stride_(tile.dst_head_stride),
        partner_offset_(strip_params.partner_offset),
        last_pair_(
            kLeadingStepCount == 0 ? 0 : pair_count - Last::kPairVectorCount * CountFloatLanes()),
        access_(Access::Make(pair_count)) {}

  HWY_INLINE size_t GetFirstPair(size_t step) const {
    return step == kLeadingStepCount ? last_pair_
                                     : step * Step::kPairVectorCount * CountFloatLanes();
  }

  HWY_INLINE size_t GetOffset(size_t step) const { return GetFirstPair(step) * kElementsPerPair; }

  template <class T, class Byte>
  static HWY_INLINE PairPointers<T> MakePairPointers(Byte* head, size_t partner_offset) {
    T* first = MakeOpaque(reinterpret_cast<T*>(head));
    return {first, MakeOpaque(first + partner_offset)};
  }

  // Loads the factors of step kIndex and of all later steps, and then rotates each head of the
  // token.
  template <size_t kIndex = 0, class... Factors>
  HWY_INLINE void RotateToken(const TileView& tile, const StripParams& strip_params, size_t token,
                              const float* cos, const float* sin, Factors... factors) const {
    if constexpr (kIndex > kLeadingStepCount) {
      RotateHeads(tile, strip_params, token, factors...);
    } else {
      VF cos0;
      VF sin0;
      VF cos1;
      VF sin1;
      StepType<kIndex>::LoadFactors(cos + GetFirstPair(kIndex), sin + GetFirstPair(kIndex), cos0,
                                    sin0, cos1, sin1);
      if constexpr (kHasEightFactors<kIndex>) {
        VF cos2 = cos0;
        VF sin2 = sin0;
        VF cos3 = cos1;
        VF sin3 = sin1;
        const PairPointers<const float> weights = GetWeights(strip_params, kIndex);
        StepType<kIndex>::ApplyFirstWeights(weights, cos0, sin0, cos1, sin1);
        StepType<kIndex>::ApplyFirstWeights({weights.second, weights.first}, cos2, sin2, cos3,
                                            sin3);
        RotateToken<kIndex + 1>(tile, strip_params, token, cos, sin, factors..., cos0, sin0, cos1,
                                sin1, cos2, sin2, cos3, sin3);
      } else {
        if constexpr (kHasWeights)
          StepType<kIndex>::ApplyWeights(GetWeights(strip_params, kIndex), access_, cos0, sin0,
                                         cos1, sin1);
        RotateToken<kIndex + 1>(tile, strip_params, token, cos, sin, factors..., cos0, sin0, cos1,
                                sin1);
      }
    }
  }

  HWY_INLINE PairPointers<const float> GetWeights(const StripParams& strip_params,
                                                  size_t step) const {
    return PairPointers<const float>{strip_params.weights, strip_params.weights + partner_offset_} +
           GetOffset(step);
  }

  template <class... Factors>
  HWY_INLINE void RotateHeads(const TileView& tile, const StripParams& strip_params, size_t token,
                              Factors... factors) const {
    const char* src = tile.src + static_cast<ptrdiff_t>(token) * tile.src_token_stride;
    char* dst = tile.dst + static_cast<ptrdiff_t>(token) * tile.dst_token_stride;
    const char* prefetch_address =
        kSkipsPrefetches && tile.prefetch_distance == 0 ? nullptr : src + tile.prefetch_distance;
    const ptrdiff_t prefetch_head_stride = strip_params.prefetch_head_stride;
    const size_t prefetch_partner_offset = strip_params.prefetch_partner_offset;
    size_t head_count = tile.head_count;
    const float* multiplier = kHasWeights ? strip_params.multipliers + token * head_count : nullptr;
    do {
      if (!kSkipsPrefetches || prefetch_address != nullptr) {
        PrefetchStrip(MakePairPointers<const Src>(prefetch_address, prefetch_partner_offset));
        prefetch_address += prefetch_head_stride;
      }
      HeadState head = {MakePairPointers<const Src>(src, partner_offset_),
                        MakePairPointers<Dst>(dst, partner_offset_),
                        {}};
      if constexpr (kHasWeights) head.scale.multiplier = *multiplier++;
      if constexpr (kAccessesSequentially<Step>) {
        LoadFirstHalf<0>(head, factors...);
      } else {
        VF x;
        VF y;
        StepType<0>::Load(head.src + GetOffset(0), access_, x, y);
        RotateSteps<0>(head, x, y, factors...);
      }
      src += src_head_stride_;
      dst += dst_head_stride_;
    } while (--head_count != 0);
  }

  static HWY_INLINE void PrefetchStrip(PairPointers<const Src> prefetch_address) {
    constexpr size_t kVectorCount = kLeadingStepCount * Step::kVectorCount + Last::kVectorCount;
    PrefetchVectors<kVectorCount>(prefetch_address.first, 0);
    if constexpr (kElementsPerPair == 1) PrefetchVectors<kVectorCount>(prefetch_address.second, 0);
    // A short rotary slice often straddles two cache lines, and no other prefetch covers the
    // second.
    if constexpr (kLeadingStepCount == 0) {
      Prefetch((kElementsPerPair == 1 ? prefetch_address.second : prefetch_address.first) +
               kVectorCount * kAssumedLaneCount - 1);
    }
  }

  // Rotates and stores step kIndex, whose elements are x and y, and then all later steps.
  template <size_t kIndex, class... Factors>
  HWY_INLINE void RotateSteps(const HeadState& head, VF x, VF y, VF cos0, VF sin0, VF cos1, VF sin1,
                              Factors... remaining_factors) const {
    if constexpr (kHasEightFactors<kIndex>) {
      RotateWithEightFactors<kIndex>(head, x, y, cos0, sin0, cos1, sin1, remaining_factors...);
    } else {
      StoreAndLoadNext<kIndex>(head, x, y, cos0, sin0, cos1, sin1);
      if constexpr (kIndex < kLeadingStepCount)
        RotateSteps<kIndex + 1>(head, x, y, remaining_factors...);
    }
  }

  template <size_t kIndex, class... Factors>
  HWY_INLINE void RotateWithEightFactors(const HeadState& head, VF x, VF y, VF cos0, VF sin0,
                                         VF cos1, VF sin1, VF cos2, VF sin2, VF cos3, VF sin3,
                                         Factors... remaining_factors) const {
    StoreAndLoadNext<kIndex>(head, x, y, cos0, sin0, cos1, sin1, cos2, sin2, cos3, sin3);
    if constexpr (kIndex < kLeadingStepCount)
      RotateSteps<kIndex + 1>(head, x, y, remaining_factors...);
  }

  template <size_t kIndex, class... Factors>
  HWY_INLINE void StoreAndLoadNext(const HeadState& head, VF& x, VF& y, Factors... factors) const {
    const VF current_x = x;
    const VF current_y = y;
    // In place, this step may overwrite elements that the last one shares with it.
    if constexpr (kIndex + 1 == kLeadingStepCount)
      StepType<kIndex + 1>::Load(head.src + GetOffset(kIndex + 1), access_, x, y);
    StepType<kIndex>::RotateAndStore(current_x, current_y, head.dst + GetOffset(kIndex), access_,
                                     head.scale, factors...);
    if constexpr (kIndex + 1 < kLeadingStepCount)
      StepType<kIndex + 1>::Load(head.src + GetOffset(kIndex + 1), access_, x, y);
  }

  // For kAccessesSequentially. The arguments act as a queue: each step takes its vectors from the
  // front, and appends those that the second half will need.
  template <size_t kIndex, class... Queue>
  HWY_INLINE void LoadFirstHalf(const HeadState& head, VF cos0, VF sin0, VF cos1, VF sin1,
                                Queue... queue) const {
    const VF a = LoadFloats(head.src.first + GetOffset(kIndex), access_);
    if constexpr (kIndex < kLeadingStepCount) {
      LoadFirstHalf<kIndex + 1>(head, queue..., a, cos0, sin0, cos1, sin1);
    } else {
      StoreFirstHalf<0>(head, queue..., a, cos0, sin0, cos1, sin1);
    }
  }

  template <size_t kIndex, class... Queue>
  HWY_INLINE void StoreFirstHalf(const HeadState& head, VF a, VF cos0, VF sin0, VF cos1, VF sin1,
                                 Queue... queue) const {
    const VF b = LoadFloats(head.src.second + GetOffset(kIndex), access_);
    access_.Store(head.scale(RotateFirst(a, b, cos0, sin0)), DF(),
                  head.dst.first + GetOffset(kIndex));
    const VF second = head.scale(RotateSecond(a, b, cos1, sin1));
    if constexpr (kIndex < kLeadingStepCount) {
      StoreFirstHalf<kIndex + 1>(head, queue..., second);
    } else {
      size_t step = 0;
      (access_.Store(queue, DF(), head.dst.second + GetOffset(step++)), ...);
      access_.Store(second, DF(), head.dst.second + GetOffset(step));
    }
  }

  ptrdiff_t src_head_stride_;
  ptrdiff_t dst_head_stride_;
  size_t partner_offset_;
  size_t last_pair_;
  Access access_;
};

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
