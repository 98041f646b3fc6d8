// Products of a few query rows with a cache of integers, in int16. The cache's integers are used
// exactly. Only the queries and the weights are rounded.
#if defined(SIMDROPE_ATTENTION_KERNELS_DIRECT_INT16_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_ATTENTION_KERNELS_DIRECT_INT16_INL_H_
#undef SIMDROPE_ATTENTION_KERNELS_DIRECT_INT16_INL_H_
#else
#define SIMDROPE_ATTENTION_KERNELS_DIRECT_INT16_INL_H_
#endif

#include "attention/kernels/direct-inl.h"
#include "attention/kernels/packed-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::attention::HWY_NAMESPACE {

using DInt16 = hn::Repartition<int16_t, DCapped>;
inline constexpr size_t kInt16VectorsPerBlock = kBlockElements / HWY_MAX_LANES_D(DInt16);

// Reads blocks of 32 integers and their scales. An int8 cache has blocks with a scale of 1.
template <CacheType kType>
struct IntegerLoader {
  static constexpr bool kHasScales = HasBlocks(kType);
  static constexpr size_t kBlockBytes = kHasScales ? GetBlockBytes(kType) : kBlockElements;

  static HWY_INLINE size_t CountChunkElements() { return kBlockElements; }
  static HWY_INLINE size_t CountChunkBytes() { return kBlockBytes; }

  static HWY_INLINE hn::Vec<DInt16> LoadIntegers(const char* block, size_t vector_index) {
    const DInt16 d;
    const char* bytes = block + (kHasScales ? sizeof(F16) : 0);
    if constexpr (kType != CacheType::kQ4) {
      return hn::PromoteTo(
          d, hn::LoadU(hn::Rebind<int8_t, DInt16>(),
                       reinterpret_cast<const int8_t*>(bytes) + vector_index * hn::Lanes(d)));
    } else {
      const hn::FixedTag<int16_t, kBlockElements / 2> half;
      const auto packed = hn::PromoteTo(
          half, hn::LoadU(hn::Full128<uint8_t>(), reinterpret_cast<const uint8_t*>(bytes)));
      const auto low = hn::And(packed, hn::Set(half, 15));
      const auto high = hn::ShiftRight<4>(packed);
#if HWY_MAX_BYTES > 32
      return hn::Sub(hn::Combine(d, high, low), hn::Set(d, 8));
#else
      return hn::Sub(vector_index == 0 ? low : high, hn::Set(d, 8));
#endif
    }
  }

  static HWY_INLINE VCapped LoadScale(const char* block) {
    return kHasScales ? LoadBlockScale(block) : hn::Set(DCapped(), 1);
  }
};

// Each block of a key is multiplied in integers, and then scaled and added in fp32.
template <class Loader>
struct Int16KeyProduct {
  template <size_t kRowCount>
  static HWY_INLINE void MultiplyKey(const DirectSubtile& subtile, size_t key, float* lane_sums) {
    const DCapped d;
    const char* block = subtile.rows[key] + subtile.head_offset;
    const char* next_block = subtile.next_rows[key] + subtile.next_head_offset;
    const auto* words = static_cast<const int32_t*>(subtile.queries.words);
    const int32_t* const words_end = words + subtile.element_count / 2;
    VCapped sums[kRowCount];
    for (VCapped& sum : sums) sum = hn::Zero(d);
    do {
      SIMDROPE_PREFETCH(next_block);
      VCappedI integers[kInt16VectorsPerBlock];
      for (size_t i = 0; i < kInt16VectorsPerBlock; ++i)
        integers[i] = hn::BitCast(DCappedI(), Loader::LoadIntegers(block, i));
      const VCapped scale = Loader::LoadScale(block);
      SIMDROPE_UNROLL_BY_4

      for (size_t row = 0; row < kRowCount; ++row) {
        VCappedI sum = hn::Zero(DCappedI());
        for (size_t i = 0; i < kInt16VectorsPerBlock; ++i)
          sum = Int16Arithmetic::MultiplyAdd(
              integers[i],
              hn::LoadU(DCappedI(), words + row * subtile.queries.stride + i * CountLanes()), sum);
        sums[row] = hn::MulAdd(hn::ConvertTo(d, sum), scale, sums[row]);
      }
      block += Loader::kBlockBytes;
      next_block += Loader::kBlockBytes;
    } while ((words += kBlockElements / 2) != words_end);
    for (size_t row = 0; row < kRowCount; ++row)
      hn::Store(sums[row], d, lane_sums + (row * kMaxSubtileKeyCount + key) * CountLanes());
  }

  template <size_t kRowCount>
  static HWY_NOINLINE void Run(const DirectSubtile& shared_subtile) {
    const DCapped d;
    const DirectSubtile subtile = shared_subtile;
    alignas(kCacheLineBytes) float
        lane_sums[kRowCount * kMaxSubtileKeyCount * HWY_MAX_LANES_D(DCapped)];
    for (size_t key = 0; key < GetSubtileKeyCount(); ++key)
      MultiplyKey<kRowCount>(subtile, key, lane_sums);
    static_assert(kMaxSubtileKeyCount == HWY_MAX_LANES_D(DCapped));
    for (size_t row = 0; row < kRowCount; ++row) {
      const VCapped sums =
          ReduceVectors<SumOp>(d, lane_sums + row * kMaxSubtileKeyCount * CountLanes());
      hn::StoreU(hn::Mul(sums, hn::Set(d, subtile.queries.scales[subtile.first_row + row])), d,
                 subtile.scores + row * kTileKeyCount);
    }
  }
};

// One block of every value of a tile, for one KV head and a group of its query rows.
struct ValueBlocks {
  const char* const* rows;
  ptrdiff_t offset;  // in bytes, from each of `rows`
  size_t key_count;
  PackedMatrix weights;  // which include the blocks' scales
  float* outputs;
  size_t output_stride;
};

// A step is a pair of keys. The two columns interleave the lower and the upper halves of each 128
// bits of their int16 vectors.
template <class Loader>
struct Int16ValueOperands {
  using Arithmetic = Int16Arithmetic;

  HWY_INLINE size_t CountSteps() const { return blocks.key_count / 2 / CountSubsteps(); }
  static HWY_INLINE size_t CountSubsteps() { return 2; }
  HWY_INLINE VCappedI LoadLeft(size_t step, size_t substep, size_t row) const {
    return hn::Set(
        DCappedI(),
        static_cast<const int32_t*>(
            blocks.weights.words)[row * kTileKeyCount / 2 + step * CountSubsteps() + substep]);
  }
  HWY_INLINE void Prefetch(size_t /*step*/, size_t /*column*/) const {}
  HWY_INLINE VCappedI LoadRight(size_t step, size_t substep, size_t column) const {
    const char* const* pair = blocks.rows + 2 * (step * CountSubsteps() + substep);
    const auto first = Loader::LoadIntegers(pair[0] + blocks.offset, vector_index);
    const auto second = Loader::LoadIntegers(pair[1] + blocks.offset, vector_index);
    return hn::BitCast(DCappedI(), column == 0 ? hn::InterleaveLower(DInt16(), first, second)
                                               : hn::InterleaveUpper(DInt16(), first, second));
  }
  HWY_INLINE void Store(size_t row, size_t column, VCappedI sum) const {
    const DCapped d;
    const hn::Full128<float> d128;
    alignas(kCacheLineBytes) float products[HWY_MAX_LANES_D(DCapped)];
    hn::Store(hn::Mul(hn::ConvertTo(d, sum), hn::Set(d, blocks.weights.scales[row])), d, products);
    float* output =
        blocks.outputs + row * blocks.output_stride + vector_index * 2 * CountLanes() + column * 4;
    for (size_t i = 0; i < CountLanes(); i += 4)
      hn::StoreU(hn::Load(d128, products + i), d128, output + 2 * i);
  }

  const ValueBlocks& blocks;
  size_t vector_index;
};

template <class Loader, size_t kRowCount>
HWY_NOINLINE void MultiplyValueBlocks(const ValueBlocks& shared_blocks) {
  const ValueBlocks blocks = shared_blocks;
  RegisterTile<kRowCount, 2, Int16ValueOperands<Loader>>::Run({blocks, 0});
  if constexpr (kInt16VectorsPerBlock == 2)
    RegisterTile<kRowCount, 2, Int16ValueOperands<Loader>>::Run({blocks, 1});
}

// The scales of the blocks of one KV head's values, for a tile.
template <class Loader>
class BlockScales {
 public:
  HWY_INLINE BlockScales(const CacheRows& cache, ptrdiff_t head_offset)
      : key_count_(cache.key_count) {
    const DCapped d;
    const size_t block_count = cache.element_count / kBlockElements;
    for (size_t key = 0; key < key_count_; key += 4) {
      const char* const rows[] = {cache.rows[key], cache.rows[key + 1], cache.rows[key + 2],
                                  cache.rows[key + 3]};
      for (size_t block = 0; block < block_count; ++block) {
        for (size_t i = 0; i < 4; ++i)
          hwy::CopyBytes<sizeof(F16)>(rows[i] + head_offset + block * Loader::kBlockBytes,
                                      scales_[block] + key + i);
      }
    }
    for (size_t key = 0; key < key_count_; key += CountLanes()) {
      VCapped sum = hn::Zero(d);
      for (size_t block = 0; block < block_count; ++block)
        sum = hn::MulAdd(Load(block, key), Load(block, key), sum);
      hn::Store(sum, d, square_sums_ + key);
    }
  }

  // The int16 scale for the products of a row's weights with the scales of all blocks. It is not
  // finite if one of those is not.
  HWY_INLINE float ComputeRowScale(const float* weights) const {
    const DCapped d;
    VCapped sum = hn::Zero(d);
    for (size_t key = 0; key < key_count_; key += CountLanes()) {
      const VCapped weight = hn::LoadU(d, weights + key);
      sum = hn::MulAdd(hn::Mul(weight, weight), hn::Load(d, square_sums_ + key), sum);
    }
    return hn::GetLane(ComputeInt16Scale(hn::SumOfLanes(d, sum)));
  }

  // Packs the products of a row's weights with one block's scales.
  HWY_INLINE void PackWeights(const float* weights, float row_scale, size_t block,
                              int32_t* words) const {
    const DCapped d;
    const VCapped multiplier = hn::Set(d, 1 / row_scale);
    const auto load_product = [&](size_t key) HWY_ATTR {
      return hn::Mul(hn::LoadU(d, weights + key), Load(block, key));
    };
    for (size_t key = 0; key < key_count_; key += 2 * CountLanes())
      hn::Store(PackInOrder(load_product(key), load_product(key + CountLanes()), multiplier),
                DCappedI(), words + key / 2);
  }

 private:
  HWY_INLINE VCapped Load(size_t block, size_t key) const {
    return LoadFloats(scales_[block] + key, FullVector(), DCapped());
  }

  alignas(
      kCacheLineBytes) F16 scales_[SIMDROPE_MAX_ATTENTION_HEAD_DIM / kBlockElements][kTileKeyCount];
  alignas(kCacheLineBytes) float square_sums_[kTileKeyCount];
  size_t key_count_;
};

// Takes one KV head at a time, because a row's weights share a scale over the whole tile. The
// product of the keys has prefetched the values.
template <class Loader>
void MultiplyInt16Values(const DirectProduct& product) {
  static constexpr void (*kByRowCount[kMaxDirectRowCount])(const ValueBlocks&) = {
      MultiplyValueBlocks<Loader, 1>, MultiplyValueBlocks<Loader, 2>,
      MultiplyValueBlocks<Loader, 3>, MultiplyValueBlocks<Loader, 4>};
  alignas(kCacheLineBytes) int32_t words[kMaxDirectRowCount * kTileKeyCount / 2];
  float row_scales[kMaxDirectRowCount];
  for (size_t head = 0; head < product.head_count; ++head) {
    const ptrdiff_t head_offset = static_cast<ptrdiff_t>(head) * product.head_stride_bytes;
    const BlockScales<Loader> scales(product.cache, head_offset);
    for (size_t row = 0; row < product.row_count; row += kMaxDirectRowCount) {
      const size_t row_count = HWY_MIN(product.row_count - row, kMaxDirectRowCount);
      const size_t first_row = head * product.row_count + row;
      const float* weights = product.scores + first_row * kTileKeyCount;
      for (size_t i = 0; i < row_count; ++i)
        row_scales[i] = scales.ComputeRowScale(weights + i * kTileKeyCount);
      for (size_t block = 0; block < product.cache.element_count / kBlockElements; ++block) {
        for (size_t i = 0; i < row_count; ++i)
          scales.PackWeights(weights + i * kTileKeyCount, row_scales[i], block,
                             words + i * kTileKeyCount / 2);
        kByRowCount[row_count - 1](
            {product.cache.rows,
             head_offset + static_cast<ptrdiff_t>(block * Loader::kBlockBytes),
             product.cache.key_count,
             {words, kTileKeyCount / 2, row_scales},
             product.outputs + first_row * product.output_stride + block * kBlockElements,
             product.output_stride});
      }
    }
  }
}

}  // namespace simdrope::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
