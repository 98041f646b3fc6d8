#ifndef SIMDROPE_GGML_PREFETCH_H_
#define SIMDROPE_GGML_PREFETCH_H_

#include <cstddef>

#include "compiler.h"

namespace simdrope::ggml {

// Between two tokens, reading the model's weights evicts the nodes and tasks from the CPU's caches.
SIMDROPE_ALWAYS_INLINE inline void Prefetch(const void* object, size_t byte_count) {
  for (size_t offset = 0; offset < byte_count + 63; offset += 64)
    SIMDROPE_PREFETCH(static_cast<const char*>(object) + offset);
}

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_PREFETCH_H_
