// Converts a row of a boolean or additive mask to fp32 biases.
#if defined(SIMDROPE_ATTENTION_KERNELS_MASK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_ATTENTION_KERNELS_MASK_INL_H_
#undef SIMDROPE_ATTENTION_KERNELS_MASK_INL_H_
#else
#define SIMDROPE_ATTENTION_KERNELS_MASK_INL_H_
#endif

#include <cmath>

#include "attention/kernels/register_tile-inl.h"
#include "common/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::attention::HWY_NAMESPACE {

// T is uint8_t for a boolean mask.
template <class T, class Access>
HWY_INLINE VCapped LoadBiases(const T* mask, Access access) {
  const DCapped d;
  if constexpr (hwy::IsSame<T, uint8_t>()) {
    const VCappedI bytes =
        hn::PromoteTo(DCappedI(), access.Load(hn::Rebind<uint8_t, DCapped>(), mask));
    return hn::IfThenElseZero(hn::RebindMask(d, hn::Eq(bytes, hn::Zero(DCappedI()))),
                              hn::Set(d, -INFINITY));
  } else {
    return LoadFloats(mask, access, d);
  }
}

template <class T>
MaskSummary LoadMask(const void* mask, size_t key_count, float* biases, float* is_visible) {
  const DCapped d;
  auto has_visible_key = hn::FirstN(d, 0);
  auto has_bias = hn::FirstN(d, 0);
  ForEachDisjointChunk(key_count, CountLanes(), [&](size_t i, auto access) HWY_ATTR {
    const VCapped bias = LoadBiases(static_cast<const T*>(mask) + i, access);
    const auto is_key = hn::FirstN(d, access.CountLanes(CountLanes()));
    const auto is_visible_key = hn::AndNot(hn::Eq(bias, hn::Set(d, -INFINITY)), is_key);
    has_visible_key = hn::Or(has_visible_key, is_visible_key);
    has_bias = hn::Or(has_bias, hn::AndNot(hn::Eq(bias, hn::Zero(d)), is_key));
    hn::StoreU(bias, d, biases + i);
    if (is_visible != nullptr)
      hn::StoreU(hn::IfThenElse(is_visible_key, hn::Set(d, 1), hn::LoadU(d, is_visible + i)), d,
                 is_visible + i);
  });
  return {!hn::AllFalse(d, has_visible_key), !hn::AllFalse(d, has_bias)};
}

}  // namespace simdrope::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
