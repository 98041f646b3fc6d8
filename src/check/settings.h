#ifndef SIMDROPE_CHECK_SETTINGS_H_
#define SIMDROPE_CHECK_SETTINGS_H_

#include "common/error.h"
#include "plan/frequencies.h"
#include "simdrope/simdrope.h"

namespace simdrope {

bool CheckSettings(const simdrope_settings* settings, ErrorContext& error_context);

// Settings that are each in range can still combine into a frequency or an amplitude that is not.
bool CheckScaledFrequencies(const simdrope_settings& settings, const ScaledFrequencies& scaled,
                            ErrorContext& error_context);

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_SETTINGS_H_
