#include "isas/request.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "cases/workload.h"
#include "isas/model_shape.h"
#include "isas/presets.h"
#include "simdrope/attention.h"

namespace simdrope::bench {
namespace {

constexpr int64_t kMaxWorkingSet = int64_t{8} << 30;
constexpr int64_t kTableRowCount = 8192;  // Llama 3's context

template <class T>
bool Contains(const std::vector<T>& list, const typename std::vector<T>::value_type& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

template <class T>
std::vector<T> RemoveDuplicates(const std::vector<T>& list) {
  std::vector<T> result;
  for (const T& item : list) {
    if (!Contains(result, item)) result.push_back(item);
  }
  return result;
}

Case MakeShape(const CommandLine& options) {
  Case shape;
  if (!options.config.empty()) {
    shape = ReadModelShape(options);
  } else {
    shape.head_dim = options.head_dim;
    shape.rotary_offset = options.rotary_offset;
    shape.settings.rotary_dim = options.rotary_dim.value_or(shape.head_dim - shape.rotary_offset);
  }
  shape.q_head_count = options.head_count.value_or(shape.q_head_count);
  shape.k_head_count =
      options.kv_head_count.value_or(std::min(shape.k_head_count, shape.q_head_count));
  shape.batch = options.batch;
  shape.in_place = !options.out_of_place;
  return shape;
}

// Returns a token count at which even 16-bit tensors are several times the largest CPU cache.
int64_t FindDramTokenCount(Case shape) {
  int64_t byte_count = int64_t{128} << 20;
  for (const auto& cache : benchmark::CPUInfo::Get().caches)
    byte_count = std::max(byte_count, int64_t{4} * cache.size);
  shape.types = kF16;
  while (shape.CountWorkingSetBytes() < std::min(byte_count, int64_t{400} << 20))
    shape.token_count *= 2;
  return shape.token_count;
}

std::vector<int64_t> SelectTokenCounts(const CommandLine& options, int64_t dram_token_count) {
  if (!options.token_counts.empty()) return RemoveDuplicates(options.token_counts);
  std::vector<int64_t> counts;
  for (int64_t token_count = 1; token_count < dram_token_count; token_count *= 2) {
    if (options.sweep || token_count == 1 || token_count == 512) counts.push_back(token_count);
  }
  counts.push_back(dram_token_count);
  return counts;
}

void CheckSize(const Case& benchmark_case, int64_t token_count) {
  const double byte_count =
      8.0 * static_cast<double>(benchmark_case.batch * token_count) *
      static_cast<double>(benchmark_case.CountHeads() * benchmark_case.head_dim);
  if (byte_count <= kMaxWorkingSet) return;
  throw std::runtime_error(
      "the shape is too large: " + std::to_string(benchmark_case.batch * token_count) +
      " tokens of " + std::to_string(benchmark_case.CountHeads()) + " heads of " +
      std::to_string(benchmark_case.head_dim) + " could take more than 8 GiB");
}

std::vector<Types> SelectTypes(const CommandLine& options,
                               const std::vector<std::string>& default_names) {
  std::vector<Types> selected;
  for (const Types& types : kAllTypes) {
    if (Contains(options.types.empty() ? default_names : options.types, types.name))
      selected.push_back(types);
  }
  return selected;
}

std::vector<Pairing> SelectPairings(const CommandLine& options, const Case& shape) {
  std::vector<Pairing> pairings;
  for (const std::string& name : RemoveDuplicates(options.pairings))
    pairings.push_back(ParsePairing(name));
  if (!pairings.empty()) return pairings;
  if (options.sweep || !options.config.empty()) return {shape.settings.pairing};
  return {kHalf, kInterleaved};
}

// Uses one pairing only, because the rotation cases already compare the pairings.
void AddKeyCacheCases(const CommandLine& options, const Case& benchmark_case,
                      std::vector<Case>& cases) {
  if (benchmark_case.k_head_count == 0) return;
  for (const Types& types : SelectTypes(options, {"f32-f16", "bf16"})) {
    if (benchmark_case.head_dim <= SIMDROPE_MAX_NORM_HEAD_DIM)
      cases.push_back(MakeStoreCase(benchmark_case, types));
  }
  for (const Types& types : SelectTypes(options, {"f16"})) {
    if (types.src == types.dst) cases.push_back(MakeShiftCase(benchmark_case, types));
  }
}

// Small, because the scalar reference runs them too. --preset attention has larger cases.
void AddAttentionCases(const CommandLine& options, const Case& shape, std::vector<Case>& cases) {
  if (shape.k_head_count == 0 || shape.q_head_count % shape.k_head_count != 0 ||
      shape.q_head_count > SIMDROPE_MAX_ATTENTION_HEADS ||
      shape.head_dim > SIMDROPE_MAX_ATTENTION_HEAD_DIM) {
    return;
  }
  for (const auto& [token_count, key_count] : {std::pair(1, 1024), std::pair(16, 128)}) {
    for (const Types& types : SelectTypes(options, {"f32", "f32-f16"}))
      cases.push_back(MakeAttentionCase(shape, types, token_count, key_count));
  }
}

std::vector<Case> MakeCases(const CommandLine& options, Case benchmark_case) {
  const std::vector<Types> types = SelectTypes(options, {"f32", "f16", "bf16"});
  const std::vector<Pairing> pairings = SelectPairings(options, benchmark_case);
  const int64_t dram_token_count = FindDramTokenCount(benchmark_case);
  std::vector<Case> cases;
  std::vector<Case> key_cache;
  for (const int64_t token_count : SelectTokenCounts(options, dram_token_count)) {
    CheckSize(benchmark_case, token_count);
    benchmark_case.token_count = token_count;
    // Large tensors take most of the run and are memory-bound, so only the rotation is timed.
    const bool rotation_only = options.sweep || token_count >= dram_token_count;
    for (const Types& type : types) {
      for (const Pairing pairing : pairings) {
        benchmark_case.types = type;
        benchmark_case.settings.pairing = pairing;
        cases.push_back(benchmark_case);
        if (rotation_only) continue;
        cases.push_back(benchmark_case);
        cases.back().operation = Operation::kApplyTable;
      }
    }
    benchmark_case.settings.pairing = pairings.front();
    if (!rotation_only) AddKeyCacheCases(options, benchmark_case, key_cache);
  }
  cases.insert(cases.end(), key_cache.begin(), key_cache.end());
  benchmark_case.batch = 1;
  for (const Types& type : types) {
    if (!options.sweep && type.src == type.dst)
      cases.push_back(MakeFillTableCase(benchmark_case, type, kTableRowCount));
  }
  if (!options.sweep && options.token_counts.empty())
    AddAttentionCases(options, benchmark_case, cases);
  return cases;
}

std::vector<std::string> SelectIsas(const CommandLine& options, const Case& shape) {
  std::vector<std::string> requested = options.isas;
  const char* forced = std::getenv("SIMDROPE_ISA");
  if (requested.empty() && forced != nullptr && *forced != '\0') requested = {forced};
  // Run once, so that the library reports an invalid ISA or shape.
  for (const std::string& isa : requested) Workload(shape, isa).Run(0, 1);
  Workload(shape, "scalar").Run(0, 1);
  if (requested.empty() && !options.presets.empty()) return {AvailableIsas().front()};
  std::vector<std::string> isas;
  for (const std::string isa : AvailableIsas()) {
    if (requested.empty() || Contains(requested, isa) ||
        (isa == "scalar" && options.presets.empty()))
      isas.push_back(isa);
  }
  return isas;
}

std::string DescribeShape(const Case& shape) {
  std::ostringstream text;
  text << shape.q_head_count << " + " << shape.k_head_count << " heads of " << shape.head_dim;
  if (shape.settings.rotary_dim != shape.head_dim)
    text << " (" << shape.settings.rotary_dim << " rotated)";
  if (shape.batch > 1) text << ", " << shape.batch << " sequences";
  text << (shape.in_place ? ", in place" : ", out of place");
  return text.str();
}

}  // namespace

Request MakeRequest(const CommandLine& options) {
  const Case shape = MakeShape(options);
  CheckSize(shape, 1);
  Request request;
  request.isas = SelectIsas(options, shape);
  request.thread_count = options.thread_count;
  request.shape = options.presets.empty() ? DescribeShape(shape) : "as each name says";
  if (options.presets.empty()) request.cases = MakeCases(options, shape);
  for (const std::string& preset : RemoveDuplicates(options.presets))
    AddPreset(preset, options.seed, request);
  return request;
}

}  // namespace simdrope::bench
