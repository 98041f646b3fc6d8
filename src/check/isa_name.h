// Looks up an ISA by name. Neither function allocates.
#ifndef SIMDROPE_CHECK_ISA_NAME_H_
#define SIMDROPE_CHECK_ISA_NAME_H_

#include "common/error.h"
#include "isa/isa.h"

namespace simdrope {

// `name` is the value of the argument `argument_name`. For a null name, it is the environment's
// SIMDROPE_ISA, else the best ISA. Returns null if that ISA is not available.
const Isa* FindIsa(const char* argument_name, const char* name, ErrorContext& error_context);

// As FindIsa, but caches the first result for a null name, because reading the environment would
// take longer than a small call.
const Isa* FindIsaOrCachedDefault(const char* argument_name, const char* name,
                                  ErrorContext& error_context);

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_ISA_NAME_H_
