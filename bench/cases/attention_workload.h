#ifndef SIMDROPE_BENCH_CASES_ATTENTION_WORKLOAD_H_
#define SIMDROPE_BENCH_CASES_ATTENTION_WORKLOAD_H_

#include <string>

#include "cases/case.h"
#include "cases/thread_pool.h"

namespace simdrope::bench {

// The key cache of an attention case, followed by its value cache.
char* GetAttentionCaches(const Case& benchmark_case);

// Prepares a causal batch for `part_count` threads. The task runs one layer, or for a case with
// `prepares` set, only prepares the batch again. Both throw std::runtime_error.
Task MakeAttentionTask(const Case& benchmark_case, const std::string& isa, int part_count);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_CASES_ATTENTION_WORKLOAD_H_
