#include "isas/summary.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "cases/stream.h"

namespace simdrope::bench {
namespace {

double ComputeMedian(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Prints "-" for NaN, which marks a benchmark that the filter excluded.
std::string FormatNumber(const char* format, double value) {
  char text[32] = "-";
  if (!std::isnan(value)) std::snprintf(text, sizeof text, format, value);
  return text;
}

std::string FormatDuration(double seconds) {
  if (seconds < 1e-6) return FormatNumber("%.0f ns", seconds * 1e9);
  return seconds < 1e-3 ? FormatNumber("%.1f us", seconds * 1e6)
                        : FormatNumber("%.1f ms", seconds * 1e3);
}

class CaseRow {
 public:
  CaseRow(const Results& results, const Case& benchmark_case)
      : results_(results), case_(benchmark_case) {}

  const Result* FindResult(const std::string& implementation) const {
    const auto found = results_.find(case_.GetName() + '/' + implementation);
    return found != results_.end() && !found->second.seconds.empty() ? &found->second : nullptr;
  }
  double GetSeconds(const std::string& implementation) const {
    return FindResult(implementation) != nullptr
               ? ComputeMedian(FindResult(implementation)->seconds)
               : NAN;
  }
  double GetGigabytesPerSecond(const std::string& implementation) const {
    return static_cast<double>(case_.CountBytesMoved()) / GetSeconds(implementation) / 1e9;
  }

  // Prints the columns under kMetricsHeading.
  void PrintMetrics(const std::string& implementation) const {
    const double seconds = GetSeconds(implementation);
    std::vector<double> deviations;
    for (const double sample : FindResult(implementation)->seconds)
      deviations.push_back(std::fabs(sample / seconds - 1));
    std::printf(
        " %9s %6s %9s %6s %8s", FormatDuration(seconds).c_str(),
        FormatNumber("%.0f%%", 100 * ComputeMedian(deviations)).c_str(),
        FormatNumber("%.1fx", GetSeconds("scalar") / seconds).c_str(),
        FormatNumber("%.0f%%",
                     100 * std::fmax(GetSeconds(kStream), GetSeconds(kMultiplyAdd)) / seconds)
            .c_str(),
        FormatNumber("%.1e", FindResult(implementation)->max_error.value_or(NAN)).c_str());
  }
  static constexpr const char* kMetricsHeading = "      time spread vs scalar  limit    error";

 private:
  const Results& results_;
  const Case& case_;
};

int GetColumnWidth(const std::string& isa) { return std::max(static_cast<int>(isa.size()), 6); }

void PrintSummaryRow(const std::vector<std::string>& isas, const Results& results,
                     const Case& benchmark_case) {
  const CaseRow row(results, benchmark_case);
  if (std::none_of(isas.begin(), isas.end(), [&](const auto& isa) { return row.FindResult(isa); }))
    return;
  const std::string name = benchmark_case.GetName();
  const bool is_apply = benchmark_case.operation == Operation::kApply;
  std::printf("%-26s", is_apply ? name.c_str() + name.find('/') + 1 : name.c_str());
  for (const std::string& isa : isas) {
    std::printf(" %*s", GetColumnWidth(isa),
                FormatNumber("%.1f", row.GetGigabytesPerSecond(isa)).c_str());
  }
  std::printf(" |");
  if (row.FindResult(isas.front()) != nullptr) row.PrintMetrics(isas.front());
  std::puts("");
}

double GetMedianSeconds(const Results& results, const std::string& name) {
  const auto found = results.find(name);
  return found != results.end() && !found->second.seconds.empty()
             ? ComputeMedian(found->second.seconds)
             : NAN;
}

}  // namespace

void AddLimits(const Request& request, Results& results) {
  for (const Case& benchmark_case : request.cases) {
    const std::string prefix = benchmark_case.GetName() + '/';
    for (const char* style : Stream::kStyleNames) {
      const double seconds = GetMedianSeconds(results, prefix + GetStreamName(style));
      if (std::isnan(seconds) || seconds >= GetMedianSeconds(results, prefix + kStream)) continue;
      results[prefix + kStream] = results.at(prefix + GetStreamName(style));
    }
  }
}

void PrintDetails(const Request& request, const Results& results) {
  std::printf("\n%-36s %-11s %7s%s\n", "operation/type/pairing/tokens", "ISA", "GB/s",
              CaseRow::kMetricsHeading);
  std::vector<std::string> implementations = request.isas;
  implementations.insert(implementations.end(), {kSincosf, kMultiplyAdd, kStream});
  for (const Case& benchmark_case : request.cases) {
    const CaseRow row(results, benchmark_case);
    for (const std::string& implementation : implementations) {
      if (row.FindResult(implementation) == nullptr) continue;
      std::printf("%-36s %-11s %7.1f", benchmark_case.GetName().c_str(), implementation.c_str(),
                  row.GetGigabytesPerSecond(implementation));
      row.PrintMetrics(implementation);
      std::puts("");
    }
  }
}

void PrintSummary(const Request& request, const Results& results) {
  std::vector<std::string> isas;
  for (const std::string& isa : request.isas) {
    const auto has_result = [&](const Case& benchmark_case) {
      return CaseRow(results, benchmark_case).FindResult(isa) != nullptr;
    };
    if (std::any_of(request.cases.begin(), request.cases.end(), has_result)) isas.push_back(isa);
  }
  if (isas.empty()) return;
  std::printf("\n%s, %d thread%s. GB/s by ISA | %s in detail\n%-26s", request.shape.c_str(),
              request.thread_count, request.thread_count == 1 ? "" : "s", isas.front().c_str(),
              "type/pairing/tokens");
  for (const std::string& isa : isas) std::printf(" %*s", GetColumnWidth(isa), isa.c_str());
  std::printf(" |%s\n", CaseRow::kMetricsHeading);
  for (const Case& benchmark_case : request.cases) {
    if (benchmark_case.operation != Operation::kApplyTable)
      PrintSummaryRow(isas, results, benchmark_case);
  }
  for (const Case& benchmark_case : request.cases) {
    const CaseRow row(results, benchmark_case);
    const double ratio = row.GetSeconds(kSincosf) / row.GetSeconds(isas.front());
    if (!std::isnan(ratio))
      std::printf("An fp32 table fills %.0fx as fast as by a sincosf loop.\n", ratio);
  }
  std::puts(
      "store: norm, rotate, and write K and V to caches; its error is Q's. --details prints every "
      "row.\n"
      "attention/type/keys/tokens: GB/s of the caches; its limit is the slower of reading them and "
      "fp32's FMA peak.\n"
      "spread: median deviation. limit: % of a copy loop's speed. error: maximum, relative to a "
      "pair's length.");
}

}  // namespace simdrope::bench
