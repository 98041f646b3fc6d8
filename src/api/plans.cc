// The entry points that create and query a plan.
#include <new>
#include <utility>

#include "check/isa_name.h"
#include "check/settings.h"
#include "common/error.h"
#include "isa/isa.h"
#include "plan/frequencies.h"
#include "plan/plan.h"
#include "simdrope/simdrope.h"

namespace simdrope {
namespace {

simdrope_status CreatePlan(const simdrope_settings* settings, simdrope_plan*& plan,
                           ErrorContext& error_context) {
  if (!CheckSettings(settings, error_context)) return error_context.status;
  ScaledFrequencies scaled = ComputeScaledFrequencies(*settings);
  if (!CheckScaledFrequencies(*settings, scaled, error_context)) return error_context.status;
  const Isa* isa = FindIsa("settings.isa", settings->isa, error_context);
  if (isa == nullptr) return error_context.status;
  plan = new simdrope_plan(*settings, std::move(scaled), *isa);
  return SIMDROPE_OK;
}

}  // namespace
}  // namespace simdrope

const char* simdrope_version() { return SIMDROPE_VERSION; }

const simdrope_isa* simdrope_isa_at(size_t index) {
  const simdrope::Isa* isa = simdrope::GetIsa(index);
  return isa != nullptr ? &isa->info : nullptr;
}

simdrope_status simdrope_plan_create(const simdrope_settings* settings, simdrope_plan** plan,
                                     simdrope_error* error) {
  simdrope::ErrorContext error_context{error};
  if (plan == nullptr) {
    simdrope::SetErrorMessage(error_context, "plan is null");
    return SIMDROPE_INVALID_ARGUMENT;
  }
  *plan = nullptr;
  try {
    return simdrope::CreatePlan(settings, *plan, error_context);
  } catch (const std::bad_alloc&) {
    simdrope::SetErrorMessage(error_context, "out of memory for a plan");
    return SIMDROPE_OUT_OF_MEMORY;
  }
}

void simdrope_plan_destroy(simdrope_plan* plan) { delete plan; }

const char* simdrope_plan_isa(const simdrope_plan* plan) {
  return plan != nullptr ? plan->isa : nullptr;
}

int64_t simdrope_plan_rotary_dim(const simdrope_plan* plan) {
  return plan != nullptr ? static_cast<int64_t>(2 * plan->pair_count) : 0;
}

simdrope_pairing simdrope_plan_pairing(const simdrope_plan* plan) {
  return plan != nullptr ? plan->pairing : simdrope_pairing{};
}

const double* simdrope_plan_frequencies(const simdrope_plan* plan) {
  return plan != nullptr ? plan->frequencies.data() : nullptr;
}

double simdrope_plan_amplitude(const simdrope_plan* plan) {
  return plan != nullptr ? plan->amplitude : 0;
}

int simdrope_plan_axis_count(const simdrope_plan* plan) {
  return plan != nullptr ? plan->axis_count : 0;
}

const uint8_t* simdrope_plan_axis_of_pair(const simdrope_plan* plan) {
  return plan != nullptr ? plan->axis_of_pair.data() : nullptr;
}

int64_t simdrope_plan_max_length(const simdrope_plan* plan) {
  return plan != nullptr ? plan->max_length : 0;
}
