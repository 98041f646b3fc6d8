// The constructors of constructors.h, with types taken from pointers. simdrope.hpp includes this.
#ifndef SIMDROPE_CONSTRUCTORS_HPP_
#define SIMDROPE_CONSTRUCTORS_HPP_

#include <cstdint>
#include <type_traits>

#include "simdrope/simdrope.h"

namespace simdrope {
inline namespace v0_3 {

using Axes = simdrope_axes;
using CacheDescriptor = simdrope_cache_descriptor;
using Direction = simdrope_direction;
using Norm = simdrope_norm;
using Pairing = simdrope_pairing;
using Positions = simdrope_positions;
using Scaling = simdrope_scaling;
using Settings = simdrope_settings;
using Slots = simdrope_slots;
using Table = simdrope_table;
using Tensor = simdrope_tensor;

inline constexpr Pairing kHalf = SIMDROPE_HALF;
inline constexpr Pairing kInterleaved = SIMDROPE_INTERLEAVED;
inline constexpr Direction kForward = SIMDROPE_FORWARD;
inline constexpr Direction kInverse = SIMDROPE_INVERSE;
inline constexpr Direction kTranspose = SIMDROPE_TRANSPOSE;

// ---- Element types ----

// The bits of the 16-bit types, which C++17 lacks.
enum class F16 : uint16_t {};
enum class BF16 : uint16_t {};

// Cache types, besides int8_t. The blocks are laid out as ggml's are.
enum class F8E4M3 : uint8_t {};

struct BlockQ8 {
  F16 scale;
  int8_t values[32];  // element i is scale * values[i]
};

struct BlockQ4 {
  F16 scale;
  uint8_t values[16];  // element i is scale * (values[i] % 16 - 8); i + 16 is in the high bits
};

namespace detail {

// Returns 0 for an unknown type.
template <class T>
constexpr simdrope_type FindKnownType() {
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    if (std::is_same_v<T, int8_t>) return SIMDROPE_I8;
    if (sizeof(T) >= 4 && sizeof(T) <= 8) return sizeof(T) == 4 ? SIMDROPE_I32 : SIMDROPE_I64;
  }
// Before version 13, GCC for Arm has this macro but gives the type to C alone.
#if defined(__FLT16_MAX__) && (defined(__clang__) || defined(__x86_64__) || __GNUC__ >= 13)
  if (std::is_same_v<T, _Float16>) return SIMDROPE_F16;
#endif
#ifdef __ARM_FP16_FORMAT_IEEE
  if (std::is_same_v<T, __fp16>) return SIMDROPE_F16;
#endif
#if defined(__BFLT16_MAX__) || defined(__ARM_FEATURE_BF16)
  if (std::is_same_v<T, __bf16>) return SIMDROPE_BF16;
#endif
  if (std::is_same_v<T, F16>) return SIMDROPE_F16;
  if (std::is_same_v<T, BF16>) return SIMDROPE_BF16;
  if (std::is_same_v<T, F8E4M3>) return SIMDROPE_F8_E4M3;
  if (std::is_same_v<T, BlockQ8>) return SIMDROPE_Q8_0;
  if (std::is_same_v<T, BlockQ4>) return SIMDROPE_Q4_0;
  if (std::is_same_v<T, bool>) return SIMDROPE_BOOL;
  if (std::is_same_v<T, float>) return SIMDROPE_F32;
  return std::is_same_v<T, double> ? SIMDROPE_F64 : simdrope_type{};
}

}  // namespace detail

// Specialise this to pass pointers to a type of your own.
template <class T>
struct TypeOf : std::integral_constant<simdrope_type, detail::FindKnownType<T>()> {
  static_assert(
      detail::FindKnownType<T>() != simdrope_type{},
      "simdrope does not know this type. Data is float, _Float16, simdrope::F16 or "
      "simdrope::BF16: cast a pointer to 16-bit integers to one of the last two. Positions "
      "and slots are signed integers of 32 or 64 bits. For a type of your own, specialise "
      "simdrope::TypeOf");
};

namespace detail {

template <class T>
constexpr simdrope_type GetDataType() {
  constexpr simdrope_type kType = TypeOf<std::remove_const_t<T>>::value;
  // This passes for an unknown type, which TypeOf has already reported.
  static_assert(kType <= SIMDROPE_BF16,
                "simdrope's sources, tables and weights are fp32, fp16 or bf16");
  return kType;
}

template <class T>
constexpr simdrope_type GetDestinationType() {
  static_assert(!std::is_const_v<T>, "simdrope cannot write through a pointer to const");
  constexpr simdrope_type kType = TypeOf<std::remove_const_t<T>>::value;
  static_assert(kType <= SIMDROPE_BF16 || kType >= SIMDROPE_Q8_0,
                "simdrope's tensors are fp32, fp16 or bf16, or of a cache type");
  return kType;
}

// A tensor is its own destination, so it must be writable. A const one is only a source.
template <class T>
constexpr simdrope_type GetTensorType() {
  if constexpr (std::is_const_v<T>) {
    return GetDataType<T>();
  } else {
    return GetDestinationType<T>();
  }
}

template <class T>
constexpr simdrope_type GetSlotType() {
  constexpr simdrope_type kType = TypeOf<T>::value;
  static_assert(kType == SIMDROPE_I32 || kType == SIMDROPE_I64,
                "simdrope's slots are signed integers of 32 or 64 bits");
  return kType;
}

}  // namespace detail

// ---- Plans ----

inline Settings SettingsOf(int64_t rotary_dim, Pairing pairing, double base) noexcept {
  return simdrope_settings_of(rotary_dim, pairing, base);
}

inline Scaling LinearScaling(double factor) noexcept {
  return simdrope_scaling_of(SIMDROPE_LINEAR, factor, 0);
}

inline Scaling NtkScaling(double alpha) noexcept {
  return simdrope_scaling_of(SIMDROPE_NTK, alpha, 0);
}

inline Scaling DynamicNtkScaling(double factor, int64_t original_length, int64_t length) noexcept {
  Scaling scaling = simdrope_scaling_of(SIMDROPE_DYNAMIC_NTK, factor, original_length);
  scaling.length = length;
  return scaling;
}

inline Scaling YarnScaling(double factor, int64_t original_length) noexcept {
  return simdrope_scaling_of(SIMDROPE_YARN, factor, original_length);
}

// Each list has rotary_dim/2 factors.
inline Scaling LongRopeScaling(double factor, int64_t original_length, int64_t length,
                               const double* short_factors, const double* long_factors) noexcept {
  Scaling scaling = simdrope_scaling_of(SIMDROPE_LONGROPE, factor, original_length);
  scaling.length = length;
  scaling.short_factors = short_factors;
  scaling.long_factors = long_factors;
  return scaling;
}

inline Scaling Llama3Scaling(double factor, int64_t original_length) noexcept {
  return simdrope_scaling_of(SIMDROPE_LLAMA3, factor, original_length);
}

inline Scaling ProportionalScaling(double proportion, double factor = 1) noexcept {
  Scaling scaling = simdrope_scaling_of(SIMDROPE_PROPORTIONAL, factor, 0);
  scaling.proportion = proportion;
  return scaling;
}

// The arguments count each axis's pairs.
inline Axes BlockAxes(int first, int second, int third = 0, int fourth = 0) noexcept {
  return simdrope_axes_of(SIMDROPE_BLOCKS, first, second, third, fourth);
}

inline Axes RoundRobinAxes(int first, int second, int third = 0, int fourth = 0) noexcept {
  return simdrope_axes_of(SIMDROPE_ROUND_ROBIN, first, second, third, fourth);
}

inline Axes AxialAxes(int first, int second, int third = 0, int fourth = 0) noexcept {
  return simdrope_axes_of(SIMDROPE_AXIAL, first, second, third, fourth);
}

inline Axes PerPairAxes(const uint8_t* axis_of_pair, int count) noexcept {
  return simdrope_axes_per_pair(axis_of_pair, count);
}

// ---- Tensors ----

// A tensor made from a pointer to const. It cannot be rotated in place, so it needs a destination.
struct Source {
  Source(const Tensor& read_only) noexcept : tensor(read_only) {}
  Tensor tensor;
};

// The type of a parameter that accepts a Source or a Tensor.
struct SourceOrTensor {
  SourceOrTensor(const Source& source) noexcept : tensor(source.tensor) {}
  SourceOrTensor(const Tensor& any) noexcept : tensor(any) {}
  const Tensor& tensor;
};

template <class T>
using TensorOf = std::conditional_t<std::is_const_v<T>, Source, Tensor>;

template <class T>
inline TensorOf<T> Batched(T* data, int64_t batch, int64_t tokens, int64_t heads,
                           int64_t head_dim) noexcept {
  return simdrope_batched(const_cast<std::remove_const_t<T>*>(data), detail::GetTensorType<T>(),
                          batch, tokens, heads, head_dim);
}

template <class T>
inline TensorOf<T> Dense(T* data, int64_t tokens, int64_t heads, int64_t head_dim) noexcept {
  return Batched(data, 1, tokens, heads, head_dim);
}

// From `src` into `dst`, which has the same layout.
template <class Src, class Dst>
Tensor Dense(const Src* src, Dst* dst, int64_t tokens, int64_t heads, int64_t head_dim) noexcept {
  Tensor tensor = simdrope_dense(dst, detail::GetDestinationType<Dst>(), tokens, heads, head_dim);
  tensor.src = src;
  tensor.src_type = detail::GetDataType<Src>();
  return tensor;
}

template <class T>
inline TensorOf<T> HeadMajor(T* data, int64_t batch, int64_t heads, int64_t tokens,
                             int64_t head_dim) noexcept {
  return simdrope_head_major(const_cast<std::remove_const_t<T>*>(data), detail::GetTensorType<T>(),
                             batch, heads, tokens, head_dim);
}

template <class T>
inline TensorOf<T> Packed(T* data, int64_t batch, int64_t tokens, int64_t all_heads,
                          int64_t head_dim, int64_t first_head, int64_t heads) noexcept {
  return simdrope_packed(const_cast<std::remove_const_t<T>*>(data), detail::GetTensorType<T>(),
                         batch, tokens, all_heads, head_dim, first_head, heads);
}

template <class T>
inline Tensor Into(SourceOrTensor source, T* dst) noexcept {
  return simdrope_into(source.tensor, dst, detail::GetDestinationType<T>());
}

template <class T>
inline Tensor IntoHeadMajor(SourceOrTensor source, T* dst) noexcept {
  return simdrope_into_head_major(source.tensor, dst, detail::GetDestinationType<T>());
}

// ---- Cache descriptors ----

template <class T>
CacheDescriptor DescribeCache(T* data, int64_t page_count, int64_t page_size, int64_t head_count,
                              int64_t head_dim, int hadamard) noexcept {
  return simdrope_describe_cache(data, detail::GetDestinationType<T>(), page_count, page_size,
                                 head_count, head_dim, hadamard);
}

template <class T>
CacheDescriptor DescribeHeadMajorCache(T* data, int64_t page_count, int64_t page_size,
                                       int64_t head_count, int64_t head_dim,
                                       int hadamard) noexcept {
  return simdrope_describe_head_major_cache(data, detail::GetDestinationType<T>(), page_count,
                                            page_size, head_count, head_dim, hadamard);
}

template <class T>
CacheDescriptor DescribeTransposedCache(T* data, int64_t page_count, int64_t page_size,
                                        int64_t head_count, int64_t head_dim,
                                        int hadamard) noexcept {
  return simdrope_describe_transposed_cache(data, detail::GetDestinationType<T>(), page_count,
                                            page_size, head_count, head_dim, hadamard);
}

// ---- Stores and shifts. A tensor points to its slots, so they cannot be a temporary. ----

template <class T>
Slots MakeSlots(const T* values, int64_t sequence_count, int64_t token_count) noexcept {
  return simdrope_make_slots(values, detail::GetSlotType<T>(), sequence_count, token_count);
}

inline Tensor MakeStore(SourceOrTensor source, const CacheDescriptor& cache,
                        const Slots& slots) noexcept {
  return simdrope_make_store(source.tensor, &cache, &slots);
}
Tensor MakeStore(SourceOrTensor source, const CacheDescriptor& cache, const Slots&& slots) = delete;

inline Tensor MakeShift(const CacheDescriptor& cache, const Slots& slots) noexcept {
  return simdrope_make_shift(&cache, &slots);
}
Tensor MakeShift(const CacheDescriptor& cache, const Slots&& slots) = delete;

// Without slots, sequence b is page b, and the call covers the whole cache.
inline Tensor MakeStore(SourceOrTensor source, const CacheDescriptor& cache) noexcept {
  return simdrope_make_store(source.tensor, &cache, nullptr);
}

inline Tensor MakeShift(const CacheDescriptor& cache) noexcept {
  return simdrope_make_shift(&cache, nullptr);
}

// ---- Short forms, which describe the cache and make its store or its shift ----

template <class T>
Slots BatchedSlots(const T* values, int64_t batch, int64_t tokens, int64_t pages,
                   int64_t page_size) noexcept {
  return simdrope_batched_slots(values, detail::GetSlotType<T>(), batch, tokens, pages, page_size);
}

template <class T>
Slots SlotsOf(const T* values, int64_t tokens, int64_t pages, int64_t page_size) noexcept {
  return simdrope_slots_of(values, detail::GetSlotType<T>(), tokens, pages, page_size);
}

template <class T>
inline Tensor IntoCache(SourceOrTensor source, T* cache, const Slots& slots) noexcept {
  return simdrope_into_cache(source.tensor, cache, detail::GetDestinationType<T>(), &slots);
}
template <class T>
Tensor IntoCache(SourceOrTensor source, T* cache, const Slots&& slots) = delete;

template <class T>
inline Tensor IntoHeadMajorCache(SourceOrTensor source, T* cache, const Slots& slots) noexcept {
  return simdrope_into_head_major_cache(source.tensor, cache, detail::GetDestinationType<T>(),
                                        &slots);
}
template <class T>
Tensor IntoHeadMajorCache(SourceOrTensor source, T* cache, const Slots&& slots) = delete;

template <class T>
inline Tensor IntoTransposedCache(SourceOrTensor source, T* cache, const Slots& slots) noexcept {
  return simdrope_into_transposed_cache(source.tensor, cache, detail::GetDestinationType<T>(),
                                        &slots);
}
template <class T>
Tensor IntoTransposedCache(SourceOrTensor source, T* cache, const Slots&& slots) = delete;

template <class T>
inline Tensor Cache(T* data, const Slots& slots, int64_t heads, int64_t head_dim) noexcept {
  return simdrope_cache(data, detail::GetDestinationType<T>(), &slots, heads, head_dim);
}
template <class T>
Tensor Cache(T* data, const Slots&& slots, int64_t heads, int64_t head_dim) = delete;

template <class T>
inline Tensor HeadMajorCache(T* data, const Slots& slots, int64_t heads,
                             int64_t head_dim) noexcept {
  return simdrope_head_major_cache(data, detail::GetDestinationType<T>(), &slots, heads, head_dim);
}
template <class T>
Tensor HeadMajorCache(T* data, const Slots&& slots, int64_t heads, int64_t head_dim) = delete;

template <class T>
inline Tensor TransposedCache(T* data, const Slots& slots, int64_t heads,
                              int64_t head_dim) noexcept {
  return simdrope_transposed_cache(data, detail::GetDestinationType<T>(), &slots, heads, head_dim);
}
template <class T>
Tensor TransposedCache(T* data, const Slots&& slots, int64_t heads, int64_t head_dim) = delete;

// ---- Norms ----

template <class T>
Norm RmsNorm(const T* weights, double epsilon) noexcept {
  return simdrope_rms_norm(weights, detail::GetDataType<T>(), epsilon);
}

// Without weights.
inline Norm RmsNorm(double epsilon) noexcept { return RmsNorm<float>(nullptr, epsilon); }

template <class T>
Norm TokenRmsNorm(const T* weights, int64_t count, double epsilon) noexcept {
  return simdrope_token_rms_norm(weights, detail::GetDataType<T>(), count, epsilon);
}

template <class T>
Norm LayerNorm(const T* weights, const T* biases, int64_t count, double epsilon) noexcept {
  return simdrope_layer_norm(weights, biases, detail::GetDataType<T>(), count, epsilon);
}

// Without biases.
template <class T>
Norm LayerNorm(const T* weights, int64_t count, double epsilon) noexcept {
  return LayerNorm<T>(weights, nullptr, count, epsilon);
}

// `norm`, applied to the result of the rotation.
inline Norm AfterRotation(Norm norm) noexcept {
  norm.after_rotation = 1;
  return norm;
}

// ---- Positions ----

inline Positions Constant(int64_t position, int64_t tokens) noexcept {
  return simdrope_constant(position, tokens);
}

inline Positions From(int64_t start, int64_t tokens) noexcept {
  return simdrope_from(start, tokens);
}

template <class T>
Positions FromEach(const T* starts, int64_t batch, int64_t tokens) noexcept {
  return simdrope_from_each(starts, TypeOf<T>::value, batch, tokens);
}

template <class T>
Positions Ids(const T* ids, int64_t batch, int64_t tokens) noexcept {
  return simdrope_ids(ids, TypeOf<T>::value, batch, tokens);
}

template <class T>
Positions Coordinates(const T* coordinates, int64_t batch, int64_t tokens) noexcept {
  return simdrope_coordinates(coordinates, TypeOf<T>::value, batch, tokens);
}

// ---- Tables ----

template <class T>
Table PlanesTable(const T* cos, const T* sin, int64_t rows, int pairs) noexcept {
  return simdrope_table_planes(cos, sin, detail::GetDataType<T>(), rows, pairs);
}

template <class T>
Table DoubledTable(const T* cos, const T* sin, int64_t rows, int pairs) noexcept {
  return simdrope_table_doubled(cos, sin, detail::GetDataType<T>(), rows, pairs);
}

template <class T>
Table CosSinTable(const T* data, int64_t rows, int pairs) noexcept {
  return simdrope_table_cos_sin(data, detail::GetDataType<T>(), rows, pairs);
}

template <class T>
Table ComplexTable(const T* data, int64_t rows, int pairs) noexcept {
  return simdrope_table_complex(data, detail::GetDataType<T>(), rows, pairs);
}

// ---- Options ----

// By default: the whole call, forward, with computed angles.
struct Options : simdrope_options {
  Options(const simdrope_options& options = simdrope_part(0, 1)) noexcept
      : simdrope_options(options) {}
};

inline Options Part(int part, int parts) noexcept { return simdrope_part(part, parts); }

}  // namespace v0_3
}  // namespace simdrope

#endif  // SIMDROPE_CONSTRUCTORS_HPP_
