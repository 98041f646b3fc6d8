// A Rope as plain data. It holds the plan's final frequencies, so a loaded Rope gives the same
// bits.
#ifndef SIMDROPE_PYTHON_PICKLING_H_
#define SIMDROPE_PYTHON_PICKLING_H_

#include "python/rope.h"

namespace simdrope::python {

nb::dict StateOf(const Rope& rope);

// Constructs `rope`. The fields that come from a config may be missing from `state`.
void Restore(nb::pointer_and_handle<Rope> rope, const nb::dict& state);

// Sets the attribute `_plan` to the JSON of the fields that affect a rotation. Every constructor
// must call it: torch.compile guards an instance attribute by value, so equal Ropes share one
// graph, but it cannot trace a native property.
void AttachPlanJson(nb::pointer_and_handle<Rope> rope);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_PICKLING_H_
