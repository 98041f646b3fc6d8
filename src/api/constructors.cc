// Exports the header's inline constructors, for languages that link to symbols.
#define SIMDROPE_CONSTRUCTOR SIMDROPE_API
// Some parent builds, such as ggml's, enable this warning. Here the header's definitions are also
// the declarations.
#pragma GCC diagnostic ignored "-Wmissing-declarations"
#include "simdrope/simdrope.h"
