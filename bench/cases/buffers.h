#ifndef SIMDROPE_BENCH_CASES_BUFFERS_H_
#define SIMDROPE_BENCH_CASES_BUFFERS_H_

#include <cstddef>
#include <cstdint>

#include "simdrope/simdrope.h"

namespace simdrope::bench {

enum class BufferRole { kSource, kDestination, kTable };

// Returns a page-aligned buffer that lives until the program ends. It starts with random values
// from -1 to 1, or with zeros for a quantised type. Equal arguments return the same buffer, so all
// implementations of a case are timed on the same physical pages.
char* GetSharedBuffer(BufferRole role, simdrope_type type, int64_t element_count);

// The default provider of GetSharedBuffer's memory. `name` is "<role> <type>". Returns null if the
// allocation fails.
void* GetLocalBuffer(const char* name, size_t byte_count) noexcept;

// Makes GetSharedBuffer call `provider`, such as another revision's GetLocalBuffer.
void SetBufferProvider(void* (*provider)(const char* name, size_t byte_count));

double ReadElement(const void* data, simdrope_type type, int64_t index);

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_CASES_BUFFERS_H_
