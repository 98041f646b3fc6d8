#include "ggml/ggml_api.h"

#include <algorithm>
#include <cstring>

namespace simdrope::ggml {
namespace {

constexpr std::pair<const char*, Op> kOpNames[] = {{"NONE", Op::kNone},
                                                   {"ADD", Op::kAdd},
                                                   {"MUL", Op::kMul},
                                                   {"NORM", Op::kNorm},
                                                   {"RMS_NORM", Op::kRmsNorm},
                                                   {"MUL_MAT", Op::kMulMat},
                                                   {"SCALE", Op::kScale},
                                                   {"CPY", Op::kCopy},
                                                   {"RESHAPE", Op::kReshape},
                                                   {"VIEW", Op::kView},
                                                   {"PERMUTE", Op::kPermute},
                                                   {"TRANSPOSE", Op::kTranspose},
                                                   {"SET_ROWS", Op::kSetRows},
                                                   {"ROPE", Op::kRope},
                                                   {"ROPE_BACK", Op::kRopeBack},
                                                   {"FLASH_ATTN_EXT", Op::kFlashAttention}};

// Returns inspect(context, node) for a temporary custom node of 2 x 3 x 4 x 5 floats.
template <class Inspect>
auto InspectCustomNode(const GgmlFunctions& api, CustomFunction callback, Inspect inspect) {
  constexpr int kEveryThread = -1;
  alignas(64) char memory[16384];
  GgmlContext* context = api.init({sizeof memory, memory, /*no_alloc=*/false});
  auto result = inspect(context, *api.custom_4d(context, GgmlType::kF32, 2, 3, 4, 5, nullptr, 0,
                                                callback, kEveryThread, nullptr));
  api.free(context);
  return result;
}

}  // namespace

GgmlApi::GgmlApi(const GgmlFunctions& functions)
    : GgmlFunctions(functions),
      incompatibility_(FindIncompatibility()),
      has_known_tensors_(incompatibility_.empty()) {
  if (has_known_tensors_ && graph_plan == nullptr)
    incompatibility_ = "it does not export ggml_graph_plan";
}

Op GgmlApi::ResolveOp(int32_t number) const {
  const char* name = op_name(number);
  const auto* match =
      std::find_if(std::begin(kOpNames), std::end(kOpNames),
                   [&](const auto& entry) { return std::strcmp(entry.first, name) == 0; });
  const Op op = match != std::end(kOpNames) ? match->second : Op::kOther;
  ops_[number].store(op, std::memory_order_relaxed);
  return op;
}

std::string GgmlApi::FindIncompatibility() const {
#define SIMDROPE_REQUIRE(name, ...)         \
  if ((name) == nullptr)                    \
    return "it does not export ggml_" #name \
           ", so it may be older than "     \
           "0.9.7";
  SIMDROPE_FOR_EACH_BASE_FUNCTION(SIMDROPE_REQUIRE)
#undef SIMDROPE_REQUIRE
  return InspectCustomNode(*this, nullptr, [&](GgmlContext* context, GgmlTensor& node) {
    // These come first, because a wrong `op` would make ggml_op_name read out of bounds.
    if (get_name(&node) != node.name || get_data(&node) != node.data || node.ne[3] != 5 ||
        node.nb[3] != 24 * sizeof(float))
      return "its ggml_tensor has an unknown layout";
    const GgmlTensor& view = *reshape_4d(context, &node, 120, 1, 1, 1);
    if (view.src[0] != &node || view.view_src != &node ||
        std::strcmp(op_name(node.op), "CUSTOM") != 0)
      return "its ggml_tensor has an unknown layout";
    build_forward_expand(new_graph_custom(context, 4, false), &node);
    return node.flags == kComputeFlag
               ? ""
               : "its tensors have unknown flags, so it may be older than 0.9.7";
  });
}

GgmlTensor GgmlApi::MakeCustomNode(CustomFunction callback) const {
  return InspectCustomNode(*this, callback,
                           [](GgmlContext* /*context*/, const GgmlTensor& node) { return node; });
}

}  // namespace simdrope::ggml
