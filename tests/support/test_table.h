#ifndef SIMDROPE_TESTS_SUPPORT_TEST_TABLE_H_
#define SIMDROPE_TESTS_SUPPORT_TEST_TABLE_H_

#include <cstdint>

#include "simdrope/simdrope.hpp"
#include "support/guarded_array.h"

namespace simdrope::test {

enum class TableLayout {
  kPlanes,
  kCosSin,
  kComplex,
  kDoubled,
  kAdjacentRepeat,
  kTransposed,
  kReversed
};

inline constexpr TableLayout kTableLayouts[] = {
    TableLayout::kPlanes,  TableLayout::kCosSin,         TableLayout::kComplex,
    TableLayout::kDoubled, TableLayout::kAdjacentRepeat, TableLayout::kTransposed,
    TableLayout::kReversed};

// A cos and sin table that exactly fills its guarded memory, and initially holds canaries.
class TestTable {
 public:
  // If batch_size is 1, all sequences share the rows.
  TestTable(TableLayout layout, simdrope_type type, int64_t batch_size, int64_t row_count,
            int pair_count, Guard guard = Guard::kAfter)
      : cos_(type,
             batch_size * row_count * pair_count *
                 (IsOneArray(layout) || HasRepeatedValues(layout) ? 2 : 1),
             guard),
        sin_(IsOneArray(layout) ? cos_ : GuardedArray(type, cos_.count(), guard)),
        table_(simdrope_table_planes(cos_.GetAddress(0), sin_.GetAddress(0), type, row_count,
                                     pair_count)) {
    if (layout == TableLayout::kCosSin) {
      table_ = simdrope_table_cos_sin(cos_.GetAddress(0), type, row_count, pair_count);
      sin_origin_ = pair_count;
    } else if (layout == TableLayout::kComplex) {
      table_ = simdrope_table_complex(cos_.GetAddress(0), type, row_count, pair_count);
      sin_origin_ = 1;
    } else if (HasRepeatedValues(layout)) {
      table_ = simdrope_table_doubled(cos_.GetAddress(0), sin_.GetAddress(0), type, row_count,
                                      pair_count);
      if (layout == TableLayout::kAdjacentRepeat) {
        table_.element_stride = 2;
        table_.repeat_offset = 1;
      }
    } else if (layout == TableLayout::kTransposed) {
      table_.row_stride = 1;
      table_.element_stride = row_count;
    } else if (layout == TableLayout::kReversed) {
      cos_origin_ = sin_origin_ = row_count * pair_count - 1;
      table_.cos = cos_.GetAddress(cos_origin_);
      table_.sin = sin_.GetAddress(sin_origin_);
      table_.row_stride = -pair_count;
      table_.element_stride = -1;
    }
    if (batch_size > 1) table_.batch_stride = cos_.count() / batch_size;
  }

  const Table& get() const { return table_; }

  std::complex<double> Get(int64_t sequence, int64_t row, int64_t pair, bool repeat = false) const {
    const int64_t index = ComputeOffset(sequence, row, pair) + (repeat ? table_.repeat_offset : 0);
    return {cos_.Get(cos_origin_ + index), sin_.Get(sin_origin_ + index)};
  }

  void Set(int64_t sequence, int64_t row, int64_t pair, std::complex<double> value) {
    cos_.Set(cos_origin_ + ComputeOffset(sequence, row, pair), value.real());
    sin_.Set(sin_origin_ + ComputeOffset(sequence, row, pair), value.imag());
  }

 private:
  static bool IsOneArray(TableLayout layout) {
    return layout == TableLayout::kCosSin || layout == TableLayout::kComplex;
  }
  static bool HasRepeatedValues(TableLayout layout) {
    return layout == TableLayout::kDoubled || layout == TableLayout::kAdjacentRepeat;
  }
  int64_t ComputeOffset(int64_t sequence, int64_t row, int64_t pair) const {
    return sequence * table_.batch_stride + row * table_.row_stride + pair * table_.element_stride;
  }

  GuardedArray cos_;
  GuardedArray sin_;
  Table table_;
  int64_t cos_origin_ = 0;
  int64_t sin_origin_ = 0;
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_TEST_TABLE_H_
