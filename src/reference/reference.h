#ifndef SIMDROPE_REFERENCE_REFERENCE_H_
#define SIMDROPE_REFERENCE_REFERENCE_H_

#include "kernels/kernel_table.h"

namespace simdrope {

extern const KernelTable kReferenceKernels;

}  // namespace simdrope

#endif  // SIMDROPE_REFERENCE_REFERENCE_H_
