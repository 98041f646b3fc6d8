#include "support/scenario.h"

#include <algorithm>
#include <deque>

#include "support/operand.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

class ScenarioRunner {
 public:
  ScenarioRunner(const Scenario& scenario, const Plan& plan)
      : scenario_(scenario), plan_(plan), pair_count_(plan.rotary_dim() / 2) {
    Random random(scenario.seed);
    for (const TensorSpec& spec : scenario.tensors) operands_.emplace_back(scenario, spec, random);
    if (!scenario.table) return;
    const TableSpec& spec = *scenario.table;
    const int64_t batch_size = spec.per_sequence ? scenario.batch_size : 1;
    table_.emplace(spec.layout, spec.type, batch_size, spec.row_count, pair_count_, scenario.guard);
    VisitHeads({batch_size, spec.row_count, pair_count_}, [&](HeadIndex entry) {
      const auto [sequence, row, pair] = entry;
      table_->Set(sequence, row, pair, {random.DrawUniform(-2, 2), random.DrawUniform(-2, 2)});
      return true;
    });
  }

  testing::AssertionResult Apply() const {
    std::vector<Tensor> tensors;
    for (const Operand& operand : operands_) tensors.push_back(operand.MakeTensor());
    const GuardedArray values(scenario_.position_type, scenario_.positions);
    const auto make_positions = scenario_.kind == SIMDROPE_IDS ? simdrope_ids : simdrope_from_each;
    Positions positions = make_positions(values.GetAddress(0), values.type(), scenario_.batch_size,
                                         scenario_.token_count);
    positions.kind = scenario_.kind;
    positions.axis_stride = GetAxisStride();
    positions.start = static_cast<int64_t>(scenario_.positions[0]);
    for (int part = 0; part < scenario_.part_count; ++part) {
      Options options = Part(part, scenario_.part_count);
      options.direction = scenario_.direction;
      options.table = table_ ? &table_->get() : nullptr;
      // If the check_only call wrote its output, an in-place tensor would be rotated twice.
      for (const int check_only : {1, 0}) {
        options.check_only = check_only;
        const Status status = scenario_.is_shift
                                  ? plan_.Shift(tensors.data(), tensors.size(), positions, options)
                                  : plan_.Apply(tensors.data(), tensors.size(), positions, options);
        if (!status.ok()) return IsOk(status);
      }
    }
    return testing::AssertionSuccess();
  }

  testing::AssertionResult Check(Bits* bits) const {
    const std::vector<std::complex<double>> factors = ComputeFactors();
    for (const Operand& operand : operands_) {
      auto result = testing::AssertionSuccess();
      VisitHeads(operand.shape(), [&](HeadIndex index) {
        const auto* row =
            factors.data() + (index.batch * scenario_.token_count + index.token) * pair_count_;
        const bool is_zero_shift =
            scenario_.is_shift &&
            std::all_of(row, row + pair_count_, [](auto factor) { return factor == 1.0; });
        result = operand.CheckHead(index, plan_, is_zero_shift ? nullptr : row, bits);
        if (!result)
          result << " of head " << index.batch << ',' << index.token << ',' << index.head;
        return static_cast<bool>(result);
      });
      if (result) result = operand.CheckOtherBytes();
      if (!result) return result;
    }
    return testing::AssertionSuccess();
  }

 private:
  int64_t GetAxisStride() const {
    return scenario_.has_axis_positions
               ? static_cast<int64_t>(scenario_.positions.size()) / plan_.axis_count()
               : 0;
  }

  double GetPosition(int64_t sequence, int64_t token, int64_t pair) const {
    const double* values =
        scenario_.positions.data() + plan_.axis_of_pair()[pair] * GetAxisStride();
    if (scenario_.kind == SIMDROPE_CONSTANT) return values[0];
    if (scenario_.kind == SIMDROPE_IDS) return values[sequence * scenario_.token_count + token];
    return values[scenario_.kind == SIMDROPE_START ? 0 : sequence] + static_cast<double>(token);
  }

  // The complex multiplier of each pair, indexed [sequence][token][pair].
  std::vector<std::complex<double>> ComputeFactors() const {
    const double forward_amplitude = scenario_.is_shift ? 1 : plan_.amplitude();
    const double amplitude =
        scenario_.direction == SIMDROPE_INVERSE ? 1 / forward_amplitude : forward_amplitude;
    std::vector<std::complex<double>> factors;
    VisitHeads({scenario_.batch_size, scenario_.token_count, pair_count_}, [&](HeadIndex entry) {
      const auto [sequence, token, pair] = entry;
      const double position = GetPosition(sequence, token, pair);
      const auto factor = table_ ? table_->Get(sequence, static_cast<int64_t>(position), pair)
                                 : amplitude * ComputePhasor(position, plan_.frequencies()[pair]);
      factors.push_back(scenario_.direction == SIMDROPE_FORWARD ? factor : std::conj(factor));
      return true;
    });
    return factors;
  }

  const Scenario& scenario_;
  const Plan& plan_;
  int64_t pair_count_;
  std::deque<Operand> operands_;
  std::optional<TestTable> table_;
};

}  // namespace

testing::AssertionResult MatchesOracle(const Scenario& scenario, const char* isa, Bits* bits) {
  Settings settings = scenario.settings;
  settings.isa = isa;
  const Plan plan(settings);
  if (!plan.status().ok()) return IsOk(plan.status());
  const ScenarioRunner runner(scenario, plan);
  testing::AssertionResult result = runner.Apply();
  if (result) result = runner.Check(bits);
  return result << " (" << isa << ", rotary_dim " << settings.rotary_dim << ")";
}

}  // namespace simdrope::test
