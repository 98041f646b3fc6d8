#include "config/fields.h"

#include <algorithm>
#include <cmath>
#include <memory>

namespace simdrope::config {

std::string FormatValue(const Json::Value& value) {
  constexpr size_t kMaxCharCount = 60;
  Json::StreamWriterBuilder builder;
  builder["indentation"] = "";
  builder["precision"] = 12;
  builder["useSpecialFloats"] = true;
  const std::string text = Json::writeString(builder, value);
  return text.size() <= kMaxCharCount ? text : text.substr(0, kMaxCharCount) + "...";
}

std::string FormatNames(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + FormatValue(name);
  return text;
}

Field::Field(const Json::Value& object, const std::string& key) : key_(key) {
  if (object.isObject()) value_ = &object[key];
}

Field Field::FromNumber(const std::string& key, double number) {
  Field field;
  field.owned_ = std::make_shared<const Json::Value>(number);
  field.value_ = field.owned_.get();
  field.key_ = key;
  return field;
}

Field Field::GetElement(Json::ArrayIndex index) const {
  Field element;
  element.value_ = &value()[index];
  element.key_ = key_ + "[" + std::to_string(index) + "]";
  return element;
}

void Field::ThrowInvalid(const std::string& reason) const {
  if (!*this)
    throw ConfigError("the config has no " + FormatValue(key_) + ", and it has no default. " +
                      kManualSettingsAdvice);
  throw ConfigError(FormatValue(key_) + " is " + FormatValue(value()) + "; " + reason);
}

void Field::ThrowUnsupported(const std::string& reason) const {
  throw ConfigError(FormatValue(key_) + " is " + FormatValue(value()) + "; " + reason + ". " +
                        kManualSettingsAdvice,
                    SIMDROPE_UNSUPPORTED);
}

double Field::AsNumber() const {
  if (!value().isDouble() || !std::isfinite(value().asDouble()))
    ThrowInvalid("it must be a finite number");
  return value().asDouble();
}

int64_t Field::AsPositiveInt() const {
  if (!value().isInt() || value().asInt() < 1)
    ThrowInvalid("it must be a positive integer below 2^31");
  return value().asInt();
}

bool Field::AsBool() const {
  if (!value().isBool()) ThrowInvalid("it must be true or false");
  return value().asBool();
}

std::string Field::AsString() const {
  if (!value().isString()) ThrowInvalid("it must be a string");
  return value().asString();
}

std::vector<double> Field::AsNumbers() const {
  if (!value().isArray()) ThrowInvalid("it must be a list of numbers");
  std::vector<double> numbers(value().size());
  for (Json::ArrayIndex i = 0; i < numbers.size(); ++i) numbers[i] = GetElement(i).AsNumber();
  return numbers;
}

bool IsNull(const Json::Value& object, const std::string& key) {
  return object.isObject() && object.isMember(key) && object[key].isNull();
}

bool AreEqual(const Json::Value& a, const Json::Value& b) {
  if (a.isDouble() && b.isDouble()) return a.asDouble() == b.asDouble();
  if (a.isArray() && b.isArray())
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), AreEqual);
  return a == b;
}

void CopyNonNullMembers(Json::Value& target, const Json::Value& source) {
  if (!source.isObject()) return;
  for (auto member = source.begin(); member != source.end(); ++member) {
    if (!member->isNull()) target[member.name()] = *member;
  }
}

}  // namespace simdrope::config
