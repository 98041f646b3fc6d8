// The inner loop of every matrix product: a tile of accumulators that stays in registers.
#if defined(SIMDROPE_ATTENTION_KERNELS_REGISTER_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_ATTENTION_KERNELS_REGISTER_TILE_INL_H_
#undef SIMDROPE_ATTENTION_KERNELS_REGISTER_TILE_INL_H_
#else
#define SIMDROPE_ATTENTION_KERNELS_REGISTER_TILE_INL_H_
#endif

#include <utility>

#include "attention/kernel_table.h"
#include "common/simd/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::attention::HWY_NAMESPACE {

using namespace ::simdrope::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace): this target's
                                            // helpers

static_assert(2 * HWY_MAX_LANES_D(DCapped) <= kMaxGranule);

HWY_INLINE size_t CountLanes() { return hn::Lanes(DCapped()); }

// An arithmetic defines a word, which is what one lane of an operand holds, and the sum of words'
// products.
struct F32Arithmetic {
  using D = DCapped;

  static HWY_INLINE VCapped MultiplyAdd(VCapped left, VCapped right, VCapped sum) {
    return hn::MulAdd(left, right, sum);
  }
};

// A word is two int16. Only for x86, where one instruction adds both products to the word's lane.
struct Int16Arithmetic {
  using D = DCappedI;

  static HWY_INLINE VCappedI MultiplyAdd(VCappedI left, VCappedI right, VCappedI sum) {
    const hn::Repartition<int16_t, D> d16;
    VCappedI unused = hn::Zero(D());
    // Without the barrier, GCC 12 spills accumulators.
    return MakeOpaque(hn::ReorderWidenMulAccumulate(D(), hn::BitCast(d16, left),
                                                    hn::BitCast(d16, right), sum, unused));
  }
};

// Computes sum[row][column] = the sum over all steps of left(row) * right(column). Operands has:
// - Arithmetic;
// - CountSteps() and CountSubsteps(). The loop over substeps is short enough to be unrolled;
// - LoadLeft(step, substep, row) and LoadRight(step, substep, column);
// - Prefetch(step, column), for the data that replaces this step's in a later tile;
// - Store(row, column, sum).
//
// The accumulators are a parameter pack, because SVE vectors cannot be array elements and GCC 12
// keeps an array of integer vectors in memory.
template <size_t kRowCount, size_t kColumnCount, class Operands>
class RegisterTile {
 public:
  static HWY_INLINE void Run(const Operands& operands) {
    Start(operands, std::make_index_sequence<kRowCount * kColumnCount>());
  }

 private:
  using Arithmetic = typename Operands::Arithmetic;
  using V = hn::Vec<typename Arithmetic::D>;
  static_assert(kColumnCount <= 4);

  template <size_t... kIndices>
  static HWY_INLINE void Start(const Operands& operands, std::index_sequence<kIndices...> indices) {
    Accumulate(operands, indices,
               (static_cast<void>(kIndices), hn::Zero(typename Arithmetic::D()))...);
  }

  template <size_t kColumn>
  static HWY_INLINE V LoadRight(const Operands& operands, size_t step, size_t substep) {
    if constexpr (kColumn < kColumnCount) {
      return MakeOpaque(operands.LoadRight(step, substep, kColumn));
    } else {
      return hn::Zero(typename Arithmetic::D());
    }
  }

  // Loads `left` at the start of each row.
  template <size_t kIndex>
  static HWY_INLINE void Update(const Operands& operands, size_t step, size_t substep, V& left,
                                const V* const (&right)[4], V& sum) {
    if constexpr (kIndex % kColumnCount == 0)
      left = MakeOpaque(operands.LoadLeft(step, substep, kIndex / kColumnCount));
    sum = Arithmetic::MultiplyAdd(left, *right[kIndex % kColumnCount], sum);
  }

  template <size_t... kIndices, class... Sums>
  static HWY_INLINE void Accumulate(const Operands& operands,
                                    std::index_sequence<kIndices...> /*indices*/, Sums... sums) {
    const size_t step_count = operands.CountSteps();
    const size_t substep_count = Operands::CountSubsteps();
    size_t step = 0;
    do {
      for (size_t column = 0; column < kColumnCount; ++column) operands.Prefetch(step, column);
      SIMDROPE_UNROLL_BY_4

      for (size_t substep = 0; substep < substep_count; ++substep) {
        const V right0 = LoadRight<0>(operands, step, substep);
        const V right1 = LoadRight<1>(operands, step, substep);
        const V right2 = LoadRight<2>(operands, step, substep);
        const V right3 = LoadRight<3>(operands, step, substep);
        const V* const right[] = {&right0, &right1, &right2, &right3};
        V left = right0;
        (Update<kIndices>(operands, step, substep, left, right, sums), ...);
      }
    } while (++step != step_count);
    (operands.Store(kIndices / kColumnCount, kIndices % kColumnCount, sums), ...);
  }
};

}  // namespace simdrope::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
