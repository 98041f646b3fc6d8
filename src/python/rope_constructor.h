// Rope.__init__, which converts its keyword arguments to the library's settings.
#ifndef SIMDROPE_PYTHON_ROPE_CONSTRUCTOR_H_
#define SIMDROPE_PYTHON_ROPE_CONSTRUCTOR_H_

#include "python/rope.h"
#include "python/scaling.h"

namespace simdrope::python {

void InitRope(nb::pointer_and_handle<Rope> self, int64_t head_dim, const std::string& pairing,
              std::optional<double> base, std::optional<int64_t> rotary_dim,
              const OptionalString& isa,
              const std::optional<nb::typed<nb::iterable, double>>& frequencies, double amplitude,
              int64_t rotary_offset, const std::optional<std::vector<uint8_t>>& axes,
              const OptionalString& layout_name, const std::vector<int>& sections,
              const OwnedScaling* owned_scaling, std::optional<int64_t> max_length);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_ROPE_CONSTRUCTOR_H_
