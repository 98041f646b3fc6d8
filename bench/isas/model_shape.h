// Implements --config and its related options. Both functions throw std::runtime_error.
#ifndef SIMDROPE_BENCH_ISAS_MODEL_SHAPE_H_
#define SIMDROPE_BENCH_ISAS_MODEL_SHAPE_H_

#include "cases/case.h"
#include "isas/options.h"

namespace simdrope::bench {

void ListLayers(const CommandLine& options);

// The pointers in the returned settings stay valid until the program ends.
Case ReadModelShape(const CommandLine& options);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_MODEL_SHAPE_H_
