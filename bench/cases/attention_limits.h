// The two hardware limits of an attention case, with this CPU's widest vectors.
#ifndef SIMDROPE_BENCH_CASES_ATTENTION_LIMITS_H_
#define SIMDROPE_BENCH_CASES_ATTENTION_LIMITS_H_

#include "cases/case.h"
#include "cases/stream.h"
#include "cases/thread_pool.h"

namespace simdrope::bench {

// Reads the case's caches once, in eight streams. kNonTemporal selects non-temporal prefetches.
Task MakeCacheReadTask(const Case& benchmark_case, Stream::Style style);

// Does as many fp32 multiply-adds as the case needs, in registers.
Task MakeMultiplyAddTask(const Case& benchmark_case);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_CASES_ATTENTION_LIMITS_H_
