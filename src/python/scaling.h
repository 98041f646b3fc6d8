// The Python class Scaling.
#ifndef SIMDROPE_PYTHON_SCALING_H_
#define SIMDROPE_PYTHON_SCALING_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <vector>

#include "simdrope/simdrope.h"

namespace simdrope::python {

namespace nb = nanobind;

// A simdrope_scaling that owns its arrays.
struct OwnedScaling {
  // The result points into this object. For LongRoPE, raises ValueError unless both arrays have one
  // factor for each pair.
  simdrope_scaling MakeScaling(int64_t rotary_dim) const;

  simdrope_scaling fields;
  std::vector<double> short_factors, long_factors;
};

void DefineScaling(nb::module_& module);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_SCALING_H_
