#ifndef SIMDROPE_BENCH_CASES_SINCOSF_LOOP_H_
#define SIMDROPE_BENCH_CASES_SINCOSF_LOOP_H_

#include "cases/case.h"
#include "cases/thread_pool.h"

namespace simdrope::bench {

// Fills a case's fp32 table as a runtime would without simdrope: the C library's sincosf of an
// fp32 angle.
Task MakeSincosfTask(const Case& benchmark_case);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_CASES_SINCOSF_LOOP_H_
