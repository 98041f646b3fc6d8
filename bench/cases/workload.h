#ifndef SIMDROPE_BENCH_CASES_WORKLOAD_H_
#define SIMDROPE_BENCH_CASES_WORKLOAD_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cases/case.h"

namespace simdrope::bench {

// A case's plan and buffers for one ISA. Throws std::runtime_error if the library returns an error.
class Workload {
 public:
  Workload(const Case& benchmark_case, const std::string& isa);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  // Makes one call through the C interface.
  void Run(int part, int part_count) const;

  // Runs once, and compares the first tensor's first tokens with a double-precision reference. The
  // error is relative to each pair's length. Empty if that tensor has slots or a Hadamard
  // transform.
  std::optional<double> MeasureMaxError() const;

 private:
  void CheckOverlap() const;
  void ConvertWithoutPlan(int part, int part_count) const;
  void SetUpSlots();
  void SetUpStore();
  void SetUpShiftBySlot();
  int64_t CountCacheElements() const;
  // The cache is transposed if the case's layout is `transposing_layout`. `hadamard` is the group
  // size, and is ignored unless the case has the transform.
  CacheDescriptor DescribeCache(char* data, CacheLayout transposing_layout, int64_t hadamard) const;
  int64_t GetPosition(int64_t token, int64_t pair) const;
  double MeasureMaxTableError() const;

  Case case_;
  Plan plan_;
  std::vector<int32_t> ids_;
  std::vector<float> float_ids_;
  Positions positions_;
  Table table_ = {};
  std::vector<int32_t> slot_indices_;
  Slots slots_ = {};
  int64_t page_count_ = 0;
  std::vector<float> weights_;
  std::vector<float> biases_;
  Norm norms_[2] = {};
  std::vector<Tensor> tensors_;
};

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_CASES_WORKLOAD_H_
