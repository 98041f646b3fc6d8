// What the adapter prints. SIMDROPE_GGML_LOG=1 adds a summary when the process exits.
#ifndef SIMDROPE_GGML_LOG_H_
#define SIMDROPE_GGML_LOG_H_

#include <string>

#include "ggml/node_error.h"

namespace simdrope::ggml {

// kQuiet is SIMDROPE_GGML_LOG=0, which leaves only the warnings.
enum class LogLevel { kQuiet, kDefault, kSummary };

LogLevel GetLogLevel();

// These throw std::bad_alloc.

// Prints each distinct message once per process.
void PrintOnce(const std::string& message);

// Both count a chain or a node for the summary. Those with the same description that fail the same
// check share a line, which has the first one's message.
void RecordTaken(const std::string& description);
void RecordDeclined(const std::string& description, const NodeError& error);

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_LOG_H_
