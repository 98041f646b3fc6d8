// Every part of an invalid call returns an error message and writes nothing.
#include <algorithm>
#include <functional>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

// Provides a valid call on one buffer, which each test then makes invalid.
class ArgumentsTest : public testing::Test {
 protected:
  struct Call {
    Tensor q;
    Tensor k;
    Positions positions;
    Options options;
    Table table;
  };
  using Modifier = std::function<void(Call&)>;

  float* GetAddress(size_t index) { return memory_.data() + index; }

  Call MakeValidCall() {
    Tensor q = Batched(GetAddress(0), 2, 3, 2, 8);
    q.dst = GetAddress(200);
    return {q, Batched(GetAddress(400), 2, 3, 1, 8), Ids(ids_, 2, 3), Part(0, 2),
            simdrope_table_planes(GetAddress(600), GetAddress(700), SIMDROPE_F32, 6, 4)};
  }

  Status Apply(const Call& call) {
    return plan_.Apply({call.q, call.k}, call.positions, call.options);
  }
  Status FillTable(const Call& call) {
    return plan_.FillTable(call.table, call.positions, call.options);
  }

  void ExpectError(const std::string& expected_message, const Modifier& modify,
                   Status (ArgumentsTest::*entry)(const Call&) = &ArgumentsTest::Apply) {
    const std::vector<float> original = memory_;
    for (const int part : {0, 1}) {
      Call call = MakeValidCall();
      call.options.part = part;
      modify(call);
      EXPECT_TRUE(HasError((this->*entry)(call), expected_message));
    }
    EXPECT_EQ(memory_, original) << expected_message;
  }

  void ExpectErrorWithTable(const std::string& expected_message, const Modifier& modify) {
    ExpectError(expected_message, [&](Call& call) {
      call.options.table = &call.table;
      modify(call);
    });
  }

  void ExpectFillError(const std::string& expected_message, const Modifier& modify) {
    ExpectError(
        expected_message,
        [&](Call& call) {
          call.table.batch_stride = 24;
          modify(call);
        },
        &ArgumentsTest::FillTable);
  }

  const Plan plan_{8, kHalf, 10000};
  std::vector<float> memory_ = std::vector<float>(1000, 1);
  int64_t ids_[6] = {0, 1, 2, 3, 4, 5};
};

constexpr auto kInvalidType = static_cast<simdrope_type>(-7);

TEST_F(ArgumentsTest, AcceptsTheUnmodifiedCalls) {
  Call call = MakeValidCall();
  EXPECT_TRUE(IsOk(Apply(call)));
  call.table.batch_stride = 24;
  EXPECT_TRUE(IsOk(FillTable(call)));
  call.options.table = &call.table;
  EXPECT_TRUE(IsOk(Apply(call)));
}

TEST_F(ArgumentsTest, RejectsNullArguments) {
  const Call call = MakeValidCall();
  const auto apply = [](const simdrope_plan* plan, const Tensor* tensors, size_t count,
                        const Positions* positions) {
    return Status([&](simdrope_error* error) {
      return simdrope_apply(plan, tensors, count, positions, nullptr, error);
    });
  };
  EXPECT_TRUE(HasError(apply(nullptr, &call.q, 1, &call.positions), "plan is null"));
  EXPECT_TRUE(HasError(apply(plan_.get(), nullptr, 1, &call.positions), "tensors is null"));
  EXPECT_TRUE(HasError(apply(plan_.get(), &call.q, 1, nullptr), "positions is null"));
  EXPECT_TRUE(HasError(apply(plan_.get(), &call.q, 17, &call.positions), "count is 17"));
  EXPECT_EQ(simdrope_fill_table(plan_.get(), nullptr, &call.positions, nullptr, nullptr),
            SIMDROPE_INVALID_ARGUMENT);
}

TEST_F(ArgumentsTest, RejectsInvalidTensors) {
  ExpectError("tensors[1].size is 8", [](Call& call) { call.k.size = 8; });
  ExpectError("tensors[0].src is null", [](Call& call) { call.q.src = nullptr; });
  ExpectError("tensors[1].dst is null", [](Call& call) { call.k.dst = nullptr; });
  ExpectError("not aligned to its 4-byte",
              [](Call& call) { call.q.dst = static_cast<char*>(call.q.dst) + 2; });
  ExpectError("src_type is -7", [](Call& call) { call.q.src_type = kInvalidType; });
  ExpectError("dst_type is SIMDROPE_I32", [](Call& call) { call.q.dst_type = SIMDROPE_I32; });
  ExpectError("tensors[1].heads is -1", [](Call& call) { call.k.heads = -1; });
  ExpectError("head_dim is 6", [](Call& call) { call.k.head_dim = 6; });
  for (const int64_t offset : {int64_t{1}, int64_t{-1}, INT64_MAX}) {
    ExpectError("rotary_offset " + std::to_string(offset),
                [&](Call& call) { call.k.rotary_offset = offset; });
  }
}

TEST_F(ArgumentsTest, RejectsSizesThatOverflow) {
  for (const int64_t huge_value : {INT64_MAX, int64_t{1} << 62, int64_t{1} << 59}) {
    ExpectError("dst overflows", [&](Call& call) { call.q.heads = huge_value; });
    ExpectError("dst overflows", [&](Call& call) { call.q.head_dim = huge_value; });
    ExpectError("dst overflows",
                [&](Call& call) { call.q.tokens = call.positions.tokens = huge_value; });
    ExpectError("src overflows", [&](Call& call) { call.q.src_strides.token = -huge_value - 1; });
    ExpectError("values overflows", [&](Call& call) { call.positions.batch_stride = huge_value; });
    ExpectErrorWithTable("table.cos overflows", [&](Call& call) { call.table.rows = huge_value; });
    ExpectErrorWithTable("repeat_offset is",
                         [&](Call& call) { call.table.repeat_offset = huge_value; });
  }
  ExpectError("src overflows", [](Call& call) { call.q.src_strides.token = -(int64_t{1} << 55); });
}

TEST_F(ArgumentsTest, RejectsOverlappingArrays) {
  ExpectError("tensors[0].dst overlaps itself", [](Call& call) { call.q.dst_strides.head = 7; });
  ExpectError("tensors[0].dst overlaps itself", [](Call& call) { call.q.dst_strides.batch = 0; });
  ExpectError("overlaps its src", [&](Call& call) { call.q.dst = GetAddress(95); });
  ExpectError("overlaps its src", [](Call& call) { call.k.dst_type = SIMDROPE_F16; });
  ExpectError("overlaps its src", [](Call& call) { call.k.dst_strides.batch = 25; });
  ExpectError("overlaps tensors[0].dst", [](Call& call) { call.k = call.q; });
  ExpectError("overlaps tensors[0].src", [&](Call& call) { call.k.dst = GetAddress(90); });
  ExpectError("overlaps tensors[1].src", [&](Call& call) { call.k.src = GetAddress(290); });
  ExpectErrorWithTable("tensors[1].dst overlaps table.sin",
                       [&](Call& call) { call.table.sin = GetAddress(447); });
  std::fill_n(GetAddress(400), 12, 0);
  ExpectError("tensors[1].dst overlaps positions.values",
              [&](Call& call) { call.positions.values = GetAddress(400); });
}

TEST_F(ArgumentsTest, RejectsInvalidPositions) {
  ExpectError("positions.size is 0", [](Call& call) { call.positions.size = 0; });
  ExpectError("positions.tokens is -1", [](Call& call) { call.positions.tokens = -1; });
  ExpectError("positions.batch is -1", [](Call& call) { call.positions.batch = -1; });
  ExpectError("positions.kind is 0", [](Call& call) { call.positions.kind = {}; });
  ExpectError("positions.type is SIMDROPE_F16",
              [](Call& call) { call.positions.type = SIMDROPE_F16; });
  ExpectError("positions.values is null", [](Call& call) { call.positions.values = nullptr; });
  ExpectError("not aligned to its 8-byte",
              [&](Call& call) { call.positions.values = GetAddress(901); });
  for (const int64_t start :
       {INT64_MIN, int64_t{INT32_MIN} - 1, int64_t{INT32_MAX} - 1, INT64_MAX}) {
    const std::string message_suffix = " is " + std::to_string(start);
    ExpectError("positions.start" + message_suffix, [&](Call& call) {
      call.positions = From(start, 3);
      call.positions.batch = 2;
    });
    ids_[1] = start;
    ExpectError("positions.values[1]" + message_suffix,
                [&](Call& call) { call.positions = FromEach(ids_, 2, 3); });
  }
  ids_[1] = 1;
  ids_[5] = int64_t{1} << 31;
  ExpectError("positions.values[1][2] is 2147483648", [](Call&) {});
  ExpectFillError("positions.values[1][2] is 2147483648", [](Call&) {});
}

TEST_F(ArgumentsTest, RejectsInvalidOptions) {
  ExpectError("options.size is 1", [](Call& call) { call.options.size = 1; });
  ExpectError("options.part is 2", [](Call& call) { call.options.part = 2; });
  ExpectError("options.part is -1", [](Call& call) { call.options.part = -1; });
  ExpectError("options.parts is 0", [](Call& call) { call.options.parts = 0; });
  ExpectError("direction is 9",
              [](Call& call) { call.options.direction = static_cast<simdrope_direction>(9); });
}

TEST_F(ArgumentsTest, RejectsInvalidTables) {
  ExpectErrorWithTable("SIMDROPE_INVERSE",
                       [](Call& call) { call.options.direction = SIMDROPE_INVERSE; });
  ExpectErrorWithTable("table.size is 0", [](Call& call) { call.table.size = 0; });
  ExpectErrorWithTable("table.type is -7", [](Call& call) { call.table.type = kInvalidType; });
  ExpectErrorWithTable("table.rows is -1", [](Call& call) { call.table.rows = -1; });
  ExpectErrorWithTable("the table's rows", [](Call& call) { call.table.rows = 0; });
  ExpectErrorWithTable("table.sin is null", [](Call& call) { call.table.sin = nullptr; });
  ExpectFillError("table.rows is 2", [](Call& call) { call.table.rows = 2; });
  ExpectFillError("table.cos overlaps itself", [](Call& call) { call.table.batch_stride = 0; });
  ExpectFillError("table.sin overlaps table.cos",
                  [](Call& call) { call.table.sin = call.table.cos; });
  ExpectFillError("repeat_offset overlaps table.cos",
                  [](Call& call) { call.table.repeat_offset = 4; });
  ExpectFillError("options.table is", [](Call& call) { call.options.table = &call.table; });
}

TEST_F(ArgumentsTest, AcceptsNullPointersInEmptyCalls) {
  float* null_data = nullptr;
  const int32_t* null_ids = nullptr;
  EXPECT_TRUE(IsOk(plan_.Apply({Dense(null_data, 0, 4, 8)}, Ids(null_ids, 1, 0))));
  EXPECT_TRUE(IsOk(plan_.Apply({Batched(null_data, 0, 5, 4, 8)}, Ids(null_ids, 0, 5))));
  EXPECT_TRUE(IsOk(plan_.Apply({Dense(null_data, 5, 0, 8)}, From(0, 5), Part(1, 2))));
  EXPECT_TRUE(IsOk(plan_.FillTable(simdrope_table_complex(null_data, SIMDROPE_F32, 0, 4),
                                   From(0, 0), Part(1, 2))));
}

}  // namespace
}  // namespace simdrope::test
