// Products of a few query rows with the cache itself, for decode. Each vector of the cache is
// loaded once for up to four rows. A subtile of keys is finished for every KV head before the next
// begins, so that a token-major cache is read in order.
#if defined(SIMDROPE_ATTENTION_KERNELS_DIRECT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_ATTENTION_KERNELS_DIRECT_INL_H_
#undef SIMDROPE_ATTENTION_KERNELS_DIRECT_INL_H_
#else
#define SIMDROPE_ATTENTION_KERNELS_DIRECT_INL_H_
#endif

#include "attention/kernels/loaders-inl.h"
#include "common/simd/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::attention::HWY_NAMESPACE {

inline constexpr size_t kMaxDirectRowCount = 4;

// Keys, or vectors of a value, in a register tile of `row_count` rows.
constexpr size_t CountDirectColumns(size_t row_count) {
  return row_count * 4 <= kVectorRegisterCount / 2 ? 4 : 2;
}

inline constexpr size_t kMaxSubtileKeyCount = CountSubtileKeys(HWY_MAX_LANES_D(DCapped));

HWY_INLINE size_t GetSubtileKeyCount() { return CountSubtileKeys(CountLanes()); }

// One subtile of one KV head, and a group of its query rows.
struct DirectSubtile {
  const char* const* rows;
  ptrdiff_t head_offset;  // in bytes, from each of `rows`
  // The same for the head that is read next, which is prefetched.
  const char* const* next_rows;
  ptrdiff_t next_head_offset;
  size_t element_count;
  size_t first_row;
  PackedMatrix queries;  // whose words start at first_row, and whose scales start at row 0
  float* scores;
  float* outputs;
  size_t output_stride;
  bool adds_to_scores;
};

// A column is a key. Each sum is a vector, whose lanes are added later.
template <class Loader>
struct KeyOperands {
  using Arithmetic = F32Arithmetic;

  HWY_INLINE size_t CountSteps() const {
    return subtile.element_count / Loader::CountChunkElements();
  }
  static HWY_INLINE size_t CountSubsteps() { return Loader::CountChunkElements() / CountLanes(); }
  HWY_INLINE VCapped LoadLeft(size_t step, size_t substep, size_t row) const {
    return hn::LoadU(DCapped(), static_cast<const float*>(subtile.queries.words) +
                                    row * subtile.queries.stride +
                                    step * Loader::CountChunkElements() + substep * CountLanes());
  }
  HWY_INLINE void Prefetch(size_t step, size_t column) const {
    SIMDROPE_PREFETCH(subtile.next_rows[first_key + column] + subtile.next_head_offset +
                      step * Loader::CountChunkBytes());
  }
  HWY_INLINE VCapped LoadRight(size_t step, size_t substep, size_t column) const {
    return Loader::Load(
        subtile.rows[first_key + column] + subtile.head_offset + step * Loader::CountChunkBytes(),
        substep * CountLanes());
  }
  HWY_INLINE void Store(size_t row, size_t column, VCapped sum) const {
    hn::Store(sum, DCapped(),
              lane_sums + (row * kMaxSubtileKeyCount + first_key + column) * CountLanes());
  }

  const DirectSubtile& subtile;
  size_t first_key;
  float* lane_sums;  // [row][key][lane]
};

template <class Loader>
struct KeyProduct {
  template <size_t kRowCount>
  static HWY_NOINLINE void Run(const DirectSubtile& shared_subtile) {
    const DirectSubtile subtile = shared_subtile;  // a copy cannot alias the result
    constexpr size_t kColumnCount = CountDirectColumns(kRowCount);
    alignas(kCacheLineBytes) float
        lane_sums[kRowCount * kMaxSubtileKeyCount * HWY_MAX_LANES_D(DCapped)];
    for (size_t key = 0; key < GetSubtileKeyCount(); key += kColumnCount) {
      RegisterTile<kRowCount, kColumnCount, KeyOperands<Loader>>::Run({subtile, key, lane_sums});
    }
    for (size_t row = 0; row < kRowCount; ++row) {
      for (size_t key = 0; key < GetSubtileKeyCount(); key += CountLanes()) {
        float* scores = subtile.scores + row * kTileKeyCount + key;
        const VCapped sums = ReduceVectors<SumOp>(
            DCapped(), lane_sums + (row * kMaxSubtileKeyCount + key) * CountLanes());
        hn::StoreU(subtile.adds_to_scores ? hn::Add(sums, hn::LoadU(DCapped(), scores)) : sums,
                   DCapped(), scores);
      }
    }
  }
};

// A step is a key, and a column is a vector of its value.
template <class Loader>
struct ValueOperands {
  using Arithmetic = F32Arithmetic;

  HWY_INLINE size_t CountSteps() const { return GetSubtileKeyCount() / CountSubsteps(); }
  static HWY_INLINE size_t CountSubsteps() { return 2; }
  HWY_INLINE VCapped LoadLeft(size_t step, size_t substep, size_t row) const {
    return hn::Set(DCapped(),
                   subtile.scores[row * kTileKeyCount + step * CountSubsteps() + substep]);
  }
  HWY_INLINE ptrdiff_t LocateChunk(size_t column) const {
    const size_t chunk_size = Loader::CountChunkElements();
    return static_cast<ptrdiff_t>(
        (first_element / chunk_size + column * CountLanes() / chunk_size) *
        Loader::CountChunkBytes());
  }
  HWY_INLINE void Prefetch(size_t step, size_t column) const {
    const auto count_lines = [](size_t vector_count) HWY_ATTR {
      return vector_count * CountLanes() * Loader::CountChunkBytes() /
             Loader::CountChunkElements() / kCacheLineBytes;
    };
    if (column != 0 && count_lines(column) == count_lines(column - 1)) return;
    for (size_t substep = 0; substep < CountSubsteps(); ++substep)
      SIMDROPE_PREFETCH(subtile.next_rows[step * CountSubsteps() + substep] +
                        (subtile.next_head_offset + LocateChunk(column)));
  }
  // The tile's width is a power of two that divides first_element, so the two remainders add up to
  // less than a chunk.
  HWY_INLINE VCapped LoadRight(size_t step, size_t substep, size_t column) const {
    const size_t chunk_size = Loader::CountChunkElements();
    return Loader::Load(subtile.rows[step * CountSubsteps() + substep] +
                            (subtile.head_offset + LocateChunk(column)),
                        first_element % chunk_size + column * CountLanes() % chunk_size);
  }
  HWY_INLINE void Store(size_t row, size_t column, VCapped sum) const {
    float* output =
        subtile.outputs + row * subtile.output_stride + first_element + column * CountLanes();
    hn::StoreU(hn::Add(hn::LoadU(DCapped(), output), sum), DCapped(), output);
  }

  const DirectSubtile& subtile;
  size_t first_element;
};

template <class Loader>
struct ValueProduct {
  template <size_t kRowCount>
  static HWY_NOINLINE void Run(const DirectSubtile& shared_subtile) {
    const DirectSubtile subtile = shared_subtile;  // a copy cannot alias the result
    constexpr size_t kColumnCount = CountDirectColumns(kRowCount);
    const size_t width = kColumnCount * CountLanes();
    size_t element = 0;
    for (; element + width <= subtile.element_count; element += width)
      RegisterTile<kRowCount, kColumnCount, ValueOperands<Loader>>::Run({subtile, element});
    for (; element < subtile.element_count; element += CountLanes())
      RegisterTile<kRowCount, 1, ValueOperands<Loader>>::Run({subtile, element});
  }
};

template <class Loader, template <class> class Product>
void MultiplyDirectly(const DirectProduct& product) {
  using Kernels = Product<Loader>;
  static constexpr void (*kByRowCount[kMaxDirectRowCount])(const DirectSubtile&) = {
      Kernels::template Run<1>, Kernels::template Run<2>, Kernels::template Run<3>,
      Kernels::template Run<4>};

  const size_t leading_count = CountLeadingElements(product.cache);
  const ptrdiff_t last_vector_offset =
      static_cast<ptrdiff_t>(leading_count / Loader::CountChunkElements() *
                             Loader::CountChunkBytes()) -
      product.cache.repeated_bytes;
  for (size_t key = 0; key < product.cache.key_count; key += GetSubtileKeyCount()) {
    const char* const* rows = product.cache.rows + key;
    for (size_t head = 0; head < product.head_count; ++head) {
      const ptrdiff_t head_offset = static_cast<ptrdiff_t>(head) * product.head_stride_bytes;
      const bool is_last_head = head + 1 == product.head_count;
      const char* const* next_rows = is_last_head ? rows + GetSubtileKeyCount() : rows;
      const ptrdiff_t next_head_offset = is_last_head ? 0 : head_offset + product.head_stride_bytes;
      const PrefetchList& list = product.prefetch;
      for (size_t i = key; i < key + GetSubtileKeyCount() && list.row_count != 0; ++i) {
        const char* row = list.rows[i] + static_cast<ptrdiff_t>(head) * list.head_stride_bytes;
        for (size_t offset = 0; offset < list.row_bytes; offset += kCacheLineBytes)
          SIMDROPE_PREFETCH(row + offset);
      }
      for (size_t row = 0; row < product.row_count; row += kMaxDirectRowCount) {
        const auto multiply = kByRowCount[HWY_MIN(product.row_count - row, kMaxDirectRowCount) - 1];
        const size_t first_row = head * product.row_count + row;
        const float* queries =
            static_cast<const float*>(product.queries.words) + first_row * product.queries.stride;
        DirectSubtile subtile = {rows,
                                 head_offset,
                                 next_rows,
                                 next_head_offset,
                                 leading_count,
                                 first_row,
                                 {queries, product.queries.stride, product.queries.scales},
                                 product.scores + first_row * kTileKeyCount + key,
                                 product.outputs + first_row * product.output_stride,
                                 product.output_stride,
                                 false};
        multiply(subtile);
        if (product.cache.repeated_bytes == 0) continue;
        subtile.head_offset += last_vector_offset;
        subtile.next_head_offset += last_vector_offset;
        subtile.element_count = CountLanes();
        subtile.queries.words = queries + leading_count;
        subtile.outputs += leading_count;
        subtile.adds_to_scores = true;
        multiply(subtile);
      }
    }
  }
}

}  // namespace simdrope::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
