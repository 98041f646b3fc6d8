// Parses the string values of options such as `pairing` and `direction`.
#ifndef SIMDROPE_PYTHON_OPTION_NAMES_H_
#define SIMDROPE_PYTHON_OPTION_NAMES_H_

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "simdrope/simdrope.hpp"

namespace simdrope::python {

using OptionalString = std::optional<std::string>;

// Returns the index of `value` in `choices`. Raises ValueError if it is not one of them.
int ParseOptionIndex(const char* parameter_name, std::string_view value,
                     std::initializer_list<const char*> choices);

simdrope_pairing ParsePairing(const std::string& name);
const char* GetPairingName(simdrope_pairing pairing);

// Returns the default options, with the direction that `direction` names.
inline Options MakeOptions(std::string_view direction) {
  Options options;
  options.direction = static_cast<Direction>(
      kForward + ParseOptionIndex("direction", direction, {"forward", "inverse", "transpose"}));
  return options;
}

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_OPTION_NAMES_H_
