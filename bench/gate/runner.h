/* scripts/perf-gate loads each revision as a shared library that exports these functions. They
 * never change, so that old revisions can be compared with new ones. */
#ifndef SIMDROPE_BENCH_GATE_RUNNER_H_
#define SIMDROPE_BENCH_GATE_RUNNER_H_

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns a case's name, or null if `index` is past the end. Revisions are compared by case name,
 * so never change what an existing name measures. */
const char* simdrope_gate_name(size_t index);

/* Runs a case `call_count` times, after setting it up on first use. Returns null on success, or an
 * error message. */
const char* simdrope_gate_run(size_t index, size_t call_count);

/* Optional: export both or neither. A large buffer's physical pages can change a case's time by
 * more than a regression does, so all revisions in a process use the same buffers.
 *
 * simdrope_gate_buffer returns this library's initialised buffer for `name` and `byte_count`, or
 * null if the allocation fails. simdrope_gate_borrow makes this library get its buffers from
 * `buffer`, which is another library's simdrope_gate_buffer. */
void* simdrope_gate_buffer(const char* name, size_t byte_count);
void simdrope_gate_borrow(void* (*buffer)(const char* name, size_t byte_count));

#ifdef __cplusplus
}
#endif

#endif /* SIMDROPE_BENCH_GATE_RUNNER_H_ */
