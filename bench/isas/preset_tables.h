// Prints the presets' tables by running bench/report/presets.py, which scripts/report also uses.
// It needs python3, but no packages. Both functions throw std::runtime_error.
#ifndef SIMDROPE_BENCH_ISAS_PRESET_TABLES_H_
#define SIMDROPE_BENCH_ISAS_PRESET_TABLES_H_

#include <string>

namespace simdrope::bench {

// Call this before timing, so that a missing or outdated python3 does not waste a run.
void CheckPresetRenderer();

void PrintPresetTables(const std::string& results_json);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_PRESET_TABLES_H_
