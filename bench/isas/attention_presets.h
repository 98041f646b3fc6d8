#ifndef SIMDROPE_BENCH_ISAS_ATTENTION_PRESETS_H_
#define SIMDROPE_BENCH_ISAS_ATTENTION_PRESETS_H_

#include <cstdint>

#include "isas/request.h"

namespace simdrope::bench {

void AddAttentionLimits(Request& request, uint32_t seed);
void AddRandomAttentionShapes(Request& request, uint32_t seed);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_ATTENTION_PRESETS_H_
