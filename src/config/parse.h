#ifndef SIMDROPE_CONFIG_PARSE_H_
#define SIMDROPE_CONFIG_PARSE_H_

#include <json/json.h>

#include <string_view>

namespace simdrope::config {

// Throws ConfigError if `text` is not a JSON object, or exceeds the size or nesting limit.
Json::Value ParseObject(std::string_view text);

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_PARSE_H_
