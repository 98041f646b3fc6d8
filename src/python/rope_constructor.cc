#include "python/rope_constructor.h"

#include <algorithm>

#include "python/pickling.h"

namespace simdrope::python {
namespace {

Axes MakeAxes(const std::string& name, const std::vector<int>& sections) {
  const int index = ParseOptionIndex("layout", name, {"blocks", "round_robin", "axial"});
  Axes axes =
      simdrope_axes_of(static_cast<simdrope_axis_layout>(SIMDROPE_BLOCKS + index), 0, 0, 0, 0);
  axes.count = static_cast<int>(sections.size());
  std::copy_n(sections.begin(), std::min(axes.count, SIMDROPE_MAX_AXES), axes.sections);
  return axes;
}

}  // namespace

void InitRope(nb::pointer_and_handle<Rope> self, int64_t head_dim, const std::string& pairing,
              std::optional<double> base, std::optional<int64_t> rotary_dim,
              const OptionalString& isa,
              const std::optional<nb::typed<nb::iterable, double>>& frequencies, double amplitude,
              int64_t rotary_offset, const std::optional<std::vector<uint8_t>>& axes,
              const OptionalString& layout_name, const std::vector<int>& sections,
              const OwnedScaling* owned_scaling, std::optional<int64_t> max_length) {
  std::vector<double> frequency_values;
  if (frequencies) {
    if (base) {
      ThrowValueError("`base` must be None if `frequencies` is set, but is " +
                      FormatRepr(nb::float_(*base)));
    }
    for (const nb::handle frequency : *frequencies)
      frequency_values.push_back(nb::cast<double>(nb::float_(frequency)));
    rotary_dim = rotary_dim.value_or(2 * frequency_values.size());
  }
  Settings settings = simdrope_settings_of(
      rotary_dim.value_or(head_dim - std::clamp<int64_t>(rotary_offset, 0, INT32_MAX)),
      ParsePairing(pairing), base.value_or(10000));
  const auto require_one_per_pair = [&](const char* name, size_t count) {
    if (2 * static_cast<int64_t>(count) == settings.rotary_dim) return;
    ThrowValueError(QuoteName(name) + " must have one value for each pair, but has " +
                    std::to_string(count) + " values, and `rotary_dim` is " +
                    std::to_string(settings.rotary_dim));
  };
  if (frequencies) require_one_per_pair("frequencies", frequency_values.size());
  settings.frequencies = frequency_values.empty() ? nullptr : frequency_values.data();
  settings.amplitude = amplitude;
  settings.max_length = max_length.value_or(0);
  const Scaling scaling =
      owned_scaling != nullptr ? owned_scaling->MakeScaling(settings.rotary_dim) : Scaling{};
  if (owned_scaling != nullptr) settings.scaling = &scaling;
  Axes layout = simdrope_axes_of(SIMDROPE_PER_PAIR, 0, 0, 0, 0);
  if (axes) {
    require_one_per_pair("axes", axes->size());
    layout.count = axes->empty() ? 1 : 1 + *std::max_element(axes->begin(), axes->end());
    layout.axis_of_pair = axes->data();
    settings.axes = &layout;
  }
  if (layout_name || !sections.empty()) {
    if (axes) {
      ThrowValueError("`axes` must be None if `layout` or `sections` is set, but has " +
                      std::to_string(axes->size()) + " values");
    }
    if (!layout_name) {
      ThrowValueError("`sections` has " + std::to_string(sections.size()) +
                      " values, but `layout` is None");
    }
    layout = MakeAxes(*layout_name, sections);
    settings.axes = &layout;
  }
  new (self.p) Rope(settings, isa, head_dim, rotary_offset);
  AttachPlanJson(self);
}

}  // namespace simdrope::python
