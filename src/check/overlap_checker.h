// Checks on the memory of a call's tensors: no destination overlaps itself or any other array.
#ifndef SIMDROPE_CHECK_OVERLAP_CHECKER_H_
#define SIMDROPE_CHECK_OVERLAP_CHECKER_H_

#include <cstddef>
#include <cstdint>

#include "check/auxiliary_arrays.h"
#include "check/call.h"
#include "check/slots.h"
#include "common/array_bounds.h"
#include "common/types.h"
#include "compiler.h"

namespace simdrope {

// Add each tensor in order, after checking its fields. The call must have tokens.
class OverlapChecker {
 public:
  // Indexed [tensor][Side]. An extent is empty if the tensor has no heads, and for the source of an
  // in-place tensor. The caller owns this array: as a member, it would stop the compiler from
  // keeping the other members in registers.
  using Extents = Extent[SIMDROPE_MAX_TENSORS][2];

  OverlapChecker(const Call& call, Extents& extents) : call_(call), extents_(extents) {}

  // Checks a tensor's source and destination, and that they are disjoint from those of earlier
  // tensors.
  bool Add(size_t index, ErrorContext& error_context) {
    if (call_.tensors[index].heads == 0) {
      extents_[index][kDst] = extents_[index][kSrc] = {};
      return true;
    }
    if (!CheckSrcAndDst(index, error_context))
      return SIMDROPE_PREPEND_ERROR(error_context, "tensors[%zu]", index);
    for (size_t other = 0; other != index; ++other) {
      if (!CheckTensorsDisjoint(index, other, kDst, error_context) ||
          !CheckTensorsDisjoint(index, other, kSrc, error_context) ||
          !CheckTensorsDisjoint(other, index, kSrc, error_context)) {
        return false;
      }
    }
    return true;
  }

  // The checks below require that every tensor has been added. The caller prepends "tensors[i]" to
  // their error messages.

  bool CheckDstDisjoint(size_t index, const AuxiliaryArrays& arrays,
                        ErrorContext& error_context) const {
    for (size_t i = 0; i < arrays.count; ++i) {
      if (!CheckDisjoint(".dst", GetArray(index, kDst), extents_[index][kDst], arrays.items[i],
                         error_context))
        return false;
    }
    return true;
  }

  bool CheckNormArrays(size_t index, ErrorContext& error_context) const {
    const simdrope_tensor& tensor = call_.tensors[index];
    const simdrope_norm* norm = tensor.norm;
    if (norm == nullptr) return true;
    const auto check_parameters = [&](const char* name, const void* values) {
      return values == nullptr || CheckInput(name,
                                             {values,
                                              GetElementBytes(norm->type),
                                              CountNormParameters(tensor),
                                              {{1, 0}, {1, 0}, {1, 0}}},
                                             error_context);
    };
    return check_parameters(".norm.weights", norm->weights) &&
           check_parameters(".norm.biases", norm->biases);
  }

  bool CheckSlotArray(size_t index, ErrorContext& error_context) const {
    const simdrope_slots* slots = call_.tensors[index].slots;
    if (slots == nullptr) return true;
    const int64_t row_count = CountRows(index);
    // K and V, or the caches of several layers, usually share their slots and their size.
    for (size_t other = 0; other != index; ++other) {
      if (call_.tensors[other].slots == slots && call_.tensors[other].heads != 0 &&
          CountRows(other) <= row_count) {
        return true;
      }
    }
    return CheckInput(".slots.values",
                      {slots->values,
                       GetValueBytes(slots->type),
                       1,
                       {{1, 0},
                        {call_.token_count, slots->token_stride},
                        {call_.batch_size, slots->batch_stride}}},
                      error_context) &&
           ((call_.batch_size == 1 && call_.token_count == 1 &&
             IsFirstSlotValid(*slots, row_count)) ||
            CheckSlotValues(*slots, row_count, /*must_be_unique=*/call_.is_shift, error_context));
  }

 private:
  enum Side { kDst, kSrc };

  // The product cannot overflow, because the cache fits in memory.
  int64_t CountRows(size_t index) const {
    const simdrope_dst_format& cache = call_.tensors[index].dst_format;
    return cache.page_count * cache.page_size;
  }

  // With slots, the destination is the whole cache.
  StridedArray GetArray(size_t index, Side side) const {
    const simdrope_tensor& tensor = call_.tensors[index];
    const simdrope_strides& strides = side == kDst ? tensor.dst_strides : tensor.src_strides;
    const bool is_cache = side == kDst && tensor.slots != nullptr;
    const simdrope_type type = side == kDst ? tensor.dst_type : tensor.src_type;
    StridedArray array = {
        side == kDst ? tensor.dst : tensor.src,
        GetElementBytes(type),
        tensor.head_dim,
        {{tensor.heads, strides.head},
         {is_cache ? tensor.dst_format.page_size : call_.token_count, strides.token},
         {is_cache ? tensor.dst_format.page_count : call_.batch_size, strides.batch}},
        side == kDst ? tensor.dst_element_stride : 1};
    if (SIMDROPE_LIKELY(!IsCacheType(type))) return array;
    array.element_bytes = GetValueBytes(type);
    if (!HasBlocks(type)) return array;
    constexpr int64_t kPerBlock = kBlockElements;
    array.element_count /= kPerBlock;
    array.dimensions[0].stride /= kPerBlock;
    array.dimensions[1].stride /= kPerBlock;
    array.dimensions[2].stride /= kPerBlock;
    return array;
  }

  Region GetRegion(size_t index, Side side) const { return MakeRegion(GetArray(index, side)); }

  Overlap FindOverlap(size_t writer, size_t other, Side side) const {
    if (SIMDROPE_LIKELY(AreDisjoint(extents_[writer][kDst], extents_[other][side])))
      return Overlap::kNone;
    return SearchOverlap(GetRegion(writer, kDst), GetRegion(other, side));
  }

  bool IsInPlace(size_t index) const {
    const simdrope_tensor& tensor = call_.tensors[index];
    const StridedArray dst_array = GetArray(index, kDst);
    const simdrope_strides& src = tensor.src_strides;
    const simdrope_strides& dst = tensor.dst_strides;
    return tensor.src == tensor.dst && tensor.src_type == tensor.dst_type &&
           (src.head == dst.head || tensor.heads == 1) &&
           (dst_array.dimensions[1].count == 1 || src.token == dst.token) &&
           (dst_array.dimensions[2].count == 1 || src.batch == dst.batch);
  }

  bool CheckSrcAndDst(size_t index, ErrorContext& error_context) {
    const simdrope_tensor& tensor = call_.tensors[index];
    ArrayBounds bounds;
    if (!CheckArray(".dst", GetArray(index, kDst), bounds, error_context)) return false;
    extents_[index][kDst] = bounds;
    extents_[index][kSrc] = {};
    if (const Overlap overlap = simdrope::FindOverlap(GetArray(index, kDst), bounds);
        overlap != Overlap::kNone) {
      return SIMDROPE_INVALID_ARGUMENT_ERROR(
          error_context,
          ".dst %s itself, with head_dim %" PRId64 ", dst_strides {batch %" PRId64
          ", token %" PRId64 ", head %" PRId64 "} and dst_element_stride %" PRId64,
          DescribeOverlap(overlap), tensor.head_dim, tensor.dst_strides.batch,
          tensor.dst_strides.token, tensor.dst_strides.head, tensor.dst_element_stride);
    }
    if (tensor.slots == nullptr && IsInPlace(index)) return true;
    if (call_.is_shift && (tensor.slots != nullptr || HasCacheFormat(tensor))) {
      return IsInPlace(index) ||
             SIMDROPE_INVALID_ARGUMENT_ERROR(
                 error_context,
                 ".src is %p; a shift of a cache takes the cache's own pointer, type and "
                 "strides as its source. Make the tensor with simdrope_make_shift",
                 tensor.src);
    }
    if (!CheckArray(".src", GetArray(index, kSrc), bounds, error_context)) return false;
    extents_[index][kSrc] = bounds;
    const Overlap overlap = FindOverlap(index, index, kSrc);
    if (overlap == Overlap::kNone) return true;
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        ".dst (%p) %s its src (%p); an in-place tensor must have "
        "the same pointer, type and strides",
        tensor.dst, DescribeOverlap(overlap), tensor.src);
  }

  bool CheckTensorsDisjoint(size_t writer, size_t other, Side side,
                            ErrorContext& error_context) const {
    const Overlap overlap = FindOverlap(writer, other, side);
    return overlap == Overlap::kNone ||
           SIMDROPE_INVALID_ARGUMENT_ERROR(
               error_context, "tensors[%zu].dst (%p) %s tensors[%zu].%s (%p)", writer,
               call_.tensors[writer].dst, DescribeOverlap(overlap), other,
               side == kDst ? "dst" : "src", GetArray(other, side).data);
  }

  // For an array that the call only reads.
  bool CheckInput(const char* name, const StridedArray& array, ErrorContext& error_context) const {
    ArrayBounds bounds;
    if (!CheckArray(name, array, bounds, error_context)) return false;
    for (size_t i = 0; i < call_.tensor_count; ++i) {
      if (SIMDROPE_LIKELY(AreDisjoint(bounds, extents_[i][kDst]))) continue;
      const Overlap overlap = SearchOverlap(MakeRegion(array.Copy()), GetRegion(i, kDst));
      if (overlap != Overlap::kNone)
        return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "%s (%p) %s a dst of the call", name,
                                               array.data, DescribeOverlap(overlap));
    }
    return true;
  }

  const Call& call_;
  Extents& extents_;
};

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_OVERLAP_CHECKER_H_
