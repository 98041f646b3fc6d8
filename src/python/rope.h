// The base of the Python class Rope, apply_all and apply_table. simdrope/_rope.py says what each
// does.
#ifndef SIMDROPE_PYTHON_ROPE_H_
#define SIMDROPE_PYTHON_ROPE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "python/array.h"
#include "python/table_columns.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::python {

using Name = std::optional<std::string>;
using ThreadCount = std::optional<int>;

// What a config says of a layer, besides its plan. See simdrope_layer.
struct LayerFacts {
  std::optional<int64_t> heads;
  std::optional<int64_t> kv_heads;
  double softmax_multiplier = 1;
  double query_scale_beta = 0;
  int64_t query_scale_period = 1;
  int64_t query_scale_offset = 0;
};

struct Rope : LayerFacts {
  Rope(Settings settings, const Name& isa, int64_t head_size, int64_t slice_offset);

  nb::object Apply(nb::handle x, nb::handle offset, nb::handle positions, nb::handle out,
                   ThreadCount threads, std::string_view direction) const;
  nb::list ApplyAll(const std::vector<nb::tuple>& operands, nb::handle offset, nb::handle positions,
                    nb::handle cos, nb::handle sin, TableLayoutName table_layout,
                    ThreadCount threads, std::string_view direction, bool keep_in_cache) const;
  // ApplyAll in place, for simdrope.patch. It reads no more of each tensor than it must, because
  // between two matrix multiplications all of that code has left the CPU's caches.
  void ApplyInLayer(nb::handle q, nb::handle k, nb::handle cos, nb::handle sin,
                    TableLayoutName table_layout, bool heads_first, nb::handle q_norm,
                    nb::handle k_norm) const;
  nb::object Shift(nb::handle k, nb::handle delta, nb::handle out, ThreadCount threads,
                   std::optional<int> hadamard) const;
  nb::tuple MakeTable(nb::handle positions, const std::string& dtype) const;

  Plan plan;
  Name requested_isa;  // a pickle keeps only this, as it may be loaded on another CPU
  int64_t head_dim;
  int64_t rotary_offset;
  std::vector<std::string> layer_types;  // only from a config
};

simdrope_pairing PairingNamed(const std::string& name);
const char* NameOf(simdrope_pairing pairing);

nb::list ApplyWithoutRotation(const std::vector<nb::tuple>& operands, ThreadCount threads,
                              const Name& isa, bool keep_in_cache);

nb::object ApplyTable(nb::handle x, nb::handle cos, nb::handle sin, nb::handle positions,
                      const std::string& pairing_name, std::optional<int64_t> rotary_dim,
                      TableLayoutName table_layout, int64_t rotary_offset, nb::handle out,
                      ThreadCount threads, const Name& isa, std::string_view direction);

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_ROPE_H_
