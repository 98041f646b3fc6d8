// One copy of ggml that runs in this process: its functions, and its operation numbers.
#ifndef SIMDROPE_GGML_GGML_API_H_
#define SIMDROPE_GGML_GGML_API_H_

#include <atomic>
#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>

#include "ggml/abi.h"

// Every function of ggml that the adapter calls: its name without the prefix, and its type.
// clang-format off
#define SIMDROPE_FOR_EACH_BASE_FUNCTION(X)                                                         \
  X(build_forward_expand, void(GgmlGraph*, GgmlTensor*))                                           \
  X(can_fuse_subgraph_ext, bool(const GgmlGraph*, const int*, int, const int32_t*, const int*, int)) \
  X(cast, GgmlTensor*(GgmlContext*, GgmlTensor*, GgmlType))                                        \
  X(custom_4d, GgmlTensor*(GgmlContext*, GgmlType, int64_t, int64_t, int64_t, int64_t,             \
                           GgmlTensor**, int, CustomFunction, int, void*))                         \
  X(free, void(GgmlContext*))                                                                      \
  X(get_data, void*(const GgmlTensor*))                                                            \
  X(get_name, const char*(const GgmlTensor*))                                                      \
  X(graph_n_nodes, int(GgmlGraph*))                                                                \
  X(graph_nodes, GgmlTensor**(GgmlGraph*))                                                         \
  X(init, GgmlContext*(GgmlContextParams))                                                         \
  X(nbytes, size_t(const GgmlTensor*))                                                             \
  X(new_graph_custom, GgmlGraph*(GgmlContext*, size_t, bool))                                      \
  X(new_tensor_4d, GgmlTensor*(GgmlContext*, GgmlType, int64_t, int64_t, int64_t, int64_t))        \
  X(op_name, const char*(int32_t))                                                                 \
  X(quantize_chunk, size_t(GgmlType, const float*, void*, int64_t, int64_t, int64_t, const float*)) \
  X(reshape_4d, GgmlTensor*(GgmlContext*, GgmlTensor*, int64_t, int64_t, int64_t, int64_t))        \
  X(type_name, const char*(GgmlType))                                                              \
  X(view_tensor, GgmlTensor*(GgmlContext*, GgmlTensor*))
// clang-format on
#define SIMDROPE_FOR_EACH_GGML_FUNCTION(X) \
  SIMDROPE_FOR_EACH_BASE_FUNCTION(X) X(graph_plan, PaddedComputePlan(const GgmlGraph*, int, void*))

namespace simdrope::ggml {

struct GgmlFunctions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a name and a type
#define SIMDROPE_MEMBER(name, ...) std::add_pointer_t<__VA_ARGS__> name;
  SIMDROPE_FOR_EACH_GGML_FUNCTION(SIMDROPE_MEMBER)
#undef SIMDROPE_MEMBER
};

// The operations that the adapter knows. These are not ggml's numbers.
enum class Op : uint8_t {
  kUnresolved,
  kOther,
  kNone,
  kAdd,
  kMul,
  kNorm,
  kRmsNorm,
  kMulMat,
  kScale,
  kCopy,
  kReshape,
  kView,
  kPermute,
  kTranspose,
  kSetRows,
  kRope,
  kRopeBack,
  kFlashAttention
};

// The results of the self-checks that have run, by kind of node.
struct SelfCheckResults {
  std::mutex mutex;
  std::map<uint64_t, bool> has_passed;
};

// Threads may share it.
class GgmlApi : public GgmlFunctions {
 public:
  // Any function may be null. Throws std::bad_alloc.
  explicit GgmlApi(const GgmlFunctions& functions);

  // Empty if the adapter can use this ggml.
  const std::string& incompatibility() const { return incompatibility_; }

  // Whether GetOp may be called. This is also true for a base library that has no CPU back end.
  bool has_known_tensors() const { return has_known_tensors_; }

  // ggml_op_name has no bounds check, so only the numbers of real nodes are looked up.
  Op GetOp(const GgmlTensor& node) const {
    const auto number = static_cast<uint32_t>(node.op);
    const Op op =
        number < std::size(ops_) ? ops_[number].load(std::memory_order_relaxed) : Op::kOther;
    return op != Op::kUnresolved ? op : ResolveOp(node.op);
  }

  // Makes a node that calls `callback` on each of the graph's threads.
  GgmlTensor MakeCustomNode(CustomFunction callback) const;

  SelfCheckResults& self_check_results() const { return self_check_results_; }

 private:
  Op ResolveOp(int32_t number) const;
  std::string FindIncompatibility() const;

  mutable std::atomic<Op> ops_[256] = {};
  mutable SelfCheckResults self_check_results_;
  std::string incompatibility_;
  bool has_known_tensors_;
};

// Selects the ggml that the calling thread's nodes belong to, until its destructor runs.
class ScopedGgmlApi {
 public:
  explicit ScopedGgmlApi(const GgmlApi& api) : previous_(std::exchange(selected_api, &api)) {}
  ScopedGgmlApi(const ScopedGgmlApi&) = delete;
  ScopedGgmlApi& operator=(const ScopedGgmlApi&) = delete;
  ~ScopedGgmlApi() { selected_api = previous_; }

  static const GgmlApi& GetSelected() { return *selected_api; }

 private:
  static inline thread_local const GgmlApi* selected_api = nullptr;
  const GgmlApi* previous_;
};

inline const GgmlApi& GetGgmlApi() { return ScopedGgmlApi::GetSelected(); }

inline Op GetOp(const GgmlTensor& node) { return GetGgmlApi().GetOp(node); }

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_GGML_API_H_
