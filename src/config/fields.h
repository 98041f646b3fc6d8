// Typed access to JSON, in which null is the same as absent.
#ifndef SIMDROPE_CONFIG_FIELDS_H_
#define SIMDROPE_CONFIG_FIELDS_H_

#include <json/json.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "simdrope/simdrope.h"

namespace simdrope::config {

// A user may follow the message's advice without reading the model's code. The message must
// therefore never suggest editing the file, which could produce a plan that does not match the
// model.
struct ConfigError : std::runtime_error {
  explicit ConfigError(const std::string& message, simdrope_status code = SIMDROPE_INVALID_ARGUMENT)
      : std::runtime_error(message), status(code) {}

  simdrope_status status;
};

inline constexpr const char* kManualSettingsAdvice =
    "Specify the plan's settings manually, from the model's source code";

// Formats `value` as single-line JSON for an error message, truncated to 60 characters.
std::string FormatValue(const Json::Value& value);
std::string FormatNames(const std::vector<std::string>& names);

// A JSON value, and its key for error messages.
class Field {
 public:
  Field() = default;
  Field(const Json::Value& object, const std::string& key);
  // For a value that does not come from the file, such as a default.
  static Field FromNumber(const std::string& key, double number);

  explicit operator bool() const { return !value_->isNull(); }
  Field OrElse(const Field& other) const { return *this ? *this : other; }
  const Json::Value& value() const { return *value_; }
  const std::string& key() const { return key_; }
  Field GetElement(Json::ArrayIndex index) const;

  // Each throws ConfigError if the value is absent or has another type.
  double AsNumber() const;
  int64_t AsPositiveInt() const;  // below 2^31
  bool AsBool() const;
  std::string AsString() const;
  std::vector<double> AsNumbers() const;

  double AsNumberOr(double fallback) const { return *this ? AsNumber() : fallback; }
  bool AsBoolOr(bool fallback) const { return *this ? AsBool() : fallback; }

  // ThrowInvalid is for an incorrect or missing value. ThrowUnsupported is for a value that may be
  // correct, but that the reader cannot interpret.
  [[noreturn]] void ThrowInvalid(const std::string& reason) const;
  [[noreturn]] void ThrowUnsupported(const std::string& reason) const;

 private:
  const Json::Value* value_ = &Json::Value::nullSingleton();
  std::shared_ptr<const Json::Value> owned_;
  std::string key_;
};

// Returns the first of `keys` that `object` has, or else an absent field named keys[0].
template <class Keys = std::initializer_list<const char*>>
Field FindFirstField(const Json::Value& object, const Keys& keys) {
  for (const char* key : keys) {
    if (key != nullptr && Field(object, key)) return {object, key};
  }
  return {object, *std::begin(keys)};
}

// True if `key` is present with an explicit null value.
bool IsNull(const Json::Value& object, const std::string& key);

// Like operator==, but compares numbers by value: 4 equals 4.0.
bool AreEqual(const Json::Value& a, const Json::Value& b);

void CopyNonNullMembers(Json::Value& target, const Json::Value& source);

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_FIELDS_H_
