// One call to simdrope_apply or simdrope_shift on seeded data, checked against the oracle.
#ifndef SIMDROPE_TESTS_SUPPORT_SCENARIO_H_
#define SIMDROPE_TESTS_SUPPORT_SCENARIO_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "support/each_isa.h"
#include "support/guarded_array.h"
#include "support/test_table.h"

namespace simdrope::test {

// The order of a tensor's dimensions in memory. kReversed is kTokenMajor with negative strides.
enum class Order { kTokenMajor, kHeadMajor, kSequenceMajor, kReversed };

inline constexpr Order kOrders[] = {Order::kTokenMajor, Order::kHeadMajor, Order::kSequenceMajor,
                                    Order::kReversed};

struct Layout {
  Order order = Order::kTokenMajor;
  int64_t padding = 0;  // elements added to each stride
};

struct NormSpec {
  std::optional<simdrope_type> weights;
  bool add_one = false;
  double epsilon = 1e-6;
  simdrope_norm_kind kind = SIMDROPE_RMS_NORM;
  bool biases = false;    // of the weights' type, or fp32
  bool per_head = false;  // always, for a norm over the token
  bool after_rotation = false;
};

// The cache has the tensor's `dst` layout, with pages as the batch dimension.
struct SlotSpec {
  std::vector<double> values;
  int64_t page_count = 1;
  int64_t page_size = 1;
  simdrope_type type = SIMDROPE_I32;
};

struct TensorSpec {
  TypePair types = {SIMDROPE_F32, SIMDROPE_F32};
  int64_t head_count = 2;
  int64_t prefix_size = 0;  // elements of a head before the rotary slice
  int64_t suffix_size = 0;
  bool in_place = false;  // ignored if the two types differ
  Layout src = {};
  Layout dst = {};
  std::optional<NormSpec> norm = {};
  std::optional<SlotSpec> slots = {};
  float scale = 1;
  bool rotate = true;
  int hadamard = 0;
  double mean = 0;  // of the inputs
};

// The table holds random values, so cos^2 + sin^2 is not 1.
struct TableSpec {
  TableLayout layout = TableLayout::kPlanes;
  simdrope_type type = SIMDROPE_F32;
  int64_t row_count = 1;
  bool per_sequence = false;
};

struct Scenario {
  Scenario(int64_t rotary_dim, simdrope_pairing pairing, TypePair types)
      : settings(simdrope_settings_of(rotary_dim, pairing, 10000)), tensors({{types}}) {}

  Settings settings;
  std::vector<TensorSpec> tensors;
  int64_t batch_size = 1;
  int64_t token_count = 2;
  simdrope_positions_kind kind = SIMDROPE_START;
  simdrope_type position_type = SIMDROPE_I64;
  std::vector<double> positions = {7};  // the start, the starts or the ids
  bool has_axis_positions = false;      // `positions` is indexed [axis][token]
  simdrope_direction direction = SIMDROPE_FORWARD;
  bool is_shift = false;
  int part_count = 1;
  std::optional<TableSpec> table;
  Guard guard = Guard::kAfter;
  uint32_t seed = 1;
};

// The output's bits, in an order that does not depend on the layout.
using Bits = std::vector<uint32_t>;

// Fails unless the outputs are within the contract's bounds and no other byte changed.
testing::AssertionResult MatchesOracle(const Scenario& scenario, const char* isa,
                                       Bits* bits = nullptr);

inline Bits ComputeOutputBits(const Scenario& scenario, const char* isa) {
  Bits bits;
  EXPECT_TRUE(MatchesOracle(scenario, isa, &bits));
  return bits;
}

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_SCENARIO_H_
