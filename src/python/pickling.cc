#include "python/pickling.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <type_traits>
#include <utility>

namespace simdrope::python {
namespace {

// Calls visit(key, field) for each field that came from a config.
template <class AnyRope, class Visit>
void ForEachConfigField(AnyRope& rope, Visit visit) {
  visit("heads", rope.heads);
  visit("kv_heads", rope.kv_heads);
  visit("softmax_multiplier", rope.softmax_multiplier);
  visit("query_scale_beta", rope.query_scale_beta);
  visit("query_scale_period", rope.query_scale_period);
  visit("query_scale_offset", rope.query_scale_offset);
  visit("layer_types", rope.layer_types);
}

nb::dict MakePlanState(const Rope& rope) {
  const Plan& plan = rope.plan;
  const int64_t pairs = plan.rotary_dim() / 2;
  nb::dict state;
  state["pairing"] = NameOf(plan.pairing());
  state["frequencies"] = std::vector(plan.frequencies(), plan.frequencies() + pairs);
  state["axes"] = std::vector(plan.axis_of_pair(), plan.axis_of_pair() + pairs);
  state["axis_count"] = plan.axis_count();
  state["amplitude"] = plan.amplitude();
  state["max_length"] = plan.max_length();
  state["isa"] = rope.requested_isa;
  state["head_dim"] = rope.head_dim;
  state["rotary_offset"] = rope.rotary_offset;
  return state;
}

}  // namespace

nb::dict StateOf(const Rope& rope) {
  nb::dict state = MakePlanState(rope);
  ForEachConfigField(rope, [&](const char* key, const auto& field) { state[key] = field; });
  return state;
}

void Restore(nb::pointer_and_handle<Rope> rope, const nb::dict& state) {
  const auto frequencies = nb::cast<std::vector<double>>(state["frequencies"]);
  const auto axis_of_pair = nb::cast<std::vector<uint8_t>>(state["axes"]);
  if (axis_of_pair.size() != frequencies.size())
    ThrowValueError("the pickled Rope has different numbers of frequencies and axes");
  const Axes axes = PerPairAxes(axis_of_pair.data(), nb::cast<int>(state["axis_count"]));
  Settings settings = SettingsOf(2 * static_cast<int64_t>(frequencies.size()),
                                 PairingNamed(nb::cast<std::string>(state["pairing"])), 0);
  settings.frequencies = frequencies.data();
  settings.axes = &axes;
  settings.amplitude = nb::cast<double>(state["amplitude"]);
  settings.max_length = nb::cast<int64_t>(state["max_length"]);
  Rope restored(settings, nb::cast<Name>(state["isa"]), nb::cast<int64_t>(state["head_dim"]),
                nb::cast<int64_t>(state["rotary_offset"]));
  ForEachConfigField(restored, [&](const char* key, auto& field) {
    if (state.contains(key)) field = nb::cast<std::decay_t<decltype(field)>>(state[key]);
  });
  new (rope.p) Rope(std::move(restored));
  AttachPlanJson(rope);
}

void AttachPlanJson(nb::pointer_and_handle<Rope> rope) {
  rope.h.attr("_plan") = nb::module_::import_("json").attr("dumps")(MakePlanState(*rope.p));
}

}  // namespace simdrope::python
