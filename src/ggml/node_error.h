// Error messages that explain why a node is left to ggml.
#ifndef SIMDROPE_GGML_NODE_ERROR_H_
#define SIMDROPE_GGML_NODE_ERROR_H_

#include <cinttypes>

#include "compiler.h"
#include "ggml/abi.h"
#include "simdrope/simdrope.h"

namespace simdrope::ggml {

// Part of a message. Its size is fixed, so that reporting an error never allocates.
struct Description {
  char text[256];
};

// The node's operation and name, such as "set_rows `cache_v_l0`".
Description DescribeNode(const GgmlTensor& node);

// Such as "f16, ne [64, 2, 1, 1], nb [2, 128, 256, 256]".
Description DescribeLayout(const GgmlTensor& tensor);

// Writes messages of the form "set_rows `cache_v_l0`: ne[0] (96) is not ...".
class NodeError {
 public:
  // `output` is null if no message is needed.
  explicit NodeError(simdrope_error* output) : output_(output) {}

  bool enabled() const { return output_ != nullptr; }

  // Requires enabled(). Call it through SIMDROPE_NODE_ERROR.
  SIMDROPE_COLD SIMDROPE_PRINTF(3) void Format(const GgmlTensor& node, const char* format, ...);

  // Reports an error message of the core library as that of `node`. Does nothing unless enabled().
  void SetLibraryMessage(const GgmlTensor& node, const char* library_message);

  // These two require that a message has been written.
  const char* message() const { return output_->message; }
  // Identifies the check that failed, whichever node failed it: the message's format string, or the
  // core library's message.
  const char* reason() const { return reason_; }

 private:
  simdrope_error* output_;
  const char* reason_ = "";
};

// Reports an error, and evaluates to false. Chains are matched for every token, so the arguments
// are evaluated only if `error` is enabled.
#define SIMDROPE_NODE_ERROR(error, node, ...) \
  ((error).enabled() ? (error).Format(node, __VA_ARGS__) : void(), false)

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_NODE_ERROR_H_
