#include "config/parse.h"

#include <algorithm>
#include <charconv>
#include <memory>
#include <string>

#include "config/fields.h"
#include "simdrope/config.h"

namespace simdrope::config {
namespace {

size_t FindEndOfDigits(std::string_view text, size_t start_index) {
  return std::min(text.find_first_not_of("0123456789", start_index), text.size());
}

// The length of the string or comment that `text` starts with, else 1.
size_t GetTokenLength(std::string_view text) {
  const auto find_end_offset = [&](std::string_view terminator) {
    return std::min(text.find(terminator, 2), text.size()) + terminator.size();
  };
  if (text.substr(0, 2) == "//") return std::min(text.find_first_of("\r\n"), text.size());
  if (text.substr(0, 2) == "/*") return find_end_offset("*/");
  size_t length = 1;
  if (text[0] != '"') return length;
  while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2U : 1U;
  return length + 1;
}

// Rewrites 2.5 as 25e-1. JsonCpp 1.9.5 and older parse numbers with the global locale, in which "."
// may end the number or be the thousands separator.
std::string RemoveDecimalPoints(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const bool is_fraction = text[0] == '.' && !result.empty() && result.back() >= '0' &&
                             result.back() <= '9' && FindEndOfDigits(text, 1) > 1;
    size_t length =
        is_fraction ? FindEndOfDigits(text, 1) : std::min(GetTokenLength(text), text.size());
    if (!is_fraction) {
      result += text.substr(0, length);
    } else {
      const std::string_view digits = text.substr(1, length - 1);
      int exponent = 0;
      if (text.substr(length, 1) == "e" || text.substr(length, 1) == "E") {
        const char* exponent_begin =
            text.data() + length + (text.substr(length + 1, 1) == "+" ? 2 : 1);
        const auto [exponent_end, error_code] =
            std::from_chars(exponent_begin, text.data() + text.size(), exponent);
        if (error_code == std::errc()) length = static_cast<size_t>(exponent_end - text.data());
      }
      // The last e ends the number, so a malformed exponent that follows is still an error.
      result.append(digits).append("e").append(
          std::to_string(exponent - static_cast<int64_t>(digits.size())));
    }
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace

Json::Value ParseObject(std::string_view text) {
  if (text.size() > SIMDROPE_MAX_CONFIG_BYTES)
    throw ConfigError("the config has " + std::to_string(text.size()) +
                      " bytes; the maximum is 16 MiB");
  Json::CharReaderBuilder builder;
  builder["allowSpecialFloats"] = true;  // Python writes them
  builder["skipBom"] = true;
  builder["failIfExtra"] = true;
  builder["collectComments"] = false;
  builder["stackLimit"] = 64;
  const std::string normalized_text = RemoveDecimalPoints(text);
  Json::Value root;
  std::string errors;
  try {
    const std::unique_ptr<Json::CharReader> reader(builder.newCharReader());
    if (reader->parse(normalized_text.data(), normalized_text.data() + normalized_text.size(),
                      &root, &errors) &&
        root.isObject())
      return root;
  } catch (const Json::Exception&) {
    throw ConfigError("the config exceeds the nesting limit of 64 levels");
  }
  if (text.find('{') == std::string_view::npos)
    errors = "Is it empty, or a path in place of a file's text?";
  std::replace(errors.begin(), errors.end(), '\n', ' ');
  throw ConfigError("the config is not a JSON object in UTF-8. " + errors);
}

}  // namespace simdrope::config
