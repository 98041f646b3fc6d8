// Concurrent calls on one plan or workspace. This is a separate executable, so that the threads
// race through the library's first-use initialisation.
#include <atomic>
#include <thread>

#include "attention/problem.h"
#include "support/each_isa.h"

namespace simdrope::test {
namespace {

constexpr int kThreadCount = 8;

template <class Function>
void RunConcurrently(Function run_part) {
  std::atomic<int> waiting_count = kThreadCount;
  std::vector<std::thread> threads;
  for (int thread = 0; thread < kThreadCount; ++thread) {
    threads.emplace_back([&, thread] {
      for (--waiting_count; waiting_count != 0;) std::this_thread::yield();
      run_part(thread);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(ThreadsTest, ConcurrentFirstPlansSelectTheSameIsa) {
  std::vector<std::string> isas(kThreadCount);
  RunConcurrently(
      [&](int thread) { isas[static_cast<size_t>(thread)] = Plan(128, kHalf, 10000).isa(); });
  EXPECT_EQ(isas, std::vector<std::string>(kThreadCount, AvailableIsas().front()));
}

// These widths do not fill a vector, so a full-vector store would overwrite another part's head.
TEST(ThreadsTest, ConcurrentPartsMatchOneThreadForEveryEntryPoint) {
  constexpr int64_t kTokenCount = 5;
  constexpr int64_t kHeadCount = 3;
  for (const char* isa : AvailableIsas()) {
    for (const int rotary_dim : {6, 36, 74}) {
      Settings settings =
          simdrope_settings_of(rotary_dim, rotary_dim == 36 ? kInterleaved : kHalf, 10000);
      settings.isa = isa;
      const Plan plan(settings);
      const int32_t slot_values[] = {4, 0, -1, 2, 1};
      const Slots slots = simdrope_slots_of(slot_values, SIMDROPE_I32, kTokenCount, 1, kTokenCount);
      const Norm norm = simdrope_rms_norm(nullptr, {}, 1e-6);
      const int64_t element_count = kTokenCount * kHeadCount * rotary_dim;
      const auto run_part = [&](std::vector<float>& memory, const Options& options) {
        Tensor q = Dense(memory.data(), kTokenCount, kHeadCount, rotary_dim);
        q.norm = &norm;
        const Tensor k =
            IntoCache(Dense(memory.data() + element_count, kTokenCount, kHeadCount, rotary_dim),
                      memory.data() + 2 * element_count, slots);
        EXPECT_TRUE(IsOk(plan.Apply({q, k}, From(3, kTokenCount), options)));
        EXPECT_TRUE(IsOk(plan.Shift(
            {Dense(memory.data() + 3 * element_count, kTokenCount, kHeadCount, rotary_dim)},
            Constant(2, kTokenCount), options)));
        EXPECT_TRUE(
            IsOk(plan.FillTable(simdrope_table_cos_sin(memory.data() + 4 * element_count,
                                                       SIMDROPE_F32, kTokenCount, rotary_dim / 2),
                                From(0, kTokenCount), options)));
      };
      std::vector<float> expected(static_cast<size_t>(5 * element_count), 1);
      std::vector<float> actual = expected;
      run_part(expected, Part(0, 1));
      RunConcurrently([&](int thread) { run_part(actual, Part(thread, kThreadCount)); });
      EXPECT_EQ(actual, expected) << isa;
    }
  }
}

// Each head's output depends on all heads of its token, which an in-place call overwrites.
TEST(ThreadsTest, ConcurrentPartsMatchOneThreadForInPlaceTokenNorm) {
  constexpr int64_t kHeadCount = 128;
  const Plan plan(128, kHalf, 10000);
  const std::vector<float> weights(kHeadCount * 128, 3);
  const Norm norm = TokenRmsNorm(weights.data(), kHeadCount * 128, 1e-6);
  for (const int64_t token_count : {1, 3, 20}) {
    const auto run_part = [&](std::vector<float>& memory, const Options& options) {
      Tensor q = Dense(memory.data(), token_count, kHeadCount, 128);
      q.norm = &norm;
      EXPECT_TRUE(IsOk(plan.Apply({q}, From(3, token_count), options)));
    };
    std::vector<float> expected(static_cast<size_t>(token_count) * weights.size());
    for (size_t i = 0; i < expected.size(); ++i) expected[i] = static_cast<float>(i % 1001);
    std::vector<float> actual = expected;
    run_part(expected, Part(0, 1));
    RunConcurrently([&](int thread) { run_part(actual, Part(thread, kThreadCount)); });
    EXPECT_EQ(actual, expected) << token_count;
  }
}

// The first sequence has split keys and the second several blocks of rows. Each output replaces its
// query, which other parts may also read.
TEST(ThreadsTest, ConcurrentPartsMatchOneThreadForConsecutiveAttentionLayers) {
  AttentionParams params;
  params.query_counts = {1, 130};
  params.key_counts = {3000, 5};
  params.head_count = 8;
  params.kv_head_count = 2;
  params.is_in_place = true;
  for (const char* isa : AvailableIsas()) {
    const auto run_layers = [&](bool is_concurrent) {
      const AttentionProblem problem(params);
      Batch batch = problem.batch();
      batch.isa = isa;
      AttentionWorkspace workspace;
      EXPECT_TRUE(
          IsOk(workspace.Prepare(batch, problem.layer(), is_concurrent ? kThreadCount : 1)));
      const auto run_part = [&](int part) {
        EXPECT_TRUE(IsOk(workspace.Run(problem.layer(), part)));
      };
      for (int layer = 0; layer < 3; ++layer)
        is_concurrent ? RunConcurrently(run_part) : run_part(0);
      return problem.CopyWrittenBytes();
    };
    EXPECT_TRUE(run_layers(true) == run_layers(false)) << isa;
  }
}

}  // namespace
}  // namespace simdrope::test
