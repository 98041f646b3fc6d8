// What SIMDROPE_GGML_LOG=1 prints. Each test runs a process of its own, because the adapter reads
// that variable once and prints at exit.
#include <gtest/gtest.h>

#include <cstdlib>
#include <regex>
#include <string>

#include "ggml/support/test_graph.h"

namespace simdrope::test {
namespace {

// Expects that everything printed in two runs of `graph` matches the pattern.
void ExpectLog(TestGraph& graph, const std::string& pattern) {
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  const auto run_and_exit = [&] {
    setenv("SIMDROPE_GGML_LOG", "1", /*overwrite=*/1);
    for (int run = 0; run < 2; ++run) graph.Compute(/*with_simdrope=*/true);
    std::exit(0);
  };
  EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), '^' + pattern + '$');
}

std::string EscapeRegex(const std::string& text) {
  return std::regex_replace(text, std::regex(R"([\[\]()])"), R"(\$&)");
}

TEST(GgmlLogTest, CountsLayersWithSameReasonOnOneLineForTheWholeRun) {
  TestGraph graph(1);
  for (int layer = 0; layer < 3; ++layer) {
    ggml_tensor* cache = graph.MakeInput(GGML_TYPE_Q5_0, 64, 4 + layer);
    ggml_tensor* store = ggml_set_rows(
        graph.context(), cache, graph.MakeInput(GGML_TYPE_F32, 64, 2), graph.MakeIndices({0, 1}));
    graph.AddOutput(ggml_format_name(store, "cache_v_l%d", layer));
  }
  ExpectLog(
      graph,
      EscapeRegex(
          "simdrope: 6 x declined set_rows to q5_0: set_rows `cache_v_l0`: the type or strides "
          "of the cache (q5_0, ne [64, 4, 1, 1], nb [22, 44, 176, 176]) are unsupported\n"));
}

TEST(GgmlLogTest, NamesNodeThatPreventsFusionWithOneLinePerReason) {
  TestGraph graph(1);
  for (int layer = 0; layer < 4; ++layer) {
    ggml_tensor* input = graph.MakeInput(GGML_TYPE_F32, 64, 2, 3);
    ggml_tensor* norm =
        ggml_format_name(ggml_rms_norm(graph.context(), input, 1e-5F), "norm-%d", layer);
    graph.AddOutput(graph.MakeRope(norm));
    graph.AddOutput(
        layer < 2 ? norm : ggml_format_name(ggml_sqr(graph.context(), norm), "square-%d", layer));
  }
  const int output_flags = GGML_TENSOR_FLAG_OUTPUT | GGML_TENSOR_FLAG_COMPUTE;
  ExpectLog(
      graph,
      EscapeRegex("simdrope: 4 x declined rms_norm, rope to f32: rms_norm `norm-0`: flags (" +
                  std::to_string(output_flags) +
                  ") include GGML_TENSOR_FLAG_OUTPUT, so its result must be written\n"
                  "simdrope: 4 x declined rms_norm, rope to f32: rms_norm `norm-2`: its result is "
                  "also src[0] of sqr `square-2`, outside the chain\n"
                  "simdrope: 8 x took rope to f32\n"));
}

// The core library rejects this call, and its message has a different value for each layer.
TEST(GgmlLogTest, CountsLibraryErrorsThatDifferOnlyInNumbersOnOneLine) {
  TestGraph graph(1);
  for (int layer = 0; layer < 3; ++layer) {
    const auto negative_amplitude = static_cast<float>(-1 - layer);
    ggml_tensor* rope =
        graph.MakeRope(graph.MakeInput(GGML_TYPE_F32, 64, 2, 3), negative_amplitude);
    graph.AddOutput(ggml_format_name(rope, "Qcur-%d", layer));
  }
  ExpectLog(graph, "simdrope: 6 x declined rope to f32: rope `Qcur-0`: [^\n]*amplitude[^\n]*\n");
}

}  // namespace
}  // namespace simdrope::test
