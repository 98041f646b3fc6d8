// The size and classification of each simdrope_type, its index in a kernel table, and the sizes of
// a vector and a cache line.
#ifndef SIMDROPE_COMMON_TYPES_H_
#define SIMDROPE_COMMON_TYPES_H_

#include <cstddef>
#include <cstdint>

#include "compiler.h"
#include "simdrope/simdrope.h"

namespace simdrope {

// Floats in the widest vector (SVE at 2048 bits). The library's internal arrays end in this much
// padding.
inline constexpr size_t kMaxLanes = 64;

inline constexpr size_t kCacheLineBytes = 64;

// fp32, fp16 and bf16, in the order of simdrope_type.
inline constexpr size_t kElementTypeCount = 3;

// An implementation's element types, in the order of simdrope_type.
template <class... T>
struct TypeList {};

// In the order of simdrope_type.
enum class CacheType { kQ8, kQ4, kF8, kI8 };
inline constexpr size_t kCacheTypeCount = 4;

constexpr bool HasBlocks(CacheType type) {
  return type == CacheType::kQ8 || type == CacheType::kQ4;
}

// A block of q8_0 or q4_0 is an fp16 scale, and then this many elements.
inline constexpr size_t kBlockElements = 32;
constexpr size_t GetBlockBytes(CacheType type) {
  return 2 + kBlockElements / (type == CacheType::kQ4 ? 2 : 1);
}

// The scale of a block that held a NaN or an infinity. Its other bytes are 0.
inline constexpr uint16_t kNanScale = 0x7E00;

// The index of fp32, fp16 or bf16 in a kernel table.
constexpr size_t GetElementTypeIndex(simdrope_type type) {
  return static_cast<size_t>(type) - SIMDROPE_F32;
}

inline bool IsIntegerType(simdrope_type type) {
  return type == SIMDROPE_I32 || type == SIMDROPE_I64;
}

inline bool IsRealType(simdrope_type type) { return type == SIMDROPE_F32 || type == SIMDROPE_F64; }

inline bool IsCacheType(simdrope_type type) { return type >= SIMDROPE_Q8_0; }

inline bool HasBlocks(simdrope_type type) { return type == SIMDROPE_Q8_0 || type == SIMDROPE_Q4_0; }

inline size_t GetCacheTypeIndex(simdrope_type type) {
  return static_cast<size_t>(type) - SIMDROPE_Q8_0;
}

// Only for fp32, fp16 and bf16. Faster than GetValueBytes.
inline int64_t GetElementBytes(simdrope_type type) { return type == SIMDROPE_F32 ? 4 : 2; }

// The size of one value of any type, or of one block.
inline int64_t GetValueBytes(simdrope_type type) {
  if (type < SIMDROPE_I32) return GetElementBytes(type);
  if (HasBlocks(type))
    return static_cast<int64_t>(GetBlockBytes(static_cast<CacheType>(GetCacheTypeIndex(type))));
  if (type >= SIMDROPE_BOOL) return 1;
  return type == SIMDROPE_I32 ? 4 : 8;
}

// The size of `element_count` elements. In q8_0 and q4_0 they must be whole blocks.
inline int64_t CountBytes(simdrope_type type, int64_t element_count) {
  if (SIMDROPE_LIKELY(!IsCacheType(type))) return element_count * GetElementBytes(type);
  return (HasBlocks(type) ? element_count / int64_t{kBlockElements} : element_count) *
         GetValueBytes(type);
}

// The approximate number of elements in `byte_count` bytes, with no division instruction. Every
// cache type counts as one byte per element.
inline size_t CountElements(size_t byte_count, simdrope_type type) {
  return type == SIMDROPE_F32 ? byte_count / 4 : IsCacheType(type) ? byte_count : byte_count / 2;
}

// Calls visit(values), with `values` cast to a pointer to `type`.
template <class Visit>
auto VisitTypedValues(const void* values, simdrope_type type, Visit visit) {
  if (type == SIMDROPE_I32) return visit(static_cast<const int32_t*>(values));
  if (type == SIMDROPE_I64) return visit(static_cast<const int64_t*>(values));
  if (type == SIMDROPE_F32) return visit(static_cast<const float*>(values));
  return visit(static_cast<const double*>(values));
}

}  // namespace simdrope

#endif  // SIMDROPE_COMMON_TYPES_H_
