#include "isas/preset_tables.h"

#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string_view>

namespace simdrope::bench {
namespace {

std::string QuoteForShell(std::string_view text) {
  std::string quoted = "'";
  for (const char character : text)
    quoted += character == '\'' ? "'\\''" : std::string(1, character);
  return quoted + "'";
}

// Returns whether Python exited with status 0. It runs in bench/ and ignores PYTHONPATH and
// site-packages, so no file of the user's can shadow a module.
bool RunPython(const std::string& arguments, const std::string& input) {
  const std::string command =
      "cd " + QuoteForShell(SIMDROPE_BENCH_DIRECTORY) + " && python3 -E -S -B " + arguments;
  std::FILE* pipe = popen(command.c_str(), "w");
  if (pipe == nullptr) return false;
  // If Python exits early, its status reports the failure.
  const auto previous_handler = std::signal(SIGPIPE, SIG_IGN);
  std::fwrite(input.data(), 1, input.size(), pipe);
  const int status = pclose(pipe);
  std::signal(SIGPIPE, previous_handler);
  return status == 0;
}

}  // namespace

void CheckPresetRenderer() {
  if (RunPython("-c 'import report.presets'", "")) return;
  throw std::runtime_error("--preset needs python3 (3.10 or later) and " SIMDROPE_BENCH_DIRECTORY
                           "/report to print its tables. --benchmark_format=json needs neither");
}

void PrintPresetTables(const std::string& results_json) {
  if (!RunPython("-m report.presets", results_json))
    throw std::runtime_error("bench/report/presets.py could not print the tables of --preset");
}

}  // namespace simdrope::bench
