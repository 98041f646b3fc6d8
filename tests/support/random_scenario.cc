#include "support/random_scenario.h"

#include <numeric>
#include <utility>

namespace simdrope::test {

RandomScenario::RandomScenario(uint32_t seed, Stages stages)
    : random_(seed), scenario_(2, kHalf, kConversions[0]) {
  scenario_.seed = seed;
  scenario_.batch_size = random_.DrawBernoulli(3) ? random_.DrawInteger(1, 3) : 1;
  scenario_.token_count =
      random_.DrawBernoulli(100) ? random_.DrawInteger(30, 70) : random_.DrawInteger(1, 3);
  scenario_.is_shift = random_.DrawBernoulli(6);
  DrawSettings();
  DrawPositions();
  scenario_.tensors.resize(static_cast<size_t>(random_.DrawInteger(1, 2)));
  for (TensorSpec& tensor : scenario_.tensors) tensor = DrawTensor();
  scenario_ = DrawEquivalentScenario();
  for (TensorSpec& tensor : scenario_.tensors) {
    if (stages == kAll) {
      DrawStages(tensor);
    } else {
      tensor.norm.reset();
      tensor.scale = 1;
    }
  }
}

// Draws explicit frequencies, because pow() may round differently on another system.
void RandomScenario::DrawSettings() {
  const int64_t pair_count = random_.DrawInteger(1, random_.DrawBernoulli(2000) ? 4200
                                                    : random_.DrawBernoulli(6)  ? 140
                                                                                : 40);
  Settings& settings = scenario_.settings;
  settings = simdrope_settings_of(2 * pair_count, random_.DrawElement(kPairings), 0);
  const int64_t rotated_pair_count =
      random_.DrawBernoulli(6) ? random_.DrawInteger(0, pair_count) : pair_count;
  axes_ = {sizeof axes_,
           SIMDROPE_PER_PAIR,
           random_.DrawBernoulli(3) ? static_cast<int>(random_.DrawInteger(2, 4)) : 1,
           {},
           nullptr};
  for (int64_t pair = 0; pair < pair_count; ++pair) {
    const auto mantissa = static_cast<double>(random_.DrawInteger(-(1 << 30), 1 << 30));
    frequencies_.push_back(
        pair < rotated_pair_count
            ? std::ldexp(mantissa, static_cast<int>(random_.DrawInteger(-48, -28)))
            : 0);
    axis_of_pair_.push_back(static_cast<uint8_t>(random_.DrawInteger(0, axes_.count - 1)));
  }
  axes_.axis_of_pair = axis_of_pair_.data();
  settings.axes = &axes_;
  settings.frequencies = frequencies_.data();
  settings.amplitude =
      random_.DrawBernoulli(2) ? 1 : static_cast<double>(random_.DrawInteger(500, 2000)) / 999;
}

void RandomScenario::DrawPositions() {
  Scenario& scenario = scenario_;
  scenario.kind = static_cast<simdrope_positions_kind>(
      random_.DrawInteger(scenario.is_shift ? SIMDROPE_IDS : SIMDROPE_START, SIMDROPE_CONSTANT));
  scenario.direction =
      static_cast<simdrope_direction>(random_.DrawInteger(SIMDROPE_FORWARD, SIMDROPE_TRANSPOSE));
  scenario.position_type = random_.DrawElement({SIMDROPE_I32, SIMDROPE_I64});
  int64_t high =
      random_.DrawElement({int64_t{2}, int64_t{100000}, INT32_MAX - scenario.token_count});
  int64_t low = -high;
  const bool has_values =
      scenario.kind == SIMDROPE_IDS || scenario.kind == SIMDROPE_SEQUENCE_STARTS;
  if (!scenario.is_shift && scenario.direction != SIMDROPE_INVERSE && random_.DrawBernoulli(3)) {
    low = 0;
    high = 2;
    scenario.table = {random_.DrawElement(kTableLayouts), random_.DrawElement(kTypes),
                      high + scenario.token_count, random_.DrawBernoulli(2)};
  } else if (has_values && random_.DrawBernoulli(3)) {
    scenario.position_type = high == 2 ? SIMDROPE_F32 : SIMDROPE_F64;
  }
  scenario.has_axis_positions = has_values && !random_.DrawBernoulli(4);
  scenario.positions.resize(static_cast<size_t>((scenario.has_axis_positions ? axes_.count : 1) *
                                                scenario.batch_size * scenario.token_count));
  const bool is_floating_point =
      scenario.position_type == SIMDROPE_F32 || scenario.position_type == SIMDROPE_F64;
  for (double& position : scenario.positions) {
    position = static_cast<double>(random_.DrawInteger(low, high));
    if (is_floating_point && random_.DrawBernoulli(2))
      position += static_cast<double>(random_.DrawInteger(0, 1023)) / 1024;
  }
}

TensorSpec RandomScenario::DrawTensor() {
  TensorSpec tensor = {random_.DrawElement(kConversions),
                       random_.DrawInteger(1, random_.DrawBernoulli(20) ? 20 : 3),
                       random_.DrawBernoulli(4) ? random_.DrawInteger(1, 20) : 0,
                       random_.DrawBernoulli(4) ? random_.DrawInteger(1, 40) : 0};
  if (random_.DrawBernoulli(4)) {
    SlotSpec& slots = tensor.slots.emplace();
    slots.type = random_.DrawElement({SIMDROPE_I32, SIMDROPE_I64});
    slots.page_size = random_.DrawInteger(1, 4);
    slots.page_count = scenario_.batch_size * scenario_.token_count / slots.page_size + 1;
    slots.values.resize(static_cast<size_t>(slots.page_count * slots.page_size));
    std::iota(slots.values.begin(), slots.values.end(), 0);
    for (double& slot : slots.values)
      std::swap(
          slot,
          slots.values.data()[random_.DrawInteger(0, slots.page_count * slots.page_size - 1)]);
    for (double& slot : slots.values) slot = random_.DrawBernoulli(8) ? -1 : slot;
    slots.values.resize(static_cast<size_t>(scenario_.batch_size * scenario_.token_count));
    if (scenario_.is_shift) tensor.types.src = tensor.types.dst;
  }
  if (scenario_.is_shift) return tensor;
  tensor.rotate = !random_.DrawBernoulli(10);
  if (scenario_.settings.rotary_dim + tensor.prefix_size + tensor.suffix_size >
      SIMDROPE_MAX_NORM_HEAD_DIM)
    return tensor;
  if (random_.DrawBernoulli(5))
    tensor.norm = {
        random_.DrawBernoulli(4) ? std::nullopt : std::optional(random_.DrawElement(kTypes)),
        random_.DrawBernoulli(2)};
  if (random_.DrawBernoulli(8))
    tensor.scale = static_cast<float>(random_.DrawInteger(1, 999)) / 300;
  return tensor;
}

void RandomScenario::DrawStages(TensorSpec& tensor) {
  if (scenario_.settings.rotary_dim + tensor.prefix_size + tensor.suffix_size >
      SIMDROPE_MAX_NORM_HEAD_DIM)
    return;
  if (random_.DrawBernoulli(5) && !(scenario_.is_shift && tensor.slots))
    tensor.types = random_.DrawElement(kRareConversions);
  const int64_t head_dim = scenario_.settings.rotary_dim + tensor.prefix_size + tensor.suffix_size;
  if (head_dim <= 128 && random_.DrawBernoulli(5)) {
    tensor.hadamard = random_.DrawElement({32, 64, 128});
    tensor.suffix_size += (tensor.hadamard - head_dim % tensor.hadamard) % tensor.hadamard;
    if (scenario_.direction != SIMDROPE_FORWARD) return tensor.norm.reset();
  }
  if (scenario_.is_shift || !random_.DrawBernoulli(3)) return;
  NormSpec& norm = tensor.norm.emplace();
  if (!random_.DrawBernoulli(4)) norm.weights = random_.DrawElement(kTypes);
  norm.add_one = random_.DrawBernoulli(4);
  norm.kind =
      random_.DrawElement({SIMDROPE_RMS_NORM, SIMDROPE_TOKEN_RMS_NORM, SIMDROPE_LAYER_NORM});
  norm.biases = random_.DrawBernoulli(3);
  norm.per_head = random_.DrawBernoulli(3);
  norm.after_rotation = norm.kind != SIMDROPE_TOKEN_RMS_NORM && random_.DrawBernoulli(2);
  if (random_.DrawBernoulli(4)) tensor.mean = static_cast<double>(random_.DrawInteger(-20, 20));
}

void RandomScenario::DrawLayout(TensorSpec& tensor) {
  tensor.in_place = random_.DrawBernoulli(2);
  tensor.src = {random_.DrawElement(kOrders),
                random_.DrawBernoulli(2) ? random_.DrawInteger(1, 5) : 0};
  tensor.dst = {random_.DrawElement(kOrders),
                random_.DrawBernoulli(2) ? random_.DrawInteger(1, 5) : 0};
}

Scenario RandomScenario::DrawEquivalentScenario() {
  Scenario variant = scenario_;
  variant.part_count = random_.DrawBernoulli(2) ? 1 : static_cast<int>(random_.DrawInteger(2, 7));
  variant.guard = random_.DrawBernoulli(2) ? Guard::kAfter : Guard::kBefore;
  for (TensorSpec& tensor : variant.tensors) DrawLayout(tensor);
  return variant;
}

}  // namespace simdrope::test
