// Defines simdrope._native. simdrope/_rope.py wraps the private methods, to dispatch to PyTorch ops
// when necessary.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/attention.h"
#include "python/errors.h"
#include "python/free_functions.h"
#include "python/from_config.h"
#include "python/numpy_interop.h"
#include "python/pickling.h"
#include "python/rope.h"
#include "python/rope_constructor.h"
#include "python/scaling.h"

namespace simdrope::python {
namespace {

using namespace nb::literals;

template <class T>
auto CopyPerPairValues(const Rope& rope, const T* values) {
  const auto pair_count = static_cast<size_t>(rope.plan.rotary_dim() / 2);
  return nb::ndarray<nb::numpy, const T>(values, {pair_count}).cast(nb::rv_policy::copy);
}

template <class T>
nb::class_<T> DefineLayerAttributes(nb::class_<T> type) {
  return type.def_ro("heads", &T::head_count, "The config's query head count, or None.")
      .def_ro("kv_heads", &T::kv_head_count, "The config's key and value head count, or None.")
      .def_ro("softmax_multiplier", &T::softmax_multiplier,
              "The factor to apply to 1/sqrt(head_dim), for DeepSeek's YaRN.")
      .def_ro(
          "query_scale_beta", &T::query_scale_beta,
          "The caller multiplies the query at position p by 1 + beta * ln(1 + floor((p + offset) / "
          "period)).")
      .def_ro("query_scale_period", &T::query_scale_period)
      .def_ro("query_scale_offset", &T::query_scale_offset);
}

}  // namespace

NB_MODULE(_native, module) {
  ImportNumpy();
  // Other libraries keep objects alive past interpreter exit, which nanobind would report as leaks.
  nb::set_leak_warnings(false);
  module.attr("__version__") = simdrope_version();
  module.def("available_isas", AvailableIsas,
             "The names of the ISAs that this CPU can run, best first.");

  DefineScaling(module);
  DefineAttention(module);

  nb::exception<NoRope>(module, "NoRope", PyExc_ValueError).doc() =
      "The layer, or the whole model, has no RoPE.";

  DefineLayerAttributes(nb::class_<ModelLayer>(module, "Layer", "One layer of a config."))
      .def_ro("rope", &ModelLayer::rope, "None if the layer does not rotate.");
  module.def("layers", ReadLayers, "type"_a, "path_or_dict"_a.none(), "seq_len"_a.none(),
             "pairing"_a.none(), "rotary_width"_a.none(), "isa"_a.none());
  module.def("from_config", MakeRopeFromConfig, "type"_a, "path_or_dict"_a.none(),
             "layer_type"_a.none(), "seq_len"_a.none(), "layer"_a.none(), "pairing"_a.none(),
             "rotary_width"_a.none(), "isa"_a.none());

  DefineLayerAttributes(nb::class_<Rope>(module, "RopeBase", nb::dynamic_attr()))
      .def(
          "__init__", InitRope, "head_dim"_a, nb::kw_only(), "pairing"_a, "base"_a = nb::none(),
          "rotary_dim"_a = nb::none(), "isa"_a = nb::none(), "frequencies"_a = nb::none(),
          "amplitude"_a = 1.0, "rotary_offset"_a = 0, "axes"_a = nb::none(),
          "layout"_a = nb::none(), "sections"_a = std::vector<int>(), "scaling"_a = nb::none(),
          "max_length"_a = nb::none(),
          R"(`pairing` is "half" or "interleaved". Pair i has the frequency base^(-2i/rotary_dim), unless
`frequencies` is set. `base` defaults to 10000. For several position axes, pass either `sections`
(each axis's pair count) with their `layout`, or `axes` (each pair's axis). A position of
`max_length` or more is an error.)")
      .def("_apply", &Rope::Apply, "x"_a.none(), "offset"_a.none(), "positions"_a.none(),
           "out"_a.none(), "threads"_a.none(), "direction"_a)
      .def("_apply_all", &Rope::ApplyAll, "operands"_a, "offset"_a.none(), "positions"_a.none(),
           "cos"_a.none(), "sin"_a.none(), "table_layout"_a.none(), "threads"_a.none(),
           "direction"_a, "keep_in_cache"_a)
      .def("_apply_in_layer", &Rope::ApplyInLayer, "q"_a, "k"_a, "cos"_a, "sin"_a,
           "table_layout"_a.none(), "heads_first"_a, "q_norm"_a.none(), "k_norm"_a.none())
      .def("_shift", &Rope::Shift, "k"_a.none(), "delta"_a, "out"_a.none(), "threads"_a.none(),
           "hadamard"_a.none())
      .def("table", &Rope::MakeTable, "positions"_a, nb::kw_only(), "dtype"_a = "float32",
           "Returns cos and sin times the amplitude, each shaped [..., positions, pairs]. They are "
           "tensors if `positions` is a tensor, and otherwise NumPy arrays.")
      .def("__getstate__", GetRopeState)
      .def("__setstate__", RestoreRope)
      .def("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return nb::borrow(self); })
      .def_prop_ro(
          "frequencies",
          [](const Rope& rope) { return CopyPerPairValues(rope, rope.plan.frequencies()); },
          "Each pair's radians per position.")
      .def_prop_ro(
          "axes",
          [](const Rope& rope) { return CopyPerPairValues(rope, rope.plan.axis_of_pair()); },
          "Each pair's position axis.")
      .def_prop_ro("amplitude", [](const Rope& rope) { return rope.plan.amplitude(); })
      .def_prop_ro("pairing", [](const Rope& rope) { return GetPairingName(rope.plan.pairing()); })
      .def_prop_ro("rotary_dim", [](const Rope& rope) { return rope.plan.rotary_dim(); })
      .def_prop_ro("isa", [](const Rope& rope) { return rope.plan.isa(); })
      .def_prop_ro(
          "max_length",
          [](const Rope& rope) {
            return rope.plan.max_length() != 0 ? std::optional(rope.plan.max_length())
                                               : std::nullopt;
          },
          "The first position that is rejected, if the frequencies depend on a length.")
      .def_ro("head_dim", &Rope::head_dim)
      .def_ro("rotary_offset", &Rope::rotary_offset)
      .def_ro("layer_types", &Rope::layer_types, "The config's layer types that have RoPE.");

  module.def("apply_all", ApplyWithoutRotation, "operands"_a, "threads"_a.none(), "isa"_a.none(),
             "keep_in_cache"_a);
  module.def("apply_table", ApplyTable, "x"_a, "cos"_a, "sin"_a, "positions"_a.none(), "pairing"_a,
             "rotary_dim"_a.none(), "table_layout"_a.none(), "rotary_offset"_a, "out"_a.none(),
             "threads"_a.none(), "isa"_a.none(), "direction"_a);
}

}  // namespace simdrope::python
