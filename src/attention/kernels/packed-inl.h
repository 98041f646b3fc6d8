// Products of many query rows with a converted tile of the cache, for prefill, and the conversion
// to int16. Each word of the left matrix is broadcast, so nothing is reduced across lanes.
#if defined(SIMDROPE_ATTENTION_KERNELS_PACKED_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_ATTENTION_KERNELS_PACKED_INL_H_
#undef SIMDROPE_ATTENTION_KERNELS_PACKED_INL_H_
#else
#define SIMDROPE_ATTENTION_KERNELS_PACKED_INL_H_
#endif

#include "attention/kernels/register_tile-inl.h"
#include "common/simd/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::attention::HWY_NAMESPACE {

template <class ProductArithmetic>
struct PackedOperands {
  using Arithmetic = ProductArithmetic;
  using D = typename Arithmetic::D;
  using Word = hn::TFromD<D>;

  HWY_INLINE size_t CountSteps() const { return product.word_count; }
  static HWY_INLINE size_t CountSubsteps() { return 1; }
  HWY_INLINE hn::Vec<D> LoadLeft(size_t step, size_t /*substep*/, size_t row) const {
    return hn::Set(D(), static_cast<const Word*>(
                            product.left.words)[(first_row + row) * product.left.stride + step]);
  }
  HWY_INLINE void Prefetch(size_t /*step*/, size_t /*column*/) const {}
  HWY_INLINE hn::Vec<D> LoadRight(size_t step, size_t /*substep*/, size_t column) const {
    return hn::LoadU(D(), static_cast<const Word*>(product.right.words) +
                              step * product.right.stride + first_column + column * CountLanes());
  }
  HWY_INLINE void Store(size_t row, size_t column, hn::Vec<D> sum) const {
    const DCapped d;
    const size_t offset = first_column + column * CountLanes();
    float* result = product.result + (first_row + row) * product.result_stride + offset;
    const VCapped previous = product.accumulates ? hn::LoadU(d, result) : hn::Zero(d);
    if constexpr (hwy::IsSame<Word, float>()) {
      hn::StoreU(hn::Add(previous, sum), d, result);
    } else {
      const VCapped scale = hn::Mul(hn::Set(d, product.left.scales[first_row + row]),
                                    hn::LoadU(d, product.right.scales + offset));
      hn::StoreU(hn::MulAdd(hn::ConvertTo(d, sum), scale, previous), d, result);
    }
  }

  const MatrixProduct& product;
  size_t first_row, first_column;
};

// Six rows of accumulators fill three quarters of the registers.
inline constexpr size_t kPackedTileRowCount = 6;
inline constexpr size_t kPackedTileColumnCount = kVectorRegisterCount / 8;

// Divides a product's prefetches evenly among its register tiles.
class PacedPrefetcher {
 public:
  HWY_INLINE explicit PacedPrefetcher(const MatrixProduct& product)
      : remaining_(product.prefetch),
        rows_per_tile_(hwy::DivCeil(
            remaining_.row_count,
            hwy::DivCeil(product.row_count, kPackedTileRowCount) *
                hwy::DivCeil(product.column_count, kPackedTileColumnCount * CountLanes()))) {}

  HWY_INLINE void Advance() {
    for (size_t i = 0; i < rows_per_tile_ && remaining_.row_count != 0;
         ++i, --remaining_.row_count) {
      const char* row = *remaining_.rows++;
      for (size_t offset = 0; offset < remaining_.row_bytes; offset += kCacheLineBytes)
        SIMDROPE_PREFETCH(row + offset);
      SIMDROPE_PREFETCH(row + remaining_.row_bytes - 1);  // a row need not start a cache line
    }
  }

 private:
  PrefetchList remaining_;
  size_t rows_per_tile_;
};

// Covers the rows from `row` on with tiles of kRowCount rows, and the remainder with smaller ones.
template <class Arithmetic, size_t kRowCount, size_t kColumnCount>
HWY_NOINLINE void MultiplyPanel(const MatrixProduct& shared_product, size_t row, size_t column,
                                PacedPrefetcher& prefetcher) {
  const MatrixProduct product = shared_product;  // a copy cannot alias the result
  for (; row + kRowCount <= product.row_count; row += kRowCount) {
    prefetcher.Advance();
    RegisterTile<kRowCount, kColumnCount, PackedOperands<Arithmetic>>::Run({product, row, column});
  }
  if constexpr (kRowCount > 1) {
    if (row != product.row_count)
      MultiplyPanel<Arithmetic, HWY_MAX(kRowCount, 3) - 2, kColumnCount>(shared_product, row,
                                                                         column, prefetcher);
  }
}

template <class Arithmetic, size_t kColumnCount>
HWY_INLINE void MultiplyColumns(const MatrixProduct& product, size_t column,
                                PacedPrefetcher& prefetcher) {
  for (; column + kColumnCount * CountLanes() <= product.column_count;
       column += kColumnCount * CountLanes())
    MultiplyPanel<Arithmetic, kPackedTileRowCount, kColumnCount>(product, 0, column, prefetcher);
  if constexpr (kColumnCount > 1)
    MultiplyColumns<Arithmetic, kColumnCount / 2>(product, column, prefetcher);
}

template <class Arithmetic>
void MultiplyPacked(const MatrixProduct& product) {
  PacedPrefetcher prefetcher(product);
  MultiplyColumns<Arithmetic, kPackedTileColumnCount>(product, 0, prefetcher);
}

// Each row or column is scaled to a Euclidean length of 32,700. By the Cauchy-Schwarz inequality,
// no dot product of two can then overflow int32, even after rounding. The addend covers squares
// that underflow. If they overflow, the scale is infinite and the products are NaN.
HWY_INLINE VCapped ComputeInt16Scale(VCapped square_sum) {
  const DCapped d;
  return hn::Mul(hn::Sqrt(hn::Add(square_sum, hn::Set(d, 1e-30F))), hn::Set(d, 1.0F / 32700));
}

// The int16 of `first`, and then those of `second`.
HWY_INLINE VCappedI PackInOrder(VCapped first, VCapped second, VCapped multiplier) {
  const VCapped addend = hn::Set(DCapped(), kRoundingAddend);
  return hn::BitCast(DCappedI(), PackLowHalves(hn::MulAdd(first, multiplier, addend),
                                               hn::MulAdd(second, multiplier, addend)));
}

// Word i has lane i of `low`, and then that of `high`.
HWY_INLINE VCappedI PackLanePairs(VCapped low, VCapped high, VCapped multiplier) {
  const VCapped addend = hn::Set(DCapped(), kRoundingAddend);
  const VCappedI high_bits =
      hn::ShiftLeft<16>(hn::BitCast(DCappedI(), hn::MulAdd(high, multiplier, addend)));
  return hn::BitCast(DCappedI(),
                     hn::OddEven(hn::BitCast(DCapped16(), high_bits),
                                 hn::BitCast(DCapped16(), hn::MulAdd(low, multiplier, addend))));
}

// Lane i is the sum of the squares of row first_row + i, or 0 past the last row. Each row is read
// to the end of its last granule.
HWY_INLINE VCapped SumRowSquares(const Packing& packing, size_t first_row) {
  const DCapped d;
  const size_t lane_count = CountLanes();
  alignas(kCacheLineBytes) float square_sums[HWY_MAX_LANES_D(DCapped) * HWY_MAX_LANES_D(DCapped)];
  for (size_t row = first_row; row < first_row + lane_count; ++row) {
    VCapped low_sum = hn::Zero(d);
    VCapped high_sum = hn::Zero(d);
    for (size_t i = 0; row < packing.row_count && i < packing.column_count; i += 2 * lane_count) {
      const float* src = packing.src + row * packing.src_stride + i;
      const VCapped low = hn::LoadU(d, src);
      const VCapped high = hn::LoadU(d, src + lane_count);
      low_sum = hn::MulAdd(low, low, low_sum);
      high_sum = hn::MulAdd(high, high, high_sum);
    }
    hn::Store(hn::Add(low_sum, high_sum), d, square_sums + (row - first_row) * lane_count);
  }
  return ReduceVectors<SumOp>(d, square_sums);
}

// Takes one vector of rows at a time, so that their scales need one square root and one division.
inline void PackRows(const Packing& shared_packing) {
  const DCapped d;
  const size_t lane_count = CountLanes();
  const Packing packing = shared_packing;
  alignas(kCacheLineBytes) float multipliers[HWY_MAX_LANES_D(DCapped)];
  for (size_t first_row = 0; first_row < packing.row_count; first_row += lane_count) {
    const size_t row_count = HWY_MIN(lane_count, packing.row_count - first_row);
    const VCapped scales = ComputeInt16Scale(SumRowSquares(packing, first_row));
    hn::StoreU(scales, d, packing.scales + first_row);
    hn::Store(hn::Div(hn::Set(d, 1), scales), d, multipliers);
    for (size_t row = 0; row < row_count; ++row) {
      const float* src = packing.src + (first_row + row) * packing.src_stride;
      int32_t* dst = packing.dst + (first_row + row) * packing.dst_stride;
      const VCapped multiplier = hn::Set(d, multipliers[row]);
      for (size_t i = 0; i < packing.column_count / 2; i += lane_count)
        hn::StoreU(PackInOrder(hn::LoadU(d, src + 2 * i), hn::LoadU(d, src + 2 * i + lane_count),
                               multiplier),
                   DCappedI(), dst + i);
    }
  }
}

// Rounding the weights and the values gives an error of 1.3e-5 times the length of the weights
// times that of the whole matrix of values. If all the weight is on the shortest value, as it may
// be on an attention sink's, this ratio of lengths keeps the relative error below 1e-3.
inline constexpr float kMaxValueLengthRatio = 75;

HWY_INLINE bool HaveSimilarRowLengths(const Packing& packing) {
  const DCapped d;
  VCapped total = hn::Zero(d);
  VCapped minimum = hn::Inf(d);
  for (size_t row = 0; row < packing.row_count; row += CountLanes()) {
    const VCapped square_sums = SumRowSquares(packing, row);
    total = hn::Add(total, square_sums);
    minimum = hn::Min(minimum, square_sums);
  }
  // False also if the squares overflow or underflow, or for a NaN.
  const float square_sum = hn::ReduceSum(d, total);
  return square_sum > 1e-20F &&
         square_sum / hn::ReduceMin(d, minimum) <= kMaxValueLengthRatio * kMaxValueLengthRatio;
}

inline bool PackColumns(const Packing& shared_packing) {
  const DCapped d;
  const size_t lane_count = CountLanes();
  const Packing packing = shared_packing;
  if (!HaveSimilarRowLengths(packing)) return false;
  for (size_t column = 0; column < packing.column_count; column += lane_count) {
    const auto load = [&](size_t row) HWY_ATTR {
      return hn::LoadU(d, packing.src + row * packing.src_stride + column);
    };
    const auto add_squares = [&](size_t row, VCapped sum) HWY_ATTR {
      return hn::Add(sum, hn::MulAdd(load(row), load(row), hn::Mul(load(row + 1), load(row + 1))));
    };
    VCapped first_sum = hn::Zero(d);
    VCapped second_sum = hn::Zero(d);
    for (size_t row = 0; row < packing.row_count; row += 4) {
      first_sum = add_squares(row, first_sum);
      second_sum = add_squares(row + 2, second_sum);
    }
    const VCapped scales = ComputeInt16Scale(hn::Add(first_sum, second_sum));
    hn::StoreU(scales, d, packing.scales + column);
    const VCapped multipliers = hn::Div(hn::Set(d, 1), scales);
    for (size_t row = 0; row < packing.row_count; row += 2)
      hn::StoreU(PackLanePairs(load(row), load(row + 1), multipliers), DCappedI(),
                 packing.dst + row / 2 * packing.dst_stride + column);
  }
  return true;
}

}  // namespace simdrope::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
