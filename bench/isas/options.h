// Parses the command line.
#ifndef SIMDROPE_BENCH_ISAS_OPTIONS_H_
#define SIMDROPE_BENCH_ISAS_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace simdrope::bench {

// The help text in options.cc describes each field. A list that was not given is empty.
struct CommandLine {
  std::string config;
  std::optional<int64_t> layer;
  std::optional<std::string> layer_type;
  std::string rotary_width;
  int64_t length = 0;
  bool list_layers = false;

  std::optional<int64_t> head_count, kv_head_count, rotary_dim;
  int64_t head_dim = 128;
  int64_t rotary_offset = 0;
  int64_t batch = 1;
  std::vector<int64_t> token_counts;
  bool out_of_place = false;

  std::vector<std::string> types, pairings, isas, presets;
  int thread_count = 1;
  bool sweep = false;
  uint32_t seed = 1;

  bool details = false;
  std::string out_file;
  std::string out_format = "json";
  int repetition_count = 7;
  std::vector<std::string> benchmark_flags;  // unrecognised arguments, for Google Benchmark
};

// Returns nullopt if it printed the help. Throws std::runtime_error.
std::optional<CommandLine> ParseCommandLine(int argc, char** argv);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_OPTIONS_H_
