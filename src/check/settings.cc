#include "check/settings.h"

#include <cmath>

#include "common/enum_checks.h"
#include "plan/phase_increments.h"
#include "plan/scaling.h"

namespace simdrope {
namespace {

bool CheckScaling(const simdrope_settings& settings, ErrorContext& error_context) {
  if (!CheckStruct(settings.scaling, "settings.scaling", "simdrope_scaling_of", error_context))
    return false;
  if (!CheckEnum<SIMDROPE_LINEAR, SIMDROPE_NTK, SIMDROPE_DYNAMIC_NTK, SIMDROPE_YARN,
                 SIMDROPE_LONGROPE, SIMDROPE_LLAMA3, SIMDROPE_PROPORTIONAL>(
          "settings.scaling.rule", settings.scaling->rule, error_context)) {
    return false;
  }
  const InvalidField invalid_field = FindInvalidField(*settings.scaling, settings.base,
                                                      static_cast<size_t>(settings.rotary_dim / 2));
  return invalid_field.name == nullptr ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "settings.%s is %g; it must be %s",
                                         invalid_field.name, invalid_field.value,
                                         invalid_field.requirement);
}

bool CheckAxes(const simdrope_axes& axes, int64_t pair_count, ErrorContext& error_context) {
  if (!CheckStruct(&axes, "settings.axes", "simdrope_axes_of", error_context)) return false;
  if (!CheckEnum<SIMDROPE_BLOCKS, SIMDROPE_ROUND_ROBIN, SIMDROPE_AXIAL, SIMDROPE_PER_PAIR>(
          "settings.axes.layout", axes.layout, error_context)) {
    return false;
  }
  if (axes.count < 1 || axes.count > SIMDROPE_MAX_AXES) {
    if (axes.count > 0) error_context.status = SIMDROPE_UNSUPPORTED;
    SetErrorMessage(error_context, "settings.axes.count is %d; it must be from 1 to %d", axes.count,
                    SIMDROPE_MAX_AXES);
    return false;
  }
  if (axes.layout == SIMDROPE_PER_PAIR) {
    if (axes.axis_of_pair == nullptr)
      return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "settings.axes.axis_of_pair is null");
    for (int64_t pair = 0; pair < pair_count; ++pair) {
      if (axes.axis_of_pair[pair] < axes.count) continue;
      return SIMDROPE_INVALID_ARGUMENT_ERROR(
          error_context, "settings.axes.axis_of_pair[%" PRId64 "] is %d, but axes.count is %d",
          pair, axes.axis_of_pair[pair], axes.count);
    }
    return true;
  }
  int64_t total = 0;
  for (int axis = 0; axis < axes.count; ++axis) {
    total += axes.sections[axis];
    if (axes.sections[axis] >= 0) continue;
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           "settings.axes.sections[%d] is %d, which is negative",
                                           axis, axes.sections[axis]);
  }
  return total == pair_count ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                         "settings.axes.sections add up to %" PRId64
                                         ", but there are %" PRId64 " pairs",
                                         total, pair_count);
}

}  // namespace

bool CheckSettings(const simdrope_settings* settings, ErrorContext& error_context) {
  if (!CheckStruct(settings, "settings", "simdrope_settings_of", error_context)) return false;
  if (settings->rotary_dim < 2 || settings->rotary_dim > SIMDROPE_MAX_ROTARY_DIM ||
      settings->rotary_dim % 2 != 0) {
    if (settings->rotary_dim > 0 && settings->rotary_dim % 2 == 0)
      error_context.status = SIMDROPE_UNSUPPORTED;
    SetErrorMessage(error_context,
                    "settings.rotary_dim is %" PRId64 "; it must be even, from 2 to %d",
                    settings->rotary_dim, SIMDROPE_MAX_ROTARY_DIM);
    return false;
  }
  if (!CheckEnum<SIMDROPE_HALF, SIMDROPE_INTERLEAVED>("settings.pairing", settings->pairing,
                                                      error_context)) {
    return false;
  }
  if (settings->max_length < 0) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           "settings.max_length is %" PRId64 ", which is negative",
                                           settings->max_length);
  }
  if (settings->frequencies == nullptr && (!std::isfinite(settings->base) || settings->base <= 0)) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "settings.base is %g; it must be finite and positive", settings->base);
  }
  return (settings->scaling == nullptr || CheckScaling(*settings, error_context)) &&
         (settings->axes == nullptr ||
          CheckAxes(*settings->axes, settings->rotary_dim / 2, error_context));
}

bool CheckScaledFrequencies(const simdrope_settings& settings, const ScaledFrequencies& scaled,
                            ErrorContext& error_context) {
  const char* suffix = settings.scaling != nullptr ? " after scaling" : "";
  // Both the amplitude and its inverse must be representable as floats.
  if (std::isnan(scaled.amplitude) || scaled.amplitude < 1e-30 || scaled.amplitude > 1e30) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "settings.amplitude is %g%s; it must be from 1e-30 to 1e30",
        scaled.amplitude, suffix);
  }
  for (size_t i = 0; i < scaled.frequencies.size(); ++i) {
    if (std::fabs(scaled.frequencies[i]) <= kMaxFrequency) continue;
    SetErrorMessage(error_context,
                    "frequencies[%zu] is %g%s; it must be finite, and at most 2^30 in magnitude", i,
                    scaled.frequencies[i], suffix);
    if (settings.frequencies != nullptr) return SIMDROPE_PREPEND_ERROR(error_context, "settings.");
    return SIMDROPE_PREPEND_ERROR(error_context, "settings.base is %g, so ", settings.base);
  }
  return true;
}

}  // namespace simdrope
