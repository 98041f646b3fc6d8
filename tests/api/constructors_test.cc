// Compares each layout constructor with rotating one head at a time, at independently computed
// indices.
#include <algorithm>
#include <functional>
#include <numeric>

#include "support/each_isa.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

class RandomLayout {
 public:
  explicit RandomLayout(uint32_t seed) : random_(seed) {
    std::iota(slot_values_.begin(), slot_values_.end(), 0);
    std::shuffle(slot_values_.begin(), slot_values_.end(), random_.engine());
    for (int32_t& id : ids_) id = static_cast<int32_t>(random_.DrawInteger(1, 1000));
    for (float& value : memory_) value = static_cast<float>(random_.DrawInteger(-99, 99));
  }

  testing::AssertionResult MatchesOracle() {
    const bool is_shift = random_.DrawBernoulli(5);
    const View source = is_shift ? DrawCache() : DrawSource();
    const View output = is_shift ? source : DrawDestination(source);
    std::vector<float> expected = memory_;
    for (int64_t token = 0; token < batch_size_ * token_count_; ++token) {
      for (int64_t head = 0; head < head_count_; ++head) {
        const Tensor single_head =
            Dense(memory_.data() + source.locate_head(token, head) * head_dim_,
                  expected.data() + output.locate_head(token, head) * head_dim_, 1, 1, head_dim_);
        EXPECT_TRUE(IsOk(plan_.Apply({single_head}, From(ids_.data()[token], 1))));
      }
    }
    const Positions positions = Ids(ids_.data(), batch_size_, token_count_);
    const Status status = is_shift ? plan_.Shift({output.tensor}, positions)
                                   : plan_.Apply({output.tensor}, positions);
    return status.ok() ? testing::AssertionResult(memory_ == expected) : IsOk(status);
  }

 private:
  // A tensor, and a function that gives the offset of a head in memory_, in units of heads. `token`
  // is an index over all sequences.
  struct View {
    Tensor tensor;
    std::function<int64_t(int64_t token, int64_t head)> locate_head;
  };
  using HeadLocator = decltype(View::locate_head);

  static constexpr int64_t kSecondHalf = 256;  // in heads

  float* GetSecondHalf() { return memory_.data() + kSecondHalf * head_dim_; }

  HeadLocator MakeTokenMajorLocator(int64_t first_head, int64_t head_count) const {
    return [=](int64_t token, int64_t head) { return first_head + token * head_count + head; };
  }
  HeadLocator MakeHeadMajorLocator(int64_t first_head, int64_t tokens_per_head) const {
    return [this, first_head, tokens_per_head](int64_t token, int64_t head) {
      return first_head + (token / tokens_per_head * head_count_ + head) * tokens_per_head +
             token % tokens_per_head;
    };
  }
  HeadLocator MakeSlotLocator(const HeadLocator& locate_row) const {
    return [this, locate_row](int64_t token, int64_t head) {
      return locate_row(slot_values_.data()[token], head);
    };
  }

  View DrawSource() {
    float* data = memory_.data();
    const int64_t first_head = random_.DrawInteger(0, 3);
    const int64_t all_head_count = first_head + head_count_ + random_.DrawInteger(0, 3);
    const View views[] = {
        {batch_size_ == 1 ? Dense(data, token_count_, head_count_, head_dim_)
                          : Batched(data, batch_size_, token_count_, head_count_, head_dim_),
         MakeTokenMajorLocator(0, head_count_)},
        {Batched(data, batch_size_, token_count_, head_count_, head_dim_),
         MakeTokenMajorLocator(0, head_count_)},
        {HeadMajor(data, batch_size_, head_count_, token_count_, head_dim_),
         MakeHeadMajorLocator(0, token_count_)},
        {Packed(data, batch_size_, token_count_, all_head_count, head_dim_, first_head,
                head_count_),
         MakeTokenMajorLocator(first_head, all_head_count)}};
    return random_.DrawElement(views);
  }

  View DrawCache() {
    const View views[] = {{Cache(GetSecondHalf(), slots_, head_count_, head_dim_),
                           MakeSlotLocator(MakeTokenMajorLocator(kSecondHalf, head_count_))},
                          {HeadMajorCache(GetSecondHalf(), slots_, head_count_, head_dim_),
                           MakeSlotLocator(MakeHeadMajorLocator(kSecondHalf, page_size_))}};
    return random_.DrawElement(views);
  }

  View DrawDestination(const View& source) {
    const Tensor& tensor = source.tensor;
    const View views[] = {
        source,
        {Into(tensor, GetSecondHalf()), MakeTokenMajorLocator(kSecondHalf, head_count_)},
        {IntoHeadMajor(tensor, GetSecondHalf()), MakeHeadMajorLocator(kSecondHalf, token_count_)},
        {IntoCache(tensor, GetSecondHalf(), slots_),
         MakeSlotLocator(MakeTokenMajorLocator(kSecondHalf, head_count_))},
        {IntoHeadMajorCache(tensor, GetSecondHalf(), slots_),
         MakeSlotLocator(MakeHeadMajorLocator(kSecondHalf, page_size_))}};
    return random_.DrawElement(views);
  }

  Random random_;
  const int64_t batch_size_ = random_.DrawInteger(1, 3), token_count_ = random_.DrawInteger(1, 5),
                head_count_ = random_.DrawInteger(1, 4);
  const int64_t head_dim_ = 2 * random_.DrawInteger(1, 12), page_size_ = random_.DrawInteger(1, 6);
  const int64_t page_count_ = batch_size_ * token_count_ / page_size_ + random_.DrawInteger(1, 2);
  std::vector<int32_t> slot_values_ =
      std::vector<int32_t>(static_cast<size_t>(page_count_ * page_size_));
  std::vector<int32_t> ids_ = std::vector<int32_t>(static_cast<size_t>(batch_size_ * token_count_));
  std::vector<float> memory_ = std::vector<float>(static_cast<size_t>(2 * kSecondHalf * head_dim_));
  const Slots slots_ =
      BatchedSlots(slot_values_.data(), batch_size_, token_count_, page_count_, page_size_);
  const Plan plan_{head_dim_, kHalf, 10000};
};

TEST(ConstructorsTest, AddressesEachHeadAsDocumented) {
  for (uint32_t seed = 0; seed < 600; ++seed)
    ASSERT_TRUE(RandomLayout(seed).MatchesOracle()) << seed;
}

}  // namespace
}  // namespace simdrope::test
