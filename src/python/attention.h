// The native part of simdrope.compute_attention, whose docstring describes the arguments.
#ifndef SIMDROPE_PYTHON_ATTENTION_H_
#define SIMDROPE_PYTHON_ATTENTION_H_

#include <nanobind/nanobind.h>

namespace simdrope::python {

void DefineAttention(nanobind::module_& module);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_ATTENTION_H_
