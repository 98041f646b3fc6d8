// Checks what a parent project's flags would break first: angles at large positions, and NaN. It
// compares bits, because it may itself be built with -ffast-math.
#include <cmath>
#include <cstdio>
#include <simdrope/simdrope.hpp>

int main() {
  for (const char* isa : simdrope::AvailableIsas()) {
    simdrope::Settings settings = simdrope_settings_of(128, simdrope::kHalf, 500000);
    settings.isa = isa;
    const simdrope::Plan plan(settings);
    float unit[128] = {1};
    simdrope::F16 nan[128] = {simdrope::F16{0x7E00}};
    const simdrope::Status status =
        plan.Apply({simdrope::Dense(unit, 1, 1, 128), simdrope::Dense(nan, 1, 1, 128)},
                   simdrope::From(INT32_MAX, 1));
    if (!status.ok() || std::fabs(unit[0] - std::cos(2147483647.0)) > 1.5e-7 ||
        std::fabs(unit[64] - std::sin(2147483647.0)) > 1.5e-7 ||
        (static_cast<unsigned>(nan[64]) & 0x7FFFU) <= 0x7C00U) {
      std::printf("incorrect result on %s. %s\n", isa, status.message());
      return 1;
    }
  }
  return simdrope::Plan(128, simdrope::kHalf, HUGE_VAL).status().ok() ? 1 : 0;
}
