#ifndef SIMDROPE_PYTHON_CALL_H_
#define SIMDROPE_PYTHON_CALL_H_

#include <cstdint>
#include <optional>
#include <stdexcept>

#include "python/array.h"
#include "python/operand.h"
#include "python/table_columns.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::python {

// Turns arrays with any number of leading dimensions into calls of the library, which has one.
class Call {
 public:
  // For the tokens of `shape`, which lie along its dimension `token_dimension`, from the end.
  // `plan` may be null if no operand rotates.
  Call(const simdrope_plan* plan, const Shape& shape, int token_dimension);

  void SetStart(simdrope_positions_kind kind, int64_t start);
  void SetPositions(const Array& values, bool tokens_may_share = false);
  void Add(const Operand& operand);
  void SetTable(const Array& cos, const Array& sin, TableColumns columns);
  RowSelection GetRowSelection() const {
    return {positions_.start, positions_.tokens, position_values_};
  }

  using Entry = simdrope_status (*)(const simdrope_plan*, const Tensor*, size_t, const Positions*,
                                    const simdrope_options*, simdrope_error*);
  // Null fills the table. The arrays that were set must still be alive.
  void Run(Entry entry, std::optional<int> wanted_threads, const Options& options = {});

 private:
  // The arrays that move from one sequence to the next. The last three come again for each operand.
  enum Stream : size_t {
    kPositions,
    kTable,
    kSrc,
    kDst,
    kSlots,
    kStreams = kSrc + 3 * SIMDROPE_MAX_TENSORS
  };
  static size_t StreamOf(size_t operand, Stream first) { return first + 3 * operand; }

  struct Dimension {
    int64_t size;
    int64_t bytes[kStreams];  // strides
  };

  // `array`'s tokens lie along its dimension `token_dimension`. It has `rank` that count here.
  void Broadcast(size_t stream, const Array& array, int token_dimension, int rank);
  void MergeDimensions();
  void CheckAcrossCalls() const;
  Status RunPart(Entry entry, Options options) const;
  void RunPartOrThrow(Entry entry, const Options& options) const;

  const simdrope_plan* plan_;
  Positions positions_;
  Table table_ = {};
  size_t count_ = 0;
  const Operand* operands_[SIMDROPE_MAX_TENSORS];
  int64_t bytes_per_token_ = 0;
  // Null if there is none.
  const Array* position_values_ = nullptr;
  const Array* cos_ = nullptr;
  const Array* sin_ = nullptr;
  int rank_;
  Dimension leading_[Shape::kMaxRank];  // innermost first
};

struct NoRope : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Raises the exception that suits a failure.
void Check(const Status& status);

// Raises unless they hold data, and have one type, shape and strides.
void RequireTable(const Array& cos, const Array& sin);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_CALL_H_
