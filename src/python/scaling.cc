#include "python/scaling.h"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <utility>

#include "python/errors.h"
#include "python/option_names.h"

namespace simdrope::python {
namespace {

void InitScaling(OwnedScaling* self, std::string_view name, double factor, int64_t original_length,
                 int64_t length, double attention_factor, double beta_fast, double beta_slow,
                 double mscale, double mscale_all_dim, bool truncate,
                 std::vector<double> short_factors, std::vector<double> long_factors,
                 double low_freq_factor, double high_freq_factor, double proportion) {
  const auto rule = static_cast<simdrope_rule>(
      SIMDROPE_LINEAR + ParseOptionIndex("rule", name,
                                         {"linear", "ntk", "dynamic_ntk", "yarn", "longrope",
                                          "llama3", "proportional"}));
  new (self)
      OwnedScaling{{sizeof(simdrope_scaling), rule, truncate ? 1 : 0, factor, original_length,
                    length, attention_factor, beta_fast, beta_slow, mscale, mscale_all_dim, nullptr,
                    nullptr, low_freq_factor, high_freq_factor, proportion},
                   std::move(short_factors),
                   std::move(long_factors)};
}

}  // namespace

simdrope_scaling OwnedScaling::MakeScaling(int64_t rotary_dim) const {
  const auto pair_count = static_cast<size_t>(rotary_dim / 2);
  if (fields.rule == SIMDROPE_LONGROPE &&
      (short_factors.size() != pair_count || long_factors.size() != pair_count)) {
    ThrowValueError("`short_factors` and `long_factors` must have one value for each of " +
                    std::to_string(pair_count) + " pairs, but have " +
                    std::to_string(short_factors.size()) + " and " +
                    std::to_string(long_factors.size()) + " values");
  }
  simdrope_scaling scaling = fields;
  scaling.short_factors = short_factors.data();
  scaling.long_factors = long_factors.data();
  return scaling;
}

void DefineScaling(nb::module_& module) {
  using namespace nb::literals;
  const simdrope_scaling defaults = simdrope_scaling_of(SIMDROPE_LINEAR, 1, 0);
  nb::class_<OwnedScaling>(module, "Scaling",
                           "A frequency scaling rule that extends a model's context length.")
      .def(
          "__init__", InitScaling, "rule"_a, "factor"_a = defaults.factor, nb::kw_only(),
          "original_length"_a = defaults.original_length, "length"_a = defaults.length,
          "attention_factor"_a = defaults.attention_factor, "beta_fast"_a = defaults.beta_fast,
          "beta_slow"_a = defaults.beta_slow, "mscale"_a = defaults.mscale,
          "mscale_all_dim"_a = defaults.mscale_all_dim, "truncate"_a = defaults.truncate != 0,
          "short_factors"_a = std::vector<double>(), "long_factors"_a = std::vector<double>(),
          "low_freq_factor"_a = defaults.low_freq_factor,
          "high_freq_factor"_a = defaults.high_freq_factor, "proportion"_a = defaults.proportion,
          R"(`rule` is "linear", "ntk", "dynamic_ntk", "yarn", "longrope", "llama3" or "proportional".

The other arguments are the fields of simdrope_scaling. A rule ignores fields that it does not use.)");
}

}  // namespace simdrope::python
