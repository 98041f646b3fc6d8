// The online softmax of one row, and the operations on its unnormalised output.
#if defined(SIMDROPE_ATTENTION_KERNELS_SOFTMAX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_ATTENTION_KERNELS_SOFTMAX_INL_H_
#undef SIMDROPE_ATTENTION_KERNELS_SOFTMAX_INL_H_
#else
#define SIMDROPE_ATTENTION_KERNELS_SOFTMAX_INL_H_
#endif

#include <cmath>

#include "attention/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::attention::HWY_NAMESPACE {

// exp(x) = power * (1 + excess), where `power` is a power of two. Needs kMinExponent <= x <= 0, and
// has a relative error of 2e-7 plus 6e-8 * |x|. A NaN gives a NaN in `excess`.
HWY_INLINE void DecomposeExp(VCapped x, VCapped& power, VCapped& excess) {
  const DCapped d;
  const VCapped log2_e = hn::Set(d, 1.44269504F);
  // The low bits of the sum are the biased exponent of `power`.
  const VCapped addend = hn::Set(d, kRoundingAddend + 127);
  const VCapped rounded = hn::MulAdd(x, log2_e, addend);
  const VCapped fraction = hn::MulSub(x, log2_e, hn::Sub(rounded, addend));
  power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(DCappedI(), rounded)));
  // A minimax fit of (2^f - 1) / f, for |f| <= 1/2.
  VCapped polynomial = hn::MulAdd(fraction, hn::Set(d, 0.00132647273F), hn::Set(d, 0.00967151299F));
  polynomial = hn::MulAdd(polynomial, fraction, hn::Set(d, 0.0555073358F));
  polynomial = hn::MulAdd(polynomial, fraction, hn::Set(d, 0.240222424F));
  polynomial = hn::MulAdd(polynomial, fraction, hn::Set(d, 0.693147004F));
  excess = hn::Mul(polynomial, fraction);
}

// For x <= 0. It is 0 below kMinExponent.
HWY_INLINE VCapped ComputeExp(VCapped x) {
  VCapped power;
  VCapped excess;
  DecomposeExp(x, power, excess);
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(DCapped(), kMinExponent)),
                            hn::MulAdd(power, excess, power));
}

// tanh |x| = -e / (2 + e) with e = exp(-2 |x|) - 1, which keeps its relative accuracy near 0.
HWY_INLINE VCapped ComputeTanh(VCapped x) {
  const DCapped d;
  const VCapped exponent = hn::Mul(hn::Abs(x), hn::Set(d, -2));
  const VCapped minimum = hn::Set(d, kMinExponent);
  VCapped power;
  VCapped excess;
  DecomposeExp(hn::IfThenElse(hn::Lt(exponent, minimum), minimum, exponent), power, excess);
  const VCapped e = hn::MulAdd(power, excess, hn::Sub(power, hn::Set(d, 1)));
  return hn::CopySign(hn::Div(e, hn::Add(e, hn::Set(d, 2))), x);
}

inline void Blend(float* dst, float dst_factor, const float* src, float src_factor,
                  size_t element_count) {
  const DCapped d;
  for (size_t i = 0; i < element_count; i += CountLanes()) {
    const VCapped scaled = hn::Mul(hn::LoadU(d, dst + i), hn::Set(d, dst_factor));
    hn::StoreU(
        src != nullptr ? hn::MulAdd(hn::LoadU(d, src + i), hn::Set(d, src_factor), scaled) : scaled,
        d, dst + i);
  }
}

inline bool AreFinite(const float* values, size_t element_count) {
  const DCapped d;
  auto is_finite = hn::FirstN(d, CountLanes());
  for (size_t i = 0; i < element_count; i += CountLanes())
    is_finite = hn::And(is_finite, hn::IsFinite(hn::LoadU(d, values + i)));
  return hn::AllTrue(d, is_finite);
}

// Applies softcap, ALiBi and the mask. A hidden key's score is replaced, as it may be NaN.
HWY_NOINLINE inline void AdjustScores(const SoftmaxRow& shared_row) {
  const DCapped d;
  const SoftmaxRow row = shared_row;
  const VCapped minus_infinity = hn::Set(d, -INFINITY);
  const VCapped first_visible = hn::Set(d, static_cast<float>(row.first_visible));
  const VCapped visible_end = hn::Set(d, static_cast<float>(row.visible_end));
  const VCapped inverse_softcap = hn::Set(d, row.softcap != 0 ? 1 / row.softcap : 0);
  VCapped key = hn::Iota(d, 0);
  for (size_t i = 0; i < row.key_count; i += CountLanes()) {
    VCapped score = hn::LoadU(d, row.scores + i);
    auto is_visible = hn::And(hn::Ge(key, first_visible), hn::Lt(key, visible_end));
    if (row.softcap != 0)
      score = hn::Mul(ComputeTanh(hn::Mul(score, inverse_softcap)), hn::Set(d, row.softcap));
    if (row.alibi_slope != 0)
      score = hn::NegMulAdd(hn::AbsDiff(key, hn::Set(d, row.query_index)),
                            hn::Set(d, row.alibi_slope), score);
    if (row.biases != nullptr) {
      const VCapped bias = hn::LoadU(d, row.biases + i);
      is_visible = hn::AndNot(hn::Eq(bias, minus_infinity), is_visible);
      score = hn::MulAdd(bias, hn::Set(d, row.bias_scale), score);
    }
    hn::StoreU(hn::IfThenElse(is_visible, score, minus_infinity), d, row.scores + i);
    key = hn::Add(key, hn::Set(d, static_cast<float>(CountLanes())));
  }
}

inline void UpdateSoftmax(const SoftmaxRow& row) {
  const DCapped d;
  const size_t lane_count = CountLanes();
  float* const scores = row.scores;
  const size_t key_count = row.key_count;
  if (row.visible_end - row.first_visible != key_count || row.biases != nullptr ||
      row.softcap != 0 || row.alibi_slope != 0)
    AdjustScores(row);

  VCapped maximum = hn::Set(d, *row.maximum);
  VCapped tile_maximum = maximum;
  for (size_t i = 0; i < key_count; i += 2 * lane_count)
    tile_maximum = hn::Max(
        tile_maximum, hn::Max(hn::LoadU(d, scores + i), hn::LoadU(d, scores + i + lane_count)));
  // After the first few tiles, the maximum seldom rises.
  if (!hn::AllTrue(d, hn::Le(tile_maximum, maximum))) {
    tile_maximum = hn::MaxOfLanes(d, hn::Max(tile_maximum, maximum));
    const float factor = hn::GetLane(ComputeExp(hn::Sub(maximum, tile_maximum)));
    maximum = tile_maximum;
    *row.maximum = hn::GetLane(maximum);
    *row.sum *= factor;
    Blend(row.output, factor, nullptr, 0, row.element_count);
  }

  VCapped sum = hn::Zero(d);
  for (size_t i = 0; i < key_count; i += 2 * lane_count) {
    const VCapped first = ComputeExp(hn::Sub(hn::LoadU(d, scores + i), maximum));
    const VCapped second = ComputeExp(hn::Sub(hn::LoadU(d, scores + i + lane_count), maximum));
    hn::StoreU(first, d, scores + i);
    hn::StoreU(second, d, scores + i + lane_count);
    sum = hn::Add(sum, hn::Add(first, second));
  }
  *row.sum += hn::ReduceSum(d, sum);
}

}  // namespace simdrope::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
