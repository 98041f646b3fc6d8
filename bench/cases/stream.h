#ifndef SIMDROPE_BENCH_CASES_STREAM_H_
#define SIMDROPE_BENCH_CASES_STREAM_H_

#include <cstddef>
#include <vector>

#include "cases/case.h"

namespace simdrope::bench {

// Measures the streaming limit. It reads and writes as many bytes as a case, in place if the case
// is, with no arithmetic and with this CPU's widest vectors.
class Stream {
 public:
  enum class Style { kPlain, kPrefetching, kNonTemporal };
  static constexpr const char* kStyleNames[] = {"plain", "prefetching", "non-temporal"};
  using Loop = void (*)(const char* src, char* dst, size_t dst_bytes);

  // Which style is fastest depends on the size and the machine, so a benchmark times all three.
  Stream(const Case& benchmark_case, Style style);

  void Run(int part, int part_count) const;

 private:
  struct Pass {
    const char* src;
    char* dst;
    size_t dst_bytes;
    size_t reads_per_write;
    Loop loop;
  };

  void AddPass(const Case& benchmark_case, Style style, int64_t src_element_offset = 0);

  std::vector<Pass> passes_;
};

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_CASES_STREAM_H_
