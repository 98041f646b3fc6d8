// The overlap solver, through simdrope_apply and simdrope_check_overlap.
#include <algorithm>
#include <set>

#include "support/each_isa.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

// The check must be exact: a false positive would reject a valid call with unusual strides.
TEST(OverlapTest, MatchesBruteForceForTensors) {
  const Plan plan(2, kHalf, 10000);
  Random random(1);

  std::vector<float> memory(1000);
  int accepted_count = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    Positions positions = From(0, random.DrawUnbiasedInteger(1, 3));
    positions.batch = random.DrawUnbiasedInteger(1, 2);
    Tensor tensors[2];
    std::multiset<int64_t> elements;
    for (Tensor& tensor : tensors) {
      const int64_t origin = random.DrawUnbiasedInteger(480, 520);
      tensor = Batched(memory.data() + origin, positions.batch, positions.tokens,
                       random.DrawUnbiasedInteger(1, 3), random.DrawUnbiasedInteger(2, 3));
      const simdrope_strides strides = {random.DrawUnbiasedInteger(-40, 40),
                                        random.DrawUnbiasedInteger(-40, 40),
                                        random.DrawUnbiasedInteger(-12, 12)};
      tensor.src_strides = tensor.dst_strides = strides;
      for (int64_t i = 0; i < positions.batch * positions.tokens * tensor.heads * tensor.head_dim;
           ++i) {
        const int64_t head = i / tensor.head_dim;
        const int64_t token = head / tensor.heads;
        elements.insert(origin + i % tensor.head_dim + head % tensor.heads * strides.head +
                        token % positions.tokens * strides.token +
                        token / positions.tokens * strides.batch);
      }
    }
    const bool disjoint = std::adjacent_find(elements.begin(), elements.end()) == elements.end();
    ASSERT_EQ(plan.Apply(tensors, 2, positions).ok(), disjoint) << "trial " << trial;
    accepted_count += disjoint ? 1 : 0;
  }
  EXPECT_GT(accepted_count, 2000);
}

Status CheckOverlap(const simdrope_view& written, const simdrope_view* read) {
  return Status(
      [&](simdrope_error* error) { return simdrope_check_overlap(&written, read, error); });
}

struct RandomView {
  RandomView(const char* origin, Random& random) {
    const int64_t size = random.DrawUnbiasedInteger(0, 1) == 0 ? 2 : 4;
    const int64_t start_offset = random.DrawUnbiasedInteger(-20, 20) * size;
    for (int64_t byte = 0; byte < size; ++byte) byte_offsets.push_back(start_offset + byte);
    for (int64_t rank = random.DrawUnbiasedInteger(0, 6); rank != 0; --rank) {
      shape.push_back(random.DrawUnbiasedInteger(0, 40) == 0 ? 0
                                                             : random.DrawUnbiasedInteger(1, 3));
      strides.push_back(random.DrawUnbiasedInteger(-150, 150));
      std::vector<int64_t> expanded;
      for (int64_t i = 0; i < shape.back(); ++i) {
        for (const int64_t byte : byte_offsets)
          expanded.push_back(byte + i * strides.back() * size);
      }
      byte_offsets = expanded;
    }
    view = simdrope_view_of(origin + start_offset, size == 2 ? SIMDROPE_BF16 : SIMDROPE_I32,
                            static_cast<int>(shape.size()), shape.data(), strides.data());
  }

  std::vector<int64_t> shape, strides, byte_offsets;
  simdrope_view view;
};

TEST(OverlapTest, MatchesBruteForceForViews) {
  Random random(1);
  alignas(4) const char memory[200] = {};
  int accepted_count = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const RandomView written(memory + 100, random);
    const RandomView read(memory + 100, random);
    const std::set<int64_t> byte_offsets(written.byte_offsets.begin(), written.byte_offsets.end());
    const bool has_distinct_bytes = byte_offsets.size() == written.byte_offsets.size();
    const bool is_disjoint =
        std::none_of(read.byte_offsets.begin(), read.byte_offsets.end(),
                     [&](int64_t byte) { return byte_offsets.count(byte) != 0; });
    ASSERT_EQ(CheckOverlap(written.view, nullptr).ok(), has_distinct_bytes) << trial;
    ASSERT_EQ(CheckOverlap(written.view, &read.view).ok(), has_distinct_bytes && is_disjoint)
        << trial;
    accepted_count += has_distinct_bytes && is_disjoint ? 1 : 0;
  }
  EXPECT_TRUE(accepted_count > 500 && accepted_count < 2500) << accepted_count;
}

TEST(OverlapTest, RejectsMalformedViews) {
  const float data = 0;
  std::vector<int64_t> shape(13, 2);
  const std::vector<int64_t> strides(13, int64_t{1} << 57);
  const auto check = [&](const void* pointer, simdrope_type type, int rank) {
    return CheckOverlap(simdrope_view_of(pointer, type, rank, shape.data(), strides.data()),
                        nullptr);
  };
  EXPECT_TRUE(HasError(CheckOverlap({}, nullptr), "written.size is 0"));
  EXPECT_TRUE(HasError(check(nullptr, SIMDROPE_F32, 1), "written.data is null"));
  EXPECT_TRUE(HasError(check(&data, {}, 1), "written.type is 0"));
  EXPECT_TRUE(HasError(check(&data, SIMDROPE_F32, -1), "rank is -1"));
  EXPECT_TRUE(HasError(check(&data, SIMDROPE_F32, 12), "overflows"));
  EXPECT_TRUE(check(&data, SIMDROPE_F32, 13).unsupported());
  shape[1] = -2;
  EXPECT_TRUE(HasError(check(&data, SIMDROPE_F32, 2), "shape[1] is -2"));
  EXPECT_TRUE(HasError(
      CheckOverlap(simdrope_view_of(&data, SIMDROPE_F32, 1, nullptr, nullptr), nullptr), "null"));
}

}  // namespace
}  // namespace simdrope::test
