#ifndef SIMDROPE_KERNELS_VECTOR_KERNELS_H_
#define SIMDROPE_KERNELS_VECTOR_KERNELS_H_

#include <cstdint>

#include "kernels/kernel_table.h"

namespace simdrope {

// The kernels of a Highway target; null if this build lacks it.
const KernelTable* GetVectorKernels(int64_t target);

}  // namespace simdrope

#endif  // SIMDROPE_KERNELS_VECTOR_KERNELS_H_
