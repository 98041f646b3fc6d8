// Compares this CPU's ISAs with Google Benchmark. Start it with scripts/run.
#include <benchmark/benchmark.h>
#include <json/json.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <stdexcept>

#include "cases/attention_limits.h"
#include "cases/attention_workload.h"
#include "cases/sincosf_loop.h"
#include "cases/stream.h"
#include "cases/thread_pool.h"
#include "cases/workload.h"
#include "isas/machine.h"
#include "isas/model_shape.h"
#include "isas/output_file.h"
#include "isas/preset_tables.h"
#include "isas/request.h"
#include "isas/summary.h"

namespace simdrope::bench {
namespace {

// The format of saved results, which docs/benchmarks.md describes.
constexpr const char* kFormatVersion = "2";

std::unique_ptr<benchmark::BenchmarkReporter> CreateReporter(const std::string& format) {
  if (format == "json") return std::make_unique<benchmark::JSONReporter>();
// Google Benchmark 1.7 to 1.9 mark CSV as deprecated, and still offer it on their command line.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  // NOLINTNEXTLINE(modernize-make-unique): the warning would then come from inside <memory>
  if (format == "csv")
    return std::unique_ptr<benchmark::BenchmarkReporter>(new benchmark::CSVReporter);
#pragma GCC diagnostic pop
  return std::make_unique<benchmark::ConsoleReporter>(benchmark::ConsoleReporter::OO_None);
}

// Records the times, and buffers Google Benchmark's output in each of `formats`.
class CollectingReporter : public benchmark::BenchmarkReporter {
 public:
  CollectingReporter(Results& results, const std::set<std::string>& formats) : results_(results) {
    for (const std::string& format : formats) {
      Output& output = outputs_[format];
      output.reporter = CreateReporter(format);
      output.reporter->SetOutputStream(&output.text);
      output.reporter->SetErrorStream(&output.text);
    }
  }

  std::string GetOutput(const std::string& format) const { return outputs_.at(format).text.str(); }

  bool ReportContext(const Context& context) override {
    for (auto& output : outputs_) output.second.reporter->ReportContext(context);
    return true;
  }

  void Finalize() override {
    for (auto& output : outputs_) output.second.reporter->Finalize();
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (auto& output : outputs_) output.second.reporter->ReportRuns(runs);
    for (const Run& run : runs) {
      std::vector<double>& seconds = results_[run.run_name.function_name].seconds;
      // With --benchmark_report_aggregates_only there are no iteration runs.
      if (run.run_type == Run::RT_Iteration ||
          (run.aggregate_name == "median" && seconds.empty())) {
        seconds.push_back(run.GetAdjustedRealTime() /
                          benchmark::GetTimeUnitMultiplier(run.time_unit));
      }
    }
  }

 private:
  struct Output {
    std::unique_ptr<benchmark::BenchmarkReporter> reporter;
    std::ostringstream text;
  };

  Results& results_;
  std::map<std::string, Output> outputs_;
};

// Prints dots, because repetitions run in random order and no result is ready until near the end.
void ShowProgress() {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point next_dot = Clock::now();
  if (Clock::now() < next_dot) return;
  next_dot = Clock::now() + std::chrono::milliseconds(500);
  std::fputc('.', stderr);
}

Task PrepareTask(const Case& benchmark_case, const std::string& implementation, int thread_count,
                 Result& result) {
  const bool is_attention = benchmark_case.operation == Operation::kAttention;
  if (implementation == kSincosf) return MakeSincosfTask(benchmark_case);
  if (implementation == kMultiplyAdd) return MakeMultiplyAddTask(benchmark_case);
  for (const auto style :
       {Stream::Style::kPlain, Stream::Style::kPrefetching, Stream::Style::kNonTemporal}) {
    if (implementation != GetStreamName(Stream::kStyleNames[static_cast<int>(style)])) continue;
    if (is_attention) return MakeCacheReadTask(benchmark_case, style);
    return [stream = Stream(benchmark_case, style)](int part, int part_count) {
      stream.Run(part, part_count);
    };
  }
  if (is_attention) return MakeAttentionTask(benchmark_case, implementation, thread_count);
  const auto workload = std::make_shared<Workload>(benchmark_case, implementation);
  result.max_error = workload->MeasureMaxError();
  return [workload](int part, int part_count) { workload->Run(part, part_count); };
}

void RegisterCase(const Case& benchmark_case, const std::string& implementation,
                  ThreadPool& thread_pool, Results& results) {
  const std::string name = benchmark_case.GetName() + '/' + implementation;
  // Prepared on first use, so that benchmarks excluded by the filter allocate nothing.
  const auto task = std::make_shared<Task>();
  const auto run_benchmark = [=, &thread_pool, &results](benchmark::State& state) {
    ShowProgress();
    if (!*task)
      *task = PrepareTask(benchmark_case, implementation, thread_pool.part_count(), results[name]);
    constexpr int64_t kMaxWarmUpBytes = int64_t{128} << 20;
    if (benchmark_case.CountWorkingSetBytes() < kMaxWarmUpBytes)
      thread_pool.Run(*task);  // warms the caches
    for ([[maybe_unused]] auto iteration : state) thread_pool.Run(*task);
    state.counters["bytes_moved"] = static_cast<double>(benchmark_case.CountBytesMoved());
    state.counters["working_set"] = static_cast<double>(benchmark_case.CountWorkingSetBytes());
    if (const auto error = results[name].max_error) state.counters["largest_error"] = *error;
  };
  benchmark::RegisterBenchmark(name.c_str(), run_benchmark);
}

void RegisterCases(const Request& request, ThreadPool& thread_pool, Results& results) {
  for (const Case& benchmark_case : request.cases) {
    for (const std::string& isa : request.isas)
      RegisterCase(benchmark_case, isa, thread_pool, results);
    const auto needs_limit = [&](const char* limit) {
      const std::string name = benchmark_case.GetName() + '/' + limit;
      return request.metrics.empty() ||
             std::any_of(request.metrics.begin(), request.metrics.end(),
                         [&](const Metric& metric) { return metric.numerator == name; });
    };
    if (benchmark_case.operation == Operation::kAttention && needs_limit(kMultiplyAdd))
      RegisterCase(benchmark_case, kMultiplyAdd, thread_pool, results);
    if (needs_limit(kStream)) {
      for (const char* style : Stream::kStyleNames)
        RegisterCase(benchmark_case, GetStreamName(style), thread_pool, results);
    }
    if (benchmark_case.operation == Operation::kFillTable &&
        benchmark_case.table_type == SIMDROPE_F32)
      RegisterCase(benchmark_case, kSincosf, thread_pool, results);
  }
}

// bench/report/presets.py computes the presets' tables from these definitions.
std::string FormatMetricsAsJson(const Request& request) {
  Json::Value metrics(Json::arrayValue);
  for (const Metric& metric : request.metrics) {
    Json::Value& fields = metrics.append(Json::arrayValue);
    for (const std::string& text :
         {metric.table, metric.row, metric.column, metric.numerator, metric.denominator})
      fields.append(text);
    fields.append(metric.scale);
  }
  Json::StreamWriterBuilder builder;
  builder["indentation"] = "";
  return Json::writeString(builder, metrics);
}

// Returns the value of --benchmark_format, or "names" for --benchmark_list_tests.
std::string StartGoogleBenchmark(const CommandLine& options) {
  // The defaults come first, so that the user's flags override them.
  static std::vector<std::string> flags = {
      "simdrope_bench", "--benchmark_out=", "--benchmark_enable_random_interleaving=true",
      "--benchmark_repetitions=" + std::to_string(options.repetition_count),
      std::string("--benchmark_min_time=0.004") + SIMDROPE_SECONDS_SUFFIX};
  flags.insert(flags.end(), options.benchmark_flags.begin(), options.benchmark_flags.end());
  std::string format = "console";
  std::vector<char*> arguments;
  for (std::string& flag : flags) {
    arguments.push_back(flag.data());
    if (flag.rfind("--benchmark_format=", 0) == 0) format = flag.substr(flag.find('=') + 1);
    if (flag.rfind("--benchmark_list_tests", 0) == 0) format = "names";
  }
  auto count = static_cast<int>(arguments.size());
  // Initialize calls the callback on an invalid value, and would then exit with status 0.
  benchmark::Initialize(&count, arguments.data(), [] {
    throw std::runtime_error("a --benchmark_* flag has an invalid value");
  });
  if (count > 1)
    throw std::runtime_error(std::string("unknown option \"") + arguments[1] + "\"; see --help");
  return format;
}

void AddContext(const Request& request, bool should_print) {
  for (const auto& [name, value] : DescribeMachine()) {
    benchmark::AddCustomContext(name, value);
    if (should_print) std::printf("%-9s %s\n", (name + ':').c_str(), value.c_str());
  }
  std::fflush(stdout);
  benchmark::AddCustomContext("simdrope_format", kFormatVersion);
  benchmark::AddCustomContext("simdrope_version", simdrope_version());
  benchmark::AddCustomContext("shape", request.shape);
  benchmark::AddCustomContext("threads", std::to_string(request.thread_count));
  benchmark::AddCustomContext("figures", FormatMetricsAsJson(request));
}

void RunBenchmarks(const CommandLine& options) {
  const std::string format = StartGoogleBenchmark(options);
  if (options.list_layers) return ListLayers(options);
  const Request request = MakeRequest(options);
  if (!options.out_file.empty()) CheckFileWritable(options.out_file);
  const bool prints_preset_tables = format == "console" && !request.metrics.empty();
  if (prints_preset_tables) CheckPresetRenderer();
  ThreadPool thread_pool(request.thread_count);
  AddContext(request, format == "console");
  Results results;
  RegisterCases(request, thread_pool, results);
  if (format == "names") {
    benchmark::RunSpecifiedBenchmarks();
    return;
  }

  std::fputs("Timing", stderr);
  CollectingReporter collector(results, {options.out_format, format, "json"});
  const size_t matched_count = benchmark::RunSpecifiedBenchmarks(&collector);
  std::fputc('\n', stderr);
  if (matched_count == 0)
    throw std::runtime_error(
        "--benchmark_filter matches no benchmark; --benchmark_list_tests lists the names");
  AddLimits(request, results);
  if (format != "console") {
    std::fputs(collector.GetOutput(format).c_str(), stdout);
  } else {
    if (options.details) PrintDetails(request, results);
    if (!prints_preset_tables) PrintSummary(request, results);
  }
  const bool is_flushed = std::fflush(stdout) == 0;
  if (!options.out_file.empty())
    SaveFile(options.out_file, collector.GetOutput(options.out_format));
  if (!is_flushed) throw std::runtime_error("cannot write to standard output");
  if (prints_preset_tables) PrintPresetTables(collector.GetOutput("json"));
}

}  // namespace
}  // namespace simdrope::bench

int main(int argc, char** argv) {
  try {
    if (const auto options = simdrope::bench::ParseCommandLine(argc, argv))
      simdrope::bench::RunBenchmarks(*options);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
