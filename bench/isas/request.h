// The cases and ISAs that the command line selects.
#ifndef SIMDROPE_BENCH_ISAS_REQUEST_H_
#define SIMDROPE_BENCH_ISAS_REQUEST_H_

#include <string>
#include <vector>

#include "cases/case.h"
#include "isas/options.h"

namespace simdrope::bench {

// Baselines, which replace the ISA in a benchmark's name. kStream is the fastest streaming loop.
inline constexpr const char* kStream = "stream";
inline constexpr const char* kSincosf = "sincosf";
inline constexpr const char* kMultiplyAdd = "fma";

// One cell of a preset's table: scale * time(numerator) / time(denominator), where both are
// benchmark names. Older saved results also have an empty denominator, which stands for 1 second.
struct Metric {
  std::string table, row, column;
  std::string numerator, denominator;
  double scale;
};

struct Request {
  std::vector<Case> cases;
  std::vector<Metric> metrics;    // empty without --preset
  std::vector<std::string> isas;  // best first
  std::string shape;              // a description for the output
  int thread_count = 1;
};

// Throws std::runtime_error.
Request MakeRequest(const CommandLine& options);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_REQUEST_H_
