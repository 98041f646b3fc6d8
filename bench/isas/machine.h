#ifndef SIMDROPE_BENCH_ISAS_MACHINE_H_
#define SIMDROPE_BENCH_ISAS_MACHINE_H_

#include <string>
#include <utility>
#include <vector>

namespace simdrope::bench {

// Returns key-value pairs: the CPU, the compiler, and each ISA's width or why it is unavailable.
std::vector<std::pair<std::string, std::string>> DescribeMachine();

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_MACHINE_H_
