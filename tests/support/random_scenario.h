#ifndef SIMDROPE_TESTS_SUPPORT_RANDOM_SCENARIO_H_
#define SIMDROPE_TESTS_SUPPORT_RANDOM_SCENARIO_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "support/random.h"
#include "support/scenario.h"

namespace simdrope::test {

// A random valid call. A seed gives the same call on every system.
class RandomScenario {
 public:
  // kPlain has only rotations, slots and the common conversions, whose bits never change.
  enum Stages { kPlain, kAll };

  explicit RandomScenario(uint32_t seed, Stages stages = kAll);
  RandomScenario(const RandomScenario&) = delete;
  RandomScenario& operator=(const RandomScenario&) = delete;

  const Scenario& get() const { return scenario_; }

  // Returns the same computation with other layouts and another part count, which must give the
  // same bits.
  Scenario DrawEquivalentScenario();

 private:
  void DrawSettings();
  void DrawPositions();
  TensorSpec DrawTensor();
  void DrawStages(TensorSpec& tensor);
  void DrawLayout(TensorSpec& tensor);

  Random random_;
  Scenario scenario_;
  std::vector<double> frequencies_;
  std::vector<uint8_t> axis_of_pair_;
  simdrope_axes axes_ = {};
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_RANDOM_SCENARIO_H_
