#include "ggml/node_error.h"

#include <cctype>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "ggml/ggml_api.h"

namespace simdrope::ggml {

Description DescribeNode(const GgmlTensor& node) {
  Description description;
  std::snprintf(description.text, sizeof description.text, "%s `%s`", GetGgmlApi().op_name(node.op),
                node.name);
  for (char* letter = description.text; *letter != ' '; ++letter)
    *letter = static_cast<char>(std::tolower(*letter));
  return description;
}

Description DescribeLayout(const GgmlTensor& tensor) {
  Description description;
  std::snprintf(description.text, sizeof description.text,
                "%s, ne [%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64
                "], nb [%zu, %zu, %zu, %zu]",
                GetGgmlApi().type_name(tensor.type), tensor.ne[0], tensor.ne[1], tensor.ne[2],
                tensor.ne[3], tensor.nb[0], tensor.nb[1], tensor.nb[2], tensor.nb[3]);
  return description;
}

void NodeError::Format(const GgmlTensor& node, const char* format, ...) {
  static_assert(sizeof(Description) + 2 < sizeof output_->message);
  const auto prefix_length = static_cast<size_t>(
      std::snprintf(output_->message, sizeof output_->message, "%s: ", DescribeNode(node).text));
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(output_->message + prefix_length, sizeof output_->message - prefix_length, format,
                 arguments);
  va_end(arguments);
  reason_ = format;
}

void NodeError::SetLibraryMessage(const GgmlTensor& node, const char* library_message) {
  if (!enabled()) return;
  Format(node, "%s", library_message);
  reason_ = message() + std::strlen(DescribeNode(node).text);
}

}  // namespace simdrope::ggml
