// The presets that store into a cache, or shift one.
#ifndef SIMDROPE_BENCH_ISAS_CACHE_PRESETS_H_
#define SIMDROPE_BENCH_ISAS_CACHE_PRESETS_H_

#include <cstdint>

#include "isas/request.h"

namespace simdrope::bench {

void AddKeyCache(Request& request, uint32_t seed);
void AddStoreCosts(Request& request, uint32_t seed);
void AddCacheFormats(Request& request, uint32_t seed);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_CACHE_PRESETS_H_
