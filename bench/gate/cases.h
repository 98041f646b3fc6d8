#ifndef SIMDROPE_BENCH_GATE_CASES_H_
#define SIMDROPE_BENCH_GATE_CASES_H_

#include <string>
#include <vector>

#include "cases/case.h"

namespace simdrope::bench {

// Returns the cases that the gate times on `isa`.
std::vector<Case> MakeGateCases(const std::string& isa);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_GATE_CASES_H_
