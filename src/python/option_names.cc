#include "python/option_names.h"

#include <algorithm>

#include "python/errors.h"

namespace simdrope::python {

int ParseOptionIndex(const char* parameter_name, std::string_view value,
                     std::initializer_list<const char*> choices) {
  const auto* match = std::find(choices.begin(), choices.end(), value);
  if (match != choices.end()) return static_cast<int>(match - choices.begin());
  std::string message = QuoteName(parameter_name) + " must be ";
  for (const auto* choice = choices.begin(); choice != choices.end(); ++choice) {
    if (choice != choices.begin()) message += choice + 1 == choices.end() ? " or " : ", ";
    message += '"' + std::string(*choice) + '"';
  }
  ThrowValueError(message + ", but is \"" + std::string(value) + '"');
}

simdrope_pairing ParsePairing(const std::string& name) {
  return ParseOptionIndex("pairing", name, {"half", "interleaved"}) == 0 ? kHalf : kInterleaved;
}

const char* GetPairingName(simdrope_pairing pairing) {
  return pairing == kHalf ? "half" : "interleaved";
}

}  // namespace simdrope::python
