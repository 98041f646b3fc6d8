// What this CPU and its operating system can run. Highway's own detection is in its library, which
// every program that uses simdrope would then have to find when it starts.
#ifndef SIMDROPE_ISA_CPU_H_
#define SIMDROPE_ISA_CPU_H_

#include <cstdint>

namespace simdrope {

// The bit mask of the Highway targets in common/simd/targets.h that this CPU supports.
int64_t GetSupportedTargets();

}  // namespace simdrope

#endif  // SIMDROPE_ISA_CPU_H_
