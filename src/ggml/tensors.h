// Translates the types, shapes and strides of ggml's tensors to simdrope's.
#ifndef SIMDROPE_GGML_TENSORS_H_
#define SIMDROPE_GGML_TENSORS_H_

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <tuple>

#include "ggml/ggml_api.h"
#include "simdrope/simdrope.h"

namespace simdrope::ggml {

inline int64_t CountElements(const GgmlTensor& tensor) {
  return tensor.ne[0] * tensor.ne[1] * tensor.ne[2] * tensor.ne[3];
}

inline bool HasShape(const GgmlTensor& tensor, int64_t ne0, int64_t ne1 = 1, int64_t ne2 = 1,
                     int64_t ne3 = 1) {
  return tensor.ne[0] == ne0 && tensor.ne[1] == ne1 && tensor.ne[2] == ne2 && tensor.ne[3] == ne3;
}

inline float GetFloatParam(const GgmlTensor& node, int index) {
  float value = 0;
  std::memcpy(&value, &node.op_params[index], sizeof value);
  return value;
}

// The tensor that owns `tensor`'s memory.
inline const GgmlTensor& GetStorageTensor(const GgmlTensor& tensor) {
  return tensor.view_src != nullptr ? *tensor.view_src : tensor;
}

inline bool DoTensorsOverlap(const GgmlTensor& a, const GgmlTensor& b) {
  const auto a_address = reinterpret_cast<uintptr_t>(a.data);
  const auto b_address = reinterpret_cast<uintptr_t>(b.data);
  return a_address <= b_address ? b_address - a_address < GetGgmlApi().nbytes(&a)
                                : a_address - b_address < GetGgmlApi().nbytes(&b);
}

// op_params[1] is 1 for GGML_HINT_SRC0_IS_HADAMARD. ggml itself then ignores the matrix, src[0].
inline bool IsHadamard(const GgmlTensor& node) {
  return GetOp(node) == Op::kMulMat && node.op_params[1] == 1;
}

// Returns 0 for a type that simdrope does not support.
inline simdrope_type GetElementType(const GgmlTensor& tensor) {
  switch (tensor.type) {
    case GgmlType::kF32:
      return SIMDROPE_F32;
    case GgmlType::kF16:
      return SIMDROPE_F16;
    case GgmlType::kBF16:
      return SIMDROPE_BF16;
    case GgmlType::kQ8:
      return SIMDROPE_Q8_0;
    case GgmlType::kQ4:
      return SIMDROPE_Q4_0;

    default:  // compared by name, because only recent versions have this type
      return std::strcmp(GetGgmlApi().type_name(tensor.type), "f8_e4m3") == 0 ? SIMDROPE_F8_E4M3
                                                                              : simdrope_type{};
  }
}

inline int64_t GetBlockSize(simdrope_type type) {
  return type == SIMDROPE_Q8_0 || type == SIMDROPE_Q4_0 ? 32 : 1;
}

// True if the tensor is contiguous, and simdrope supports its type.
inline bool IsDense(const GgmlTensor& tensor) {
  const simdrope_type type = GetElementType(tensor);
  if (type == simdrope_type{}) return false;
  const int64_t block_size = GetBlockSize(type);
  int64_t element_stride = block_size;
  for (int i = 0; i < kMaxDims; ++i) {
    if (tensor.ne[i] != 1 &&
        static_cast<int64_t>(tensor.nb[i]) != simdrope_bytes_of(type, element_stride))
      return false;
    element_stride *= i == 0 ? tensor.ne[0] / block_size : tensor.ne[i];
  }
  return true;
}

inline bool IsDenseF32(const GgmlTensor& tensor) {
  return tensor.type == GgmlType::kF32 && IsDense(tensor);
}

// Returns 0 unless the tensor is one contiguous row of int32 or int64.
inline simdrope_type GetIndexType(const GgmlTensor& tensor) {
  if (!HasShape(tensor, tensor.ne[0])) return {};
  if (tensor.type == GgmlType::kI32 && tensor.nb[0] == sizeof(int32_t)) return SIMDROPE_I32;
  return tensor.type == GgmlType::kI64 && tensor.nb[0] == sizeof(int64_t) ? SIMDROPE_I64
                                                                          : simdrope_type{};
}

struct Shape {
  int64_t batch_size, token_count, head_count, head_dim;

  int64_t row_size() const { return head_count * head_dim; }
};

// nb[dimension] in elements. Returns nullopt unless each row is contiguous, and the stride is a
// whole number of quantisation blocks.
inline std::optional<int64_t> GetElementStride(const GgmlTensor& tensor, int dimension) {
  const simdrope_type type = GetElementType(tensor);
  if (type == simdrope_type{}) return std::nullopt;
  const int64_t block_size = GetBlockSize(type);
  const auto block_bytes = static_cast<size_t>(simdrope_bytes_of(type, block_size));
  if (tensor.nb[0] != block_bytes || tensor.nb[dimension] % block_bytes != 0) return std::nullopt;
  return static_cast<int64_t>(tensor.nb[dimension] / block_bytes) * block_size;
}

// GetElementStride of dimensions 1, 2 and 3, or nullopt if one of them is.
inline std::optional<std::array<int64_t, 3>> GetOuterStrides(const GgmlTensor& tensor) {
  const auto [stride1, stride2, stride3] = std::tuple(
      GetElementStride(tensor, 1), GetElementStride(tensor, 2), GetElementStride(tensor, 3));
  if (!stride1 || !stride2 || !stride3) return std::nullopt;
  return std::array{*stride1, *stride2, *stride3};
}

// The strides of `tensor` when it is viewed as `shape`, or nullopt if it has no such view.
inline std::optional<simdrope_strides> GetStrides(const GgmlTensor& tensor, const Shape& shape) {
  if (IsDense(tensor))
    return simdrope_strides{shape.token_count * shape.row_size(), shape.row_size(), shape.head_dim};
  const auto strides = GetOuterStrides(tensor);
  if (!strides) return std::nullopt;
  const auto [stride1, stride2, stride3] = *strides;
  if (HasShape(tensor, shape.head_dim, shape.head_count, shape.token_count, shape.batch_size))
    return simdrope_strides{stride3, stride2, stride1};
  if (HasShape(tensor, shape.row_size(), shape.token_count, shape.batch_size))
    return simdrope_strides{stride2, stride1, shape.head_dim};
  return std::nullopt;
}

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_TENSORS_H_
