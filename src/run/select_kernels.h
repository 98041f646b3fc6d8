// Looks up a pipeline's kernels in its plan's kernel table.
#ifndef SIMDROPE_RUN_SELECT_KERNELS_H_
#define SIMDROPE_RUN_SELECT_KERNELS_H_

#include <cstddef>

#include "common/types.h"
#include "kernels/kernel_table.h"
#include "plan/plan.h"
#include "run/pipeline.h"
#include "simdrope/simdrope.h"

namespace simdrope {

inline const TensorKernels& SelectTensorKernels(const simdrope_plan& plan, StoreMode store_mode,
                                                simdrope_type src, simdrope_type dst) {
  return (store_mode == StoreMode::kNonTemporal
              ? plan.kernels->non_temporal
              : plan.kernels->tensor)[GetElementTypeIndex(src)][GetElementTypeIndex(dst)];
}

inline size_t GetPairingIndex(const simdrope_plan& plan) {
  return static_cast<size_t>(plan.pairing) - SIMDROPE_HALF;
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_SELECT_KERNELS_H_
