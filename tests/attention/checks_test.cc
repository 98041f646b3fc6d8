// An invalid attention call returns an error that names the parameter, and writes nothing.
#include <functional>

#include "attention/problem.h"

namespace simdrope::test {
namespace {

AttentionParams MakeValidParams() {
  AttentionParams params;
  params.query_counts = {1, 3};
  params.key_counts = {20, 40};
  params.head_count = 4;
  params.kv_head_count = 2;
  params.key_lookup = KeyLookup::kPageTable;
  params.mask_type = SIMDROPE_BOOL;
  return params;
}

class AttentionChecksTest : public testing::Test {
 protected:
  struct Call {
    Batch batch;
    PageTable page_table;
    Mask mask;
    Attention layer;
    int part_count;
  };

  void ExpectPrepareError(const std::string& expected_message,
                          const std::function<void(Call&)>& modify) {
    Call call = {problem_.batch(), *problem_.batch().page_table, *problem_.batch().mask,
                 problem_.layer(), 2};
    call.batch.page_table = &call.page_table;
    call.batch.mask = &call.mask;
    modify(call);
    EXPECT_TRUE(
        HasError(workspace_.Prepare(call.batch, call.layer, call.part_count), expected_message));
    EXPECT_TRUE(HasError(workspace_.Run(problem_.layer()), "holds no prepared batch"));
  }

  void ExpectRunError(const std::string& expected_message,
                      const std::function<void(Attention&)>& modify) {
    ASSERT_TRUE(IsOk(workspace_.Prepare(problem_.batch(), problem_.layer(), 2)));
    const std::vector<char> original = problem_.CopyWrittenBytes();
    Attention layer = problem_.layer();
    modify(layer);
    for (const int part : {0, 1})
      EXPECT_TRUE(HasError(workspace_.Run(layer, part), expected_message));
    EXPECT_EQ(problem_.CopyWrittenBytes(), original) << expected_message;
  }

  AttentionProblem problem_{MakeValidParams()};
  AttentionWorkspace workspace_;
};

TEST_F(AttentionChecksTest, RejectsInvalidBatches) {
  ExpectPrepareError("batch.size is 0", [](Call& call) { call.batch.size = 0; });
  ExpectPrepareError("part_count is 0", [](Call& call) { call.part_count = 0; });
  ExpectPrepareError("batch.sequence_count is -1",
                     [](Call& call) { call.batch.sequence_count = -1; });
  ExpectPrepareError("batch.window is -1", [](Call& call) { call.batch.window = -1; });
  ExpectPrepareError("batch.count_type is SIMDROPE_F32",
                     [](Call& call) { call.batch.count_type = SIMDROPE_F32; });
  ExpectPrepareError("batch.key_count is -1", [](Call& call) { call.batch.key_counts = nullptr; });
  const int64_t counts[] = {1, int64_t{1} << 31};
  ExpectPrepareError("batch.key_counts[1] is 2147483648; the maximum",
                     [&](Call& call) { call.batch.key_counts = counts; });
  ExpectPrepareError("batch.isa", [](Call& call) { call.batch.isa = "avx9"; });
}

TEST_F(AttentionChecksTest, RejectsInvalidPagesAndSlots) {
  for (const int32_t page : {-1, 6}) {
    const int32_t pages[] = {0, 1, -1, 2, 3, page};
    ExpectPrepareError(
        "batch.page_table[1][2] is " + std::to_string(page) + ", but layer.keys has 6 pages",
        [&](Call& call) { call.page_table.values = pages; });
  }
  ExpectPrepareError("has 2 entries for each sequence, but a sequence of 40 keys needs 3",
                     [](Call& call) { call.page_table.entry_count = 2; });
  ExpectPrepareError("layer.keys.page_size is 0",
                     [](Call& call) { call.layer.keys.page_size = 0; });
  ExpectPrepareError("batch.page_table has 1 sequences",
                     [](Call& call) { call.page_table.sequence_count = 1; });
  ExpectPrepareError("batch.page_table.values is null",
                     [](Call& call) { call.page_table.values = nullptr; });
  const std::vector<int64_t> slot_values(80, 96);
  const Slots slots = MakeSlots(slot_values.data(), 2, 40);
  ExpectPrepareError("are both set", [&](Call& call) { call.batch.key_slots = &slots; });
  ExpectPrepareError("batch.key_slots[0][0] is 96, but layer.keys has 96 slots", [&](Call& call) {
    call.batch.page_table = nullptr;
    call.batch.key_slots = &slots;
  });
  ExpectRunError("layer.values.page_count is 2, but batch.page_table needs",
                 [](Attention& layer) { layer.values.page_count = 2; });

  Batch flat_batch = problem_.batch();
  flat_batch.page_table = nullptr;
  ASSERT_TRUE(IsOk(workspace_.Prepare(flat_batch, problem_.layer())));
  EXPECT_TRUE(HasError(workspace_.Run(problem_.layer()),
                       "layer.keys.page_size is 16, but the longest sequence"));
}

TEST_F(AttentionChecksTest, RejectsInvalidSegments) {
  const auto expect_error = [&](const char* expected_message, const Segment& second) {
    const Segment segments[] = {MakeSegment(1, 10, 10, -3), second};
    ExpectPrepareError(expected_message, [&](Call& call) {
      call.batch.segments = segments;
      call.batch.segment_count = 2;
    });
  };
  expect_error("batch.segments[1].size is 0", {});
  expect_error("batch.segments[1].sequence is 2, but batch.sequence_count is 2",
               MakeSegment(2, 0, 1, 1));
  expect_error("batch.segments[1].sequence is -1", MakeSegment(-1, 0, 1, 1));
  expect_error("first_key 30 and key_count 11, which is outside the 40 keys of sequence 1",
               MakeSegment(1, 30, 11, 1));
  expect_error("first_key -1 and", MakeSegment(1, -1, 1, 1));
  expect_error("key_count -1, which", MakeSegment(1, 30, -1, 1));
  expect_error("is outside the 40 keys", MakeSegment(1, INT64_MAX, INT64_MAX, 1));
  expect_error("delta of 2147483648, which is outside int32",
               MakeSegment(1, 30, 1, int64_t{INT32_MAX} + 1));
  expect_error("delta of -2147483649", MakeSegment(1, 30, 1, int64_t{INT32_MIN} - 1));
  expect_error("keys [19, 21) of sequence 1, and overlaps the segment with keys [10, 20)",
               MakeSegment(1, 19, 2, 1));
  expect_error("must come before the segment with keys [10, 20)", MakeSegment(1, 0, 10, 1));
  expect_error("must come before the segment with keys [10, 20)", MakeSegment(0, 12, 1, 1));
  ExpectPrepareError("batch.segments is null", [](Call& call) { call.batch.segment_count = 1; });
  ExpectPrepareError("batch.segment_count is -1",
                     [](Call& call) { call.batch.segment_count = -1; });
}

TEST_F(AttentionChecksTest, RejectsSegmentsWithoutAPlanThatFits) {
  const Segment segment = MakeSegment(0, 0, 5, 0);
  Batch batch = problem_.batch();
  batch.segments = &segment;
  batch.segment_count = 1;
  Attention layer = problem_.layer();
  ASSERT_TRUE(IsOk(workspace_.Prepare(batch, layer)));
  const std::vector<char> original = problem_.CopyWrittenBytes();
  EXPECT_TRUE(HasError(workspace_.Run(layer), "layer.plan is null, but the batch has segments"));
  const Plan plan(16, kHalf, 1e4);
  layer.plan = plan.get();
  for (const int64_t offset : {-1, 17}) {
    layer.rotary_offset = offset;
    EXPECT_TRUE(
        HasError(workspace_.Run(layer), "rotary_dim is 16, which is outside keys.head_dim (32)"));
  }
  EXPECT_EQ(problem_.CopyWrittenBytes(), original);
}

TEST_F(AttentionChecksTest, RejectsInvalidMasks) {
  ExpectPrepareError("batch.mask.type is SIMDROPE_I32",
                     [](Call& call) { call.mask.type = SIMDROPE_I32; });
  ExpectPrepareError("batch.mask.head_count is 2; it must be 4, or 1",
                     [](Call& call) { call.mask.head_count = 2; });
  ExpectPrepareError("batch.mask.sequence_count is 3",
                     [](Call& call) { call.mask.sequence_count = 3; });
  ExpectPrepareError("batch.mask.token_count is 2", [](Call& call) { call.mask.token_count = 2; });
  ExpectPrepareError("batch.mask.key_count is 39", [](Call& call) { call.mask.key_count = 39; });
  ExpectPrepareError("batch.mask.data is null", [](Call& call) { call.mask.data = nullptr; });
}

TEST_F(AttentionChecksTest, RejectsInconsistentShapes) {
  ExpectPrepareError("head_count is 3, which is not a multiple",
                     [](Call& call) { call.layer.query.head_count = 3; });
  ExpectPrepareError("layer.query.head_dim is 16, but keys.head_dim is 32",
                     [](Call& call) { call.layer.query.head_dim = 16; });
  ExpectPrepareError("layer.values.head_count is 1",
                     [](Call& call) { call.layer.values.head_count = 1; });
  ExpectPrepareError("layer.values.head_dim is 4096; the maximum is 2048",
                     [](Call& call) { call.layer.values.head_dim = 4096; });
  ExpectRunError("layer.query.head_count is 8, but the workspace was prepared for 4",
                 [](Attention& layer) { layer.query.head_count = 8; });
  ExpectRunError("layer.values.page_size is 8",
                 [](Attention& layer) { layer.values.page_size = 8; });
  ExpectRunError("layer.query.token_count is 3, but the sum",
                 [](Attention& layer) { layer.query.token_count = 3; });
  ExpectRunError("layer.query.token_count is 2, but a sequence has 3", [](Attention& layer) {
    layer.query.token_count = layer.query.sequence_count = 2;
  });
  ExpectRunError("layer.output.head_dim is 16",
                 [](Attention& layer) { layer.output.head_dim = 16; });
}

TEST_F(AttentionChecksTest, RejectsInvalidFormatsAndScalars) {
  ExpectRunError("layer.query.type is SIMDROPE_Q8_0",
                 [](Attention& layer) { layer.query.type = SIMDROPE_Q8_0; });
  ExpectRunError("layer.keys.type is SIMDROPE_BOOL",
                 [](Attention& layer) { layer.keys.type = SIMDROPE_BOOL; });
  ExpectRunError("layer.values.scale is not stated",
                 [](Attention& layer) { layer.values.type = SIMDROPE_I8; });
  ExpectRunError("layer.keys.hadamard is 3", [](Attention& layer) { layer.keys.hadamard = 3; });
  ExpectRunError("layer.keys.hadamard is not stated", [](Attention& layer) {
    layer.keys.type = SIMDROPE_Q8_0;
    layer.keys.hadamard = SIMDROPE_UNSTATED;
  });
  ExpectRunError("layer.keys.head_stride is 16, which would split a block", [](Attention& layer) {
    layer.keys.type = SIMDROPE_Q4_0;
    layer.keys.head_stride = 16;
  });
  ExpectRunError("layer.scale is inf", [](Attention& layer) { layer.scale = INFINITY; });
  ExpectRunError("layer.softcap is 3e+38", [](Attention& layer) { layer.softcap = 3e38F; });
  ExpectRunError("layer.softcap is -1", [](Attention& layer) { layer.softcap = -1; });
}

TEST_F(AttentionChecksTest, RejectsInvalidAndOverlappingArrays) {
  ExpectRunError("layer.keys.data is null", [](Attention& layer) { layer.keys.data = nullptr; });
  ExpectRunError("layer.values.data overflows the address space",
                 [](Attention& layer) { layer.values.page_stride = INT64_MAX / 2; });
  ExpectRunError("layer.output.data overlaps itself",
                 [](Attention& layer) { layer.output.head_stride = 0; });
  ExpectRunError("layer.output.data overlaps layer.values.data",
                 [](Attention& layer) { layer.output.data = layer.values.data; });
  ExpectRunError("layer.output.data overlaps layer.query.data", [](Attention& layer) {
    layer.output.data = layer.query.data;
    layer.output.type = SIMDROPE_F16;
  });
  ExpectRunError("layer.log_sum_exp overlaps layer.sinks",
                 [](Attention& layer) { layer.sinks = layer.log_sum_exp; });
}

TEST_F(AttentionChecksTest, ReportsTheWorkspaceSizeThatIsNeeded) {
  size_t byte_count = 0;
  ASSERT_EQ(simdrope_attention_get_workspace_size(&problem_.batch(), &problem_.layer(), 1,
                                                  &byte_count, nullptr),
            SIMDROPE_OK);
  std::vector<char> memory(byte_count - 1);
  const Status status([&](simdrope_error* error) {
    return simdrope_attention_prepare(&problem_.batch(), &problem_.layer(), 1, memory.data(),
                                      memory.size(), error);
  });
  EXPECT_TRUE(HasError(status, "need a workspace of " + std::to_string(byte_count) + " bytes"));
  EXPECT_EQ(memory, std::vector<char>(byte_count - 1));
}

TEST_F(AttentionChecksTest, RejectsAPageTableThatEndsInTheWorkspace) {
  std::vector<int32_t> memory(size_t{1} << 18);
  const PageTable page_table = MakePageTable(memory.data(), 2, 3);
  Batch batch = problem_.batch();
  batch.page_table = &page_table;
  const Status status([&](simdrope_error* error) {
    return simdrope_attention_prepare(&batch, &problem_.layer(), 1, &memory[2], memory.size() * 3,
                                      error);
  });
  EXPECT_TRUE(HasError(status, "workspace overlaps batch.page_table"));
}

TEST_F(AttentionChecksTest, RequiresEachPartOnceForEachLayer) {
  ASSERT_TRUE(IsOk(workspace_.Prepare(problem_.batch(), problem_.layer(), 2)));
  EXPECT_TRUE(HasError(workspace_.Run(problem_.layer(), 2), "part is 2, but"));
  for (int layer = 0; layer < 2; ++layer) {
    EXPECT_TRUE(IsOk(workspace_.Run(problem_.layer(), 0)));
    EXPECT_TRUE(HasError(workspace_.Run(problem_.layer(), 0), "part is 0, which has already run"));
    EXPECT_TRUE(IsOk(workspace_.Run(problem_.layer(), 1)));
    EXPECT_TRUE(problem_.IsAccurate(problem_.ReadResult()));
  }
}

}  // namespace
}  // namespace simdrope::test
