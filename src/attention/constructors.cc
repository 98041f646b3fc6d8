// Exports attention.h's inline constructors, for languages that link to symbols.
#define SIMDROPE_ATTENTION_CONSTRUCTOR SIMDROPE_API
// The header's definitions are also the declarations.
#pragma GCC diagnostic ignored "-Wmissing-declarations"
#include "simdrope/attention.h"
