// Prints the results for a terminal.
#ifndef SIMDROPE_BENCH_ISAS_SUMMARY_H_
#define SIMDROPE_BENCH_ISAS_SUMMARY_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "isas/request.h"

namespace simdrope::bench {

struct Result {
  std::vector<double> seconds;  // one for each repetition
  std::optional<double> max_error;
};

// Keyed by benchmark name: "<case>/<ISA or baseline>".
using Results = std::map<std::string, Result>;

// Adds each case's kStream result, which is that of its fastest streaming loop.
void AddLimits(const Request& request, Results& results);

// Prints a row for each benchmark.
void PrintDetails(const Request& request, const Results& results);

// Prints one screen that compares the ISAs.
void PrintSummary(const Request& request, const Results& results);

// Returns the name that replaces the ISA in a streaming loop's benchmark name.
inline std::string GetStreamName(const char* style) { return std::string(kStream) + '-' + style; }

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_SUMMARY_H_
