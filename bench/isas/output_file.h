// Implements --benchmark_out. Google Benchmark's implementation truncates the file before the run,
// and ignores write errors.
#ifndef SIMDROPE_BENCH_ISAS_OUTPUT_FILE_H_
#define SIMDROPE_BENCH_ISAS_OUTPUT_FILE_H_

#include <string>

namespace simdrope::bench {

// On failure, both throw std::runtime_error and leave an existing file unchanged.
void CheckFileWritable(const std::string& path);
void SaveFile(const std::string& path, const std::string& text);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_OUTPUT_FILE_H_
