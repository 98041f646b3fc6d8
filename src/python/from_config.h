// Rope.from_config and simdrope.layers. simdrope/_rope.py says what each does. `type` is its Rope.
#ifndef SIMDROPE_PYTHON_FROM_CONFIG_H_
#define SIMDROPE_PYTHON_FROM_CONFIG_H_

#include "python/rope.h"

namespace simdrope::python {

struct ModelLayer : LayerFacts {
  nb::object rope;  // or None
};

nb::object RopeFromConfig(nb::handle type, nb::handle source, const Name& layer_type,
                          std::optional<int64_t> seq_len, std::optional<int64_t> index,
                          const Name& pairing, const Name& rotary_width, const Name& isa);

std::vector<ModelLayer> LayersOf(nb::handle type, nb::handle source, std::optional<int64_t> seq_len,
                                 const Name& pairing, const Name& rotary_width, const Name& isa);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_FROM_CONFIG_H_
