#include "ggml/log.h"

#include <cctype>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <string_view>

namespace simdrope::ggml {
namespace {

class Log {
 public:
  // Never destroyed, because another thread may still compute a graph while the process exits.
  static Log& GetInstance() {
    static Log& instance = *new Log;
    return instance;
  }

  void PrintOnce(const std::string& message) {
    const std::lock_guard lock(mutex_);
    if (printed_messages_.insert(message).second)
      std::fprintf(stderr, "simdrope: %s\n", message.c_str());
  }

  void CountLine(const std::string& key, const std::string& text) {
    const std::lock_guard lock(mutex_);
    if (lines_.empty()) std::atexit([] { GetInstance().PrintSummary(); });
    ++lines_.try_emplace(key, Line{text, 0}).first->second.count;
  }

 private:
  struct Line {
    std::string text;
    int64_t count;
  };

  void PrintSummary() {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, line] : lines_)
      std::fprintf(stderr, "simdrope: %" PRId64 " x %s\n", line.count, line.text.c_str());
  }

  std::mutex mutex_;
  std::set<std::string> printed_messages_;
  std::map<std::string, Line> lines_;
};

// The core library's messages contain sizes and addresses, which can differ between layers.
std::string RemoveNumbers(std::string_view text) {
  std::string result;
  bool is_in_number = false;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    is_in_number = (is_in_number ? std::isalnum(code) : std::isdigit(code)) != 0;
    if (!is_in_number) result += character;
  }
  return result;
}

}  // namespace

LogLevel GetLogLevel() {
  static const LogLevel kLevel = [] {
    const char* value = std::getenv("SIMDROPE_GGML_LOG");
    if (value == nullptr || *value == '\0') return LogLevel::kDefault;
    return std::string_view(value) == "0" ? LogLevel::kQuiet : LogLevel::kSummary;
  }();
  return kLevel;
}

void PrintOnce(const std::string& message) { Log::GetInstance().PrintOnce(message); }

void RecordTaken(const std::string& description) {
  Log::GetInstance().CountLine("took " + description, "took " + description);
}

void RecordDeclined(const std::string& description, const NodeError& error) {
  const std::string prefix = "declined " + description + ": ";
  Log::GetInstance().CountLine(prefix + RemoveNumbers(error.reason()), prefix + error.message());
}

}  // namespace simdrope::ggml
