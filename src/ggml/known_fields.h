// ggml adds parameters and sources to its operations over time. A node that uses one which the
// adapter does not know must stay with ggml.
#ifndef SIMDROPE_GGML_KNOWN_FIELDS_H_
#define SIMDROPE_GGML_KNOWN_FIELDS_H_

#include <cstdint>

#include "ggml/ggml_api.h"
#include "ggml/node_error.h"

namespace simdrope::ggml {

struct KnownFields {
  uint32_t param_mask;  // bit i stands for op_params[i]
  int source_count;
};

constexpr KnownFields GetKnownFields(Op op) {
  switch (op) {
    case Op::kNorm:
    case Op::kRmsNorm:
      return {0b1, 1};
    case Op::kScale:
    case Op::kView:
      return {0b11, 1};
    case Op::kAdd:
    case Op::kMul:
    case Op::kCopy:
      return {0, 2};
    case Op::kMulMat:  // two precisions and a hint
      return {0b1011, 2};
    case Op::kSetRows:
      return {0, 3};
    case Op::kRope:
    case Op::kRopeBack:
      return {0xFFFE, 3};
    case Op::kFlashAttention:
      return {0b11111, 6};
    default:
      return {0, 1};
  }
}

inline bool CheckFieldsAreKnown(const GgmlTensor& node, NodeError& error) {
  const KnownFields known = GetKnownFields(GetOp(node));
  for (int i = 0; i < kMaxParamCount; ++i) {
    if (node.op_params[i] != 0 && (known.param_mask >> i & 1) == 0)
      return SIMDROPE_NODE_ERROR(error, node, "op_params[%d] (%d) is unknown to simdrope", i,
                                 node.op_params[i]);
  }
  for (int i = known.source_count; i < kMaxSourceCount; ++i) {
    if (node.src[i] != nullptr)
      return SIMDROPE_NODE_ERROR(error, node, "src[%d] (`%s`) is unknown to simdrope", i,
                                 node.src[i]->name);
  }
  return (node.flags & ~kKnownFlags) == 0 ||
         SIMDROPE_NODE_ERROR(error, node, "flags (%d) include one that is unknown to simdrope",
                             node.flags);
}

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_KNOWN_FIELDS_H_
