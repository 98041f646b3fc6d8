// Stores into, and shifts of, quantised and transposed caches. The expected bytes are the oracle's
// encoding of the same call's fp32 output, which other tests verify.
#include <numeric>

#include "support/cache_rules.h"
#include "support/each_isa.h"
#include "support/guarded_array.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

SIMDROPE_ISA_SUITE(CacheFormatsTest);

enum class CacheLayout { kRows, kHeadMajor, kTransposed, kTransposedReversed, kStrideTwo };

// A random store followed by a random shift.
class RandomCacheScenario {
 public:
  explicit RandomCacheScenario(uint32_t seed) : random_(seed) {
    type_ =
        random_.DrawBernoulli(3) ? random_.DrawElement(kTypes) : random_.DrawElement(kCacheTypes);
    layout_ = static_cast<CacheLayout>(
        random_.DrawInteger(type_ <= SIMDROPE_BF16 ? 2 : 0, HasBlocks(type_) ? 1 : 4));
    hadamard_ = random_.DrawBernoulli(3) ? 32 << random_.DrawInteger(0, 2) : 0;
    const int64_t head_dim_multiple = std::max<int64_t>(hadamard_, GetBlockSize(type_));
    head_dim_ = head_dim_multiple == 1 ? random_.DrawInteger(2, 140)
                                       : head_dim_multiple * random_.DrawInteger(1, 3);
    if (random_.DrawBernoulli(40)) head_dim_ = 2048;
    head_count_ = head_dim_ == 2048 ? 2 : random_.DrawInteger(1, random_.DrawBernoulli(8) ? 20 : 3);
    token_count_ = head_count_ <= 3 && head_dim_ <= 256 && random_.DrawBernoulli(2)
                       ? random_.DrawInteger(4, 70)
                       : random_.DrawInteger(1, 3);
    page_size_ = random_.DrawBernoulli(2) ? 16 : random_.DrawInteger(1, 80);
    page_count_ = (token_count_ + 2) / page_size_ + 2;
    if (!HasBlocks(type_) && type_ > SIMDROPE_BF16 && random_.DrawBernoulli(2))
      cache_scale_ = static_cast<float>(random_.DrawInteger(1, 99)) / 999;
    DrawSlots();
  }

  testing::AssertionResult MatchesOracle(const char* isa) {
    Settings settings = SettingsOf(
        2 * random_.DrawInteger(random_.DrawBernoulli(2) ? head_dim_ / 2 : 1, head_dim_ / 2),
        random_.DrawElement(kPairings), 10000);
    settings.isa = isa;
    const Plan plan(settings);
    const int64_t element_stride = layout_ == CacheLayout::kStrideTwo ? 2 : 1;
    const GuardedArray cache(SIMDROPE_I8,
                             simdrope_bytes_of(type_, page_count_ * page_size_ * head_count_ *
                                                          head_dim_ * element_stride),
                             random_.DrawBernoulli(2) ? Guard::kAfter : Guard::kBefore);
    const Slots slots = SlotsOf(slot_values_.data(), token_count_, page_count_, page_size_);
    expected_.assign(static_cast<size_t>(cache.count()), 0x5A);
    first_byte_ = static_cast<char*>(cache.GetAddress(0));
    const testing::AssertionResult store_result = Store(plan, slots);
    return store_result ? Shift(plan, slots) : store_result;
  }

 private:
  // The slots are consecutive within shuffled pages, as in a prefill, or else fully shuffled.
  void DrawSlots() {
    std::vector<int32_t> page_table(static_cast<size_t>(page_count_));
    std::iota(page_table.begin(), page_table.end(), 0);
    std::shuffle(page_table.begin(), page_table.end(), random_.engine());
    for (int64_t row = random_.DrawInteger(0, 2);
         static_cast<int64_t>(slot_values_.size()) < token_count_; ++row)
      slot_values_.push_back(
          random_.DrawBernoulli(40)
              ? -1
              : static_cast<int32_t>(page_table[static_cast<size_t>(row / page_size_)] *
                                         page_size_ +
                                     row % page_size_));
    if (random_.DrawBernoulli(6))
      std::shuffle(slot_values_.begin(), slot_values_.end(), random_.engine());
  }

  CacheDescriptor DescribeCache() const {
    const auto describe = IsTransposed()                       ? simdrope_describe_transposed_cache
                          : layout_ == CacheLayout::kHeadMajor ? simdrope_describe_head_major_cache
                                                               : simdrope_describe_cache;
    CacheDescriptor cache =
        describe(first_byte_, type_, page_count_, page_size_, head_count_, head_dim_, hadamard_);
    if (layout_ == CacheLayout::kTransposedReversed) {
      cache.data = first_byte_ + simdrope_bytes_of(type_, (head_dim_ - 1) * page_size_);
      cache.element_stride *= -1;
    } else if (layout_ == CacheLayout::kStrideTwo) {
      for (int64_t* stride :
           {&cache.page_stride, &cache.token_stride, &cache.head_stride, &cache.element_stride})
        *stride *= 2;
    }
    if (type_ == SIMDROPE_I8 || cache_scale_ != 1) cache.scale = cache_scale_;
    return cache;
  }

  bool IsTransposed() const {
    return layout_ == CacheLayout::kTransposed || layout_ == CacheLayout::kTransposedReversed;
  }

  // Makes a store of `source`, or a shift if that is null. Chooses at random between the descriptor
  // and a shorthand constructor.
  Tensor MakeTensor(const Slots& slots, const Tensor* source) {
    const CacheDescriptor cache = DescribeCache();
    if (random_.DrawBernoulli(2))
      return source != nullptr ? MakeStore(*source, cache, slots) : MakeShift(cache, slots);
    const bool head_major = layout_ == CacheLayout::kHeadMajor;
    const auto make_store = IsTransposed() ? simdrope_into_transposed_cache
                            : head_major   ? simdrope_into_head_major_cache
                                           : simdrope_into_cache;
    const auto make_shift = IsTransposed() ? simdrope_transposed_cache
                            : head_major   ? simdrope_head_major_cache
                                           : simdrope_cache;
    Tensor tensor = source != nullptr
                        ? make_store(*source, cache.data, type_, &slots)
                        : make_shift(cache.data, type_, &slots, head_count_, head_dim_);
    if (layout_ > CacheLayout::kTransposed) {
      tensor.dst_strides = {cache.page_stride, cache.token_stride, cache.head_stride};
      tensor.dst_element_stride = cache.element_stride;
      if (source == nullptr) tensor.src_strides = tensor.dst_strides;
    }
    tensor.hadamard = hadamard_;
    tensor.cache_scale = cache_scale_;
    return tensor;
  }

  // The index in the cache of an element, from the documented layouts alone.
  int64_t ComputeCacheIndex(int64_t slot, int64_t head, int64_t element) const {
    const int64_t plane = slot / page_size_ * head_count_ + head;
    const int64_t row = slot % page_size_;
    if (layout_ == CacheLayout::kHeadMajor) return (plane * page_size_ + row) * head_dim_ + element;
    if (layout_ == CacheLayout::kTransposedReversed) element = head_dim_ - 1 - element;
    if (layout_ == CacheLayout::kRows || layout_ == CacheLayout::kStrideTwo)
      return ((slot * head_count_ + head) * head_dim_ + element) *
             (layout_ == CacheLayout::kRows ? 1 : 2);
    return (plane * head_dim_ + element) * page_size_ + row;
  }

  // Calls visit(token, index among the dense elements, expected bytes) for each block or element.
  template <class Visit>
  void ForEachBlock(Visit visit) {
    for (int64_t i = 0; i < token_count_ * head_count_ * head_dim_; i += GetBlockSize(type_)) {
      const auto token = static_cast<size_t>(i / head_dim_ / head_count_);
      if (slot_values_[token] >= 0)
        visit(token, i,
              expected_.data() +
                  simdrope_bytes_of(
                      type_, ComputeCacheIndex(slot_values_[token], i / head_dim_ % head_count_,
                                               i % head_dim_)));
    }
  }

  template <class Call>
  testing::AssertionResult RunPartsAndCompare(const char* operation, Call call) {
    const auto part_count =
        static_cast<int>(random_.DrawBernoulli(2) ? 1 : random_.DrawInteger(2, 5));
    for (int part = 0; part < part_count; ++part) {
      if (const Status status = call(Part(part, part_count)); !status.ok()) return IsOk(status);
    }
    return testing::AssertionResult(std::memcmp(expected_.data(), first_byte_, expected_.size()) ==
                                    0)
           << operation << " of type " << type_ << " in layout " << static_cast<int>(layout_)
           << " wrote unexpected bytes";
  }

  testing::AssertionResult Store(const Plan& plan, const Slots& slots) {
    GuardedArray input(random_.DrawBernoulli(2) ? SIMDROPE_F32 : kTypes[random_.DrawInteger(1, 2)],
                       token_count_ * head_count_ * head_dim_);
    for (int64_t i = 0; i < input.count(); ++i) input.Set(i, 9 * random_.DrawUniform(-2, 2));
    const Norm norms[] = {RmsNorm(1e-6), TokenRmsNorm<float>(nullptr, 0, 1e-6),
                          AfterRotation(LayerNorm<float>(nullptr, 0, 1e-6))};
    Tensor source =
        simdrope_dense(input.GetAddress(0), input.type(), token_count_, head_count_, head_dim_);
    source.rotate = random_.DrawBernoulli(4) ? 0 : 1;
    source.hadamard = hadamard_;
    // No norm if the types match: the kernels from a 16-bit type to itself sum the squares in a
    // different order than those that write fp32.
    if (random_.DrawBernoulli(2) && input.type() != type_)
      source.norm = &norms[random_.DrawInteger(0, 2)];

    std::vector<float> fp32_output(static_cast<size_t>(input.count()));
    if (const Status status = plan.Apply({Into(source, fp32_output.data())}, From(5, token_count_));
        !status.ok())
      return IsOk(status);
    ForEachBlock([&](size_t /*token*/, int64_t index, uint8_t* bytes) {
      const Bytes block =
          EncodeElements(type_, fp32_output.data() + index, GetBlockSize(type_), cache_scale_);
      std::copy(block.begin(), block.end(), bytes);
    });
    source.hadamard = SIMDROPE_UNSTATED;
    return RunPartsAndCompare("a store", [&](const Options& options) {
      return plan.Apply({MakeTensor(slots, &source)}, From(5, token_count_), options);
    });
  }

  testing::AssertionResult Shift(const Plan& plan, const Slots& slots) {
    std::vector<int64_t> deltas(slot_values_.size());
    const int64_t shifted_count = random_.DrawInteger(0, token_count_);
    for (int64_t token = token_count_ - shifted_count; token < token_count_; ++token)
      deltas[static_cast<size_t>(token)] =
          random_.DrawBernoulli(30) ? 0 : random_.DrawInteger(-999, 999);
    std::vector<float> fp32_output(static_cast<size_t>(token_count_ * head_count_ * head_dim_));
    ForEachBlock([&](size_t /*token*/, int64_t index, const uint8_t* bytes) {
      const std::vector<float> block = DecodeElements(type_, bytes, GetBlockSize(type_));
      std::copy(block.begin(), block.end(), fp32_output.begin() + index);
    });
    Tensor fp32_tensor = Dense(fp32_output.data(), token_count_, head_count_, head_dim_);
    fp32_tensor.hadamard = hadamard_;
    const Positions delta_positions = Ids(deltas.data(), 1, token_count_);
    if (const Status status = plan.Shift({fp32_tensor}, delta_positions); !status.ok())
      return IsOk(status);
    ForEachBlock([&](size_t token, int64_t index, uint8_t* bytes) {
      const Bytes block = EncodeElements(type_, fp32_output.data() + index, GetBlockSize(type_));
      if (deltas[token] != 0) std::copy(block.begin(), block.end(), bytes);
    });
    return RunPartsAndCompare("a shift", [&](const Options& options) {
      return plan.Shift({MakeTensor(slots, nullptr)}, delta_positions, options);
    });
  }

  Random random_;
  simdrope_type type_;
  CacheLayout layout_;
  int hadamard_;
  float cache_scale_ = 1;
  int64_t head_dim_, head_count_, token_count_, page_size_, page_count_;
  std::vector<int32_t> slot_values_;
  char* first_byte_ = nullptr;
  Bytes expected_;
};

TEST_P(CacheFormatsTest, MatchesOracleForRandomStoresAndShifts) {
  const auto [first_seed, seed_count] = GetSeedRange();
  for (uint32_t seed = first_seed; seed != first_seed + (seed_count + 3) / 4; ++seed)
    ASSERT_TRUE(RandomCacheScenario(seed).MatchesOracle(GetParam()))
        << "\nReplay with: SIMDROPE_TEST_SEEDS=" << seed << ":1 scripts/test -R unit";
}

}  // namespace
}  // namespace simdrope::test
