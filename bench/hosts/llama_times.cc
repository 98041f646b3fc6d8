// Times llama.cpp with simdrope and without, alternately, on 4-bit models with random weights.
// Prints one tab-separated line per pair of runs: the case, its variant, ggml's seconds and
// simdrope's. With any argument, it times only the context shift.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "ggml/support/interpose.h"
#include "ggml/support/random_model.h"
#include "ggml/support/session.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

constexpr int kBatchSize = 512;
constexpr int kPromptLength = 256;
constexpr int kShiftCellCount = 32768;

using ComputeFunction = decltype(graph_compute_hook);

// ggml takes minutes for a prompt on a long cache. So a run has only some of a model's layers, and
// its time is multiplied to match.
struct TimedModel {
  const char* name;
  ModelShape shape;
  uint32_t prompt_layer_count;
  uint32_t decode_layer_count;  // enough that the weights come from DRAM
  int max_depth;
};

constexpr TimedModel kModels[] = {
    {"Qwen3 0.6B", kQwen3, 2, 28, 16384},
    {"Llama 3 8B", {"llama", 32, 4096, 14336, 32, 8, 128, 128256}, 1, 4, 16384},
    {"SmolLM2 135M", kSmolLm2, 2, 30, 4096},
    {"Gemma 3 270M", kGemma3, 6, 18, 4096},
    {"Phi-3 mini", {"llama", 32, 3072, 8192, 32, 32, 96, 32064}, 1, 4, 4096},
    {"Qwen2.5 1.5B", {"llama", 28, 1536, 8960, 12, 2, 128, 151936}, 1, 7, 4096}};

// Calls measure(compute) for ggml alone and for simdrope, and alternates which goes first.
template <class Measure>
void PrintPairs(const std::string& name, int pair_count, double factor, Measure measure) {
  for (int pair = -1; pair < pair_count; ++pair) {  // pair -1 is a warm-up
    double seconds[2] = {};
    for (const int variant : {pair & 1, ~pair & 1})
      seconds[variant] = factor * measure(variant == 0 ? ComputeWithGgml : ComputeWithSimdrope);
    if (pair >= 0) std::printf("%s\t%.6g\t%.6g\n", name.c_str(), seconds[0], seconds[1]);
  }
  std::fflush(stdout);
}

// With all logits, the last layer does not skip any token.
double TimeDecode(Session& session, const std::vector<llama_token>& tokens,
                  ComputeFunction compute) {
  graph_compute_hook = compute;
  const auto start = std::chrono::steady_clock::now();
  session.Decode(tokens.data(), static_cast<int>(tokens.size()), /*all_logits=*/true);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Replaces ggml_graph_compute while the cache is filled. It only writes random rows there.
ggml_status FillCache(ggml_cgraph* graph, ggml_cplan* /*plan*/) {
  static Random random(3);
  for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
    const ggml_tensor& node = *ggml_graph_node(graph, i);
    if (node.op != GGML_OP_SET_ROWS || (node.flags & GGML_TENSOR_FLAG_COMPUTE) == 0) continue;
    std::vector<float> floats(static_cast<size_t>(node.ne[0]));
    for (float& value : floats) value = static_cast<float>(random.DrawNormal());
    std::vector<char> row(node.nb[1]);
    ggml_quantize_chunk(node.type, floats.data(), row.data(), 0, 1, node.ne[0], nullptr);
    const auto* slots = static_cast<const int64_t*>(node.src[1]->data);
    for (int64_t token = 0; token < node.src[1]->ne[0]; ++token)
      std::memcpy(static_cast<char*>(node.data) + static_cast<size_t>(slots[token]) * row.size(),
                  row.data(), row.size());
  }
  return GGML_STATUS_SUCCESS;
}

void FillTo(Session& session, llama_model* model, int depth) {
  const std::vector<llama_token> tokens = MakeRandomTokens(model, kBatchSize);
  graph_compute_hook = FillCache;
  session.Truncate(0);
  for (int length = 0; length < depth; length += kBatchSize)
    session.Decode(tokens.data(), kBatchSize);
}

void TimeDepths(const TimedModel& timed, bool is_prompt) {
  ModelShape shape = timed.shape;
  shape.layer_count = is_prompt ? timed.prompt_layer_count : timed.decode_layer_count;
  // A real prompt computes one token's logits, which takes next to no time.
  shape.vocabulary_size =
      is_prompt ? 32
                : shape.vocabulary_size / timed.shape.layer_count * shape.layer_count / 32 * 32;
  const llama_model_ptr model = MakeRandomModel(shape, GGML_TYPE_Q4_0);
  const std::vector<llama_token> tokens =
      MakeRandomTokens(model.get(), is_prompt ? kPromptLength : 1);
  const auto cell_count = static_cast<uint32_t>(timed.max_depth + kPromptLength);
  for (const ggml_type cache_type : {GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
    Session session(model.get(), {cache_type, true, 2, cell_count});
    // A quantised cache needs flash attention.
    std::optional<Session> plain_session;
    if (cache_type == GGML_TYPE_F16)
      plain_session.emplace(model.get(), SessionSettings{cache_type, false, 2, cell_count});
    for (int depth = 0; depth <= timed.max_depth; depth = std::max(4 * depth, 4096)) {
      FillTo(session, model.get(), depth);
      if (plain_session) FillTo(*plain_session, model.get(), depth);
      const auto measure = [&](Session& timed_session, ComputeFunction compute) {
        timed_session.Truncate(depth);
        return TimeDecode(timed_session, tokens, compute);
      };
      PrintPairs(std::string(timed.name) + ", depth " + std::to_string(depth) +
                     (is_prompt ? "\tPrompt, " : "\tToken, ") + ggml_type_name(cache_type),
                 is_prompt ? (depth == 0 ? 7 : 3) : (depth == 0 ? 41 : 5),
                 static_cast<double>(timed.shape.layer_count) / shape.layer_count,
                 [&](ComputeFunction compute) {
                   const double seconds = measure(session, compute);
                   return plain_session && compute == ComputeWithGgml
                              ? std::min(seconds, measure(*plain_session, compute))
                              : seconds;
                 });
    }
  }
}

// As llama.cpp's programs do when the context is full: drop the older half, and shift the rest.
void TimeShifts() {
  ModelShape shape = ShrinkModel(kQwen3);
  shape.layer_count = 2;
  const llama_model_ptr model = MakeRandomModel(shape, GGML_TYPE_Q4_0);
  for (const ggml_type cache_type : {GGML_TYPE_F16, GGML_TYPE_Q8_0}) {
    Session session(model.get(), {cache_type, true, 2, kShiftCellCount});
    PrintPairs(
        std::string("Shift of Qwen3 0.6B's cache\t") + ggml_type_name(cache_type), 3,
        static_cast<double>(kQwen3.layer_count) / shape.layer_count, [&](ComputeFunction compute) {
          FillTo(session, model.get(), kShiftCellCount);
          session.DropOldestTokens(kShiftCellCount / 2);
          static ComputeFunction timed_compute;
          timed_compute = compute;
          // Skips the token's graph, which follows the shift's.
          return TimeDecode(session, {0}, [](ggml_cgraph* graph, ggml_cplan* plan) {
            ggml_tensor** nodes = ggml_graph_nodes(graph);
            const bool is_token =
                std::any_of(nodes, nodes + ggml_graph_n_nodes(graph),
                            [](const ggml_tensor* node) { return node->op == GGML_OP_SET_ROWS; });
            return is_token ? GGML_STATUS_SUCCESS : timed_compute(graph, plan);
          });
        });
  }
}

}  // namespace
}  // namespace simdrope::test

int main(int argument_count, char** /*arguments*/) try {
  using namespace simdrope::test;
  TimeShifts();
  if (argument_count > 1) return 0;
  for (const TimedModel& model : kModels) {
    for (const bool is_prompt : {true, false}) TimeDepths(model, is_prompt);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
