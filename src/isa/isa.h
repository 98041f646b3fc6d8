// The ISAs of this architecture, and which of them this CPU and this build have.
#ifndef SIMDROPE_ISA_ISA_H_
#define SIMDROPE_ISA_ISA_H_

#include <cstddef>
#include <cstdint>

#include "kernels/kernel_table.h"
#include "simdrope/simdrope.h"

namespace simdrope {

struct Isa {
  simdrope_isa info;
  const KernelTable* kernels;
  int64_t target;  // Highway's; 0 for the scalar reference, and if the ISA is not available
};

// Best first; null past the end. The last is "scalar", which is always available.
const Isa* GetIsa(size_t index);

}  // namespace simdrope

#endif  // SIMDROPE_ISA_ISA_H_
