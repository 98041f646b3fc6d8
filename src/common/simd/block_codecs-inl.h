// Vector codecs for ggml's q8_0 and q4_0. common/scalar/cache_codecs.h defines them in plain C++.
//
// A block's scale needs a reduction and a division, so those are done for several blocks at once,
// one in each lane.
#if defined(SIMDROPE_COMMON_SIMD_BLOCK_CODECS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_COMMON_SIMD_BLOCK_CODECS_INL_H_
#undef SIMDROPE_COMMON_SIMD_BLOCK_CODECS_INL_H_
#else
#define SIMDROPE_COMMON_SIMD_BLOCK_CODECS_INL_H_
#endif

#include <cstring>
#include <utility>

#include "common/simd/packing-inl.h"
#include "common/simd/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

// The number of blocks whose scales are computed together. More hide the divisions' latency better.
inline constexpr size_t kBlocksPerBatch = 64;

// For each of several blocks, the maximum of its elements' bit patterns, read as T and masked by
// kMask. Unlike a floating-point maximum, it treats a NaN the same on every ISA.
template <class T, uint32_t kMask = ~uint32_t{0}>
class MaxBitsReducer {
 public:
  using D = hn::Rebind<T, DCapped>;

  HWY_INLINE void Add(const float* block, size_t index) {
    const D d;
    auto max_bits = LoadMaskedBits(block);
    for (size_t i = hn::Lanes(d); i < kBlockElements; i += hn::Lanes(d))
      max_bits = hn::Max(max_bits, LoadMaskedBits(block + i));
    hn::Store(max_bits, d, folded_ + index * hn::Lanes(d));
  }

  // The results for the blocks from `first` on, one in each lane.
  HWY_INLINE VCappedI Reduce(size_t first) const {
    const D d;
    return hn::BitCast(DCappedI(), ReduceVectors<MaxOp>(d, folded_ + first * hn::Lanes(d)));
  }

 private:
  static HWY_INLINE hn::Vec<D> LoadMaskedBits(const float* src) {
    return hn::And(hn::BitCast(D(), MakeOpaque(hn::LoadU(DCapped(), src))),
                   hn::Set(D(), static_cast<T>(kMask)));
  }

  alignas(kCacheLineBytes) T folded_[kBlocksPerBatch * HWY_MAX_LANES_D(DCapped)];
};

// A block format has:
// - Add, which accumulates one block, and FindAbsMax, which then returns for each block the element
//   that determines its scale;
// - ComputeScale and ComputeMultiplier, which take that element;
// - Encode and Decode, for the bytes after a block's scale, and DecodeVector, which returns the
//   vector that starts at one element.
class Q8Format {
 public:
  HWY_INLINE void Add(const float* block, size_t index) { magnitudes_.Add(block, index); }

  HWY_INLINE VCapped FindAbsMax(size_t first, const float* const* /*blocks*/) const {
    return hn::BitCast(DCapped(), magnitudes_.Reduce(first));
  }

  static HWY_INLINE VCapped ComputeScale(VCapped abs_max) {
    return hn::Div(abs_max, hn::Set(DCapped(), 127));
  }
  static HWY_INLINE VCapped ComputeMultiplier(VCapped abs_max) {
    return hn::Div(hn::Set(DCapped(), 127), abs_max);
  }

  static HWY_INLINE void Encode(const float* block, VCapped multiplier, char* dst) {
    const DCapped d;
    const VCapped addend = hn::Set(d, kRoundingAddend);
    for (size_t i = 0; i < kBlockElements; i += 2 * hn::Lanes(d)) {
      StoreLowBytes(
          PackLowHalves(
              hn::Add(hn::Mul(hn::LoadU(d, block + i), multiplier), addend),
              hn::Add(hn::Mul(hn::LoadU(d, block + i + hn::Lanes(d)), multiplier), addend)),
          dst + i);
    }
  }

  static HWY_INLINE VCapped DecodeVector(const char* src, size_t element, VCapped scale) {
    return hn::Mul(hn::ConvertTo(DCapped(), LoadBytes<int8_t>(src + element)), scale);
  }

  static HWY_INLINE void Decode(const char* src, VCapped scale, float* block) {
    const DCapped d;
    for (size_t i = 0; i < kBlockElements; i += hn::Lanes(d))
      hn::StoreU(DecodeVector(src, i, scale), d, block + i);
  }

 private:
  MaxBitsReducer<int32_t, 0x7FFFFFFF> magnitudes_;
};

class Q4Format {
 public:
  HWY_INLINE void Add(const float* block, size_t index) {
    signed_max_.Add(block, index);
    unsigned_max_.Add(block, index);
  }

  // The element of the largest magnitude, with its sign. In a tie it is the first; for zeros it is
  // +0.
  HWY_INLINE VCapped FindAbsMax(size_t first, const float* const* blocks) const {
    const DCapped d;
    const DCappedI di;
    const VCappedI high = signed_max_.Reduce(first);
    const VCappedI low = unsigned_max_.Reduce(first);
    const VCappedI high_magnitude = hn::And(high, hn::Set(di, INT32_MAX));
    const VCappedI low_magnitude = hn::And(low, hn::Set(di, INT32_MAX));
    // Adding 0 converts -0 to +0.
    const VCapped abs_max =
        hn::Add(hn::BitCast(d, hn::IfThenElse(hn::Gt(low_magnitude, high_magnitude), low, high)),
                hn::Zero(d));
    const auto tied = hn::And(
        hn::RebindMask(d, hn::And(hn::Eq(low_magnitude, high_magnitude), hn::Ne(low, high))),
        hn::Gt(abs_max, hn::Zero(d)));
    if (HWY_LIKELY(hn::AllFalse(d, tied))) return abs_max;
    alignas(kCacheLineBytes) float abs_maxima[HWY_MAX_LANES_D(DCapped)];
    alignas(kCacheLineBytes) float ties[HWY_MAX_LANES_D(DCapped)];
    hn::Store(abs_max, d, abs_maxima);
    hn::Store(hn::IfThenElseZero(tied, abs_max), d, ties);
    for (size_t i = 0; i < hn::Lanes(d); ++i) {
      if (ties[i] == 0) continue;
      const float* element = blocks[first + i];
      while (*element != ties[i] && *element != -ties[i]) ++element;
      abs_maxima[i] = *element;
    }
    return hn::Load(d, abs_maxima);
  }

  static HWY_INLINE VCapped ComputeScale(VCapped abs_max) {
    return hn::Mul(abs_max, hn::Set(DCapped(), -0.125F));
  }
  static HWY_INLINE VCapped ComputeMultiplier(VCapped abs_max) {
    return hn::Div(hn::Set(DCapped(), 1), ComputeScale(abs_max));
  }

  static HWY_INLINE void Encode(const float* block, VCapped multiplier, char* dst) {
    const hn::Rebind<uint8_t, DCapped> d8;
    for (size_t i = 0; i < kHalfBlock; i += hn::Lanes(d8)) {
      const VCappedI packed =
          hn::Or(EncodeNibbles(block + i, multiplier),
                 hn::ShiftLeft<4>(EncodeNibbles(block + kHalfBlock + i, multiplier)));
      hn::StoreU(hn::TruncateTo(d8, hn::BitCast(DCappedU(), packed)), d8,
                 reinterpret_cast<uint8_t*>(dst) + i);
    }
  }

  static HWY_INLINE VCapped DecodeVector(const char* src, size_t element, VCapped scale) {
    const VCappedI shifted = hn::ShiftRightSame(LoadBytes<uint8_t>(src + element % kHalfBlock),
                                                static_cast<int>(element / kHalfBlock * 4));
    return DecodeNibbles(hn::And(shifted, hn::Set(DCappedI(), 15)), scale);
  }

  static HWY_INLINE void Decode(const char* src, VCapped scale, float* block) {
    const DCapped d;
    const DCappedI di;
    for (size_t i = 0; i < kHalfBlock; i += hn::Lanes(d)) {
      const VCappedI packed = LoadBytes<uint8_t>(src + i);
      hn::StoreU(DecodeNibbles(hn::And(packed, hn::Set(di, 15)), scale), d, block + i);
      hn::StoreU(DecodeNibbles(hn::ShiftRight<4>(packed), scale), d, block + kHalfBlock + i);
    }
  }

 private:
  static constexpr size_t kHalfBlock = kBlockElements / 2;

  static HWY_INLINE VCappedI EncodeNibbles(const float* src, VCapped multiplier) {
    const DCapped d;
    const VCapped biased = hn::Add(hn::Mul(hn::LoadU(d, src), multiplier), hn::Set(d, 8.5F));
    return hn::Min(hn::ConvertInRangeTo(DCappedI(), biased), hn::Set(DCappedI(), 15));
  }

  static HWY_INLINE VCapped DecodeNibbles(VCappedI nibbles, VCapped scale) {
    return hn::Mul(hn::ConvertTo(DCapped(), hn::Sub(nibbles, hn::Set(DCappedI(), 8))), scale);
  }

  // The maximum of a block's bits as signed integers is its largest positive element. As unsigned
  // integers, it is its most negative one. If all elements have one sign, both give the same
  // element.
  MaxBitsReducer<int32_t> signed_max_;
  MaxBitsReducer<uint32_t> unsigned_max_;
};

template <CacheType kType>
using BlockFormat = hwy::If<kType == CacheType::kQ8, Q8Format, Q4Format>;

// Queues fp32 blocks, and encodes them in batches of kBlocksPerBatch. The caller owns
// `block_count`, and calls Write for the last, partial batch.
template <CacheType kType>
class BlockWriter {
 public:
  HWY_INLINE void Add(const float* block, char* dst, size_t& block_count) {
    format_.Add(block, block_count);
    blocks_[block_count] = block;
    destinations_[block_count] = dst;
    if (++block_count == kBlocksPerBatch) Write(std::exchange(block_count, 0));
  }

  HWY_NOINLINE void Write(size_t block_count) {
    const DCapped d;
    // The unused lanes of the last vector repeat the first block.
    for (size_t i = block_count; i % hn::Lanes(d) != 0; ++i)
      format_.Add(blocks_[i] = blocks_[0], i);
    alignas(kCacheLineBytes) float multipliers[kBlocksPerBatch];
    alignas(kCacheLineBytes) uint16_t scales[kBlocksPerBatch];
    bool all_finite = true;
    for (size_t i = 0; i < block_count; i += hn::Lanes(d)) {
      const VCapped abs_max = format_.FindAbsMax(i, blocks_);
      const VCapped multiplier = Format::ComputeMultiplier(abs_max);
      hn::Store(hn::IfThenElseZero(hn::IsFinite(multiplier), multiplier), d, multipliers + i);
      const hn::Rebind<uint16_t, DCapped> d16;
      const auto finite = hn::IsFinite(abs_max);
      const VCapped scale = hn::IfThenElse(finite, Format::ComputeScale(abs_max),
                                           hn::BitCast(d, hn::Set(DCappedU(), 0x7FC00000U)));
      hn::Store(hn::BitCast(d16, hn::DemoteTo(hn::Rebind<F16, DCapped>(), scale)), d16, scales + i);
      all_finite &= hn::AllTrue(d, finite);
    }
    for (size_t i = 0; i < block_count; ++i) {
      char* dst = destinations_[i];
      std::memcpy(dst, scales + i, 2);
      Format::Encode(blocks_[i], hn::Set(d, multipliers[i]), dst + 2);
    }
    for (size_t i = 0; !all_finite && i < block_count; ++i) {
      if ((scales[i] & 0x7FFF) <= 0x7C00) continue;
      std::memset(destinations_[i], 0, GetBlockBytes(kType));
      std::memcpy(destinations_[i], &kNanScale, 2);
    }
  }

 private:
  using Format = BlockFormat<kType>;

  Format format_;
  const float* blocks_[kBlocksPerBatch];
  char* destinations_[kBlocksPerBatch];
};

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
