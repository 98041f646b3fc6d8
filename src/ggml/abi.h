// The parts of ggml's binary interface that the adapter relies on, so that it needs none of ggml's
// headers. GgmlApi checks the layout at run time, and linked.cc against the headers. Operation
// numbers change between releases, and so are not here.
#ifndef SIMDROPE_GGML_ABI_H_
#define SIMDROPE_GGML_ABI_H_

#include <cstddef>
#include <cstdint>

namespace simdrope::ggml {

// GGUF files hold these numbers, so they never change. A tensor may have any other.
enum class GgmlType : int32_t {
  kF32 = 0,
  kF16 = 1,
  kQ4 = 2,
  kQ8 = 8,
  kI32 = 26,
  kI64 = 27,
  kBF16 = 30
};

enum class GgmlStatus : int32_t { kFailed = -1, kSuccess = 0 };

inline constexpr int kMaxDims = 4;
inline constexpr int kMaxParamCount = 16;
inline constexpr int kMaxSourceCount = 10;

inline constexpr int32_t kOutputFlag = 2;
inline constexpr int32_t kComputeFlag = 16;
inline constexpr int32_t kKnownFlags = 31;

// ggml_tensor.
struct GgmlTensor {
  GgmlType type;
  void* buffer;
  int64_t ne[kMaxDims];  // element counts, innermost first
  size_t nb[kMaxDims];   // strides in bytes
  int32_t op;
  int32_t op_params[kMaxParamCount];
  int32_t flags;
  GgmlTensor* src[kMaxSourceCount];
  GgmlTensor* view_src;
  size_t view_offs;
  void* data;
  char name[64];
};

// ggml_cplan.
struct GgmlComputePlan {
  size_t work_size;
  uint8_t* work_data;
  int n_threads;
  void* threadpool;
  void* abort_callback;
  void* abort_callback_data;
  bool use_ref;
};

// What ggml_graph_plan returns. It leaves room for the fields of later releases.
struct PaddedComputePlan {
  GgmlComputePlan plan;
  char padding[1024];
};

// ggml_init_params.
struct GgmlContextParams {
  size_t mem_size;
  void* mem_buffer;
  bool no_alloc;
};

struct GgmlContext;
struct GgmlGraph;

using ComputeFunction = GgmlStatus (*)(GgmlGraph* graph, GgmlComputePlan* plan);
using CustomFunction = void (*)(GgmlTensor* node, int ith, int nth, void* user_data);

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_ABI_H_
