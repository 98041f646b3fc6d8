// A preset is a set of cases, each compared with another case or with its streaming limit.
#ifndef SIMDROPE_BENCH_ISAS_PRESETS_H_
#define SIMDROPE_BENCH_ISAS_PRESETS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "isas/request.h"

namespace simdrope::bench {

std::vector<std::string> GetPresetNames();

// Adds the preset's cases, and its metrics for each of the request's ISAs.
void AddPreset(const std::string& name, uint32_t seed, Request& request);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_PRESETS_H_
