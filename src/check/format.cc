#include "check/format.h"

#include <algorithm>

#include "check/call.h"
#include "common/cache_checks.h"
#include "common/enum_name.h"
#include "common/types.h"

namespace simdrope {
namespace {

template <class T>
bool CheckAgainstDescriptor(const char* name, T tensor_value, T descriptor_value,
                            ErrorContext& error_context) {
  return tensor_value == descriptor_value || tensor_value == SIMDROPE_UNSTATED ||
         descriptor_value == SIMDROPE_UNSTATED ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(
             error_context,
             "%s is %g, but its cache's descriptor has %g. State it in the descriptor "
             "alone",
             name, static_cast<double>(tensor_value), static_cast<double>(descriptor_value));
}

// The fields that have no safe default.
bool CheckRequiredFields(const simdrope_tensor& tensor, bool is_shift,
                         ErrorContext& error_context) {
  if (!is_shift) {
    return tensor.dst_type != SIMDROPE_I8 || GetStatedCacheScale(tensor) != SIMDROPE_UNSTATED ||
           SIMDROPE_INVALID_ARGUMENT_ERROR(
               error_context,
               " stores into SIMDROPE_I8, which has no default scale. Set the cache "
               "descriptor's scale, or the tensor's cache_scale, to about the largest "
               "magnitude / 127");
  }
  const bool may_have_transform =
      IsCacheType(tensor.dst_type) && tensor.head_dim % kMinHadamardSize == 0;
  return !may_have_transform || GetStatedHadamard(tensor) != SIMDROPE_UNSTATED ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(
             error_context,
             ".hadamard is not stated, and a shift of a %s cache must undo the "
             "transform that the keys were stored with. Make the store and the shift "
             "from one simdrope_describe_cache, or set hadamard to the store's value "
             "(0 for none)",
             EnumName(tensor.dst_type).c_str());
}

bool CheckWholeBlocks(const simdrope_tensor& tensor, ErrorContext& error_context) {
  if (tensor.dst_element_stride != 1) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        ".dst_element_stride (the cache's element_stride) is %" PRId64
        ", which would split the blocks of %s; it must be 1",
        tensor.dst_element_stride, EnumName(tensor.dst_type).c_str());
  }
  const auto check_multiple = [&](const char* name, int64_t element_count) {
    return CheckBlockMultiple(name, element_count, tensor.dst_type, error_context);
  };
  return check_multiple("head_dim", tensor.head_dim) &&
         check_multiple("dst_strides.head (the cache's head_stride)", tensor.dst_strides.head) &&
         check_multiple("dst_strides.token (the cache's token_stride)", tensor.dst_strides.token) &&
         check_multiple("dst_strides.batch (the cache's page_stride)", tensor.dst_strides.batch);
}

}  // namespace

bool CheckHadamard(const simdrope_tensor& tensor, simdrope_direction direction, bool is_shift,
                   ErrorContext& error_context) {
  const int descriptor_value = tensor.dst_format.hadamard;
  if (!CheckHadamardSize(".hadamard", tensor.hadamard, tensor.head_dim, error_context) ||
      !CheckHadamardSize("'s cache.hadamard", descriptor_value, tensor.head_dim, error_context) ||
      !CheckAgainstDescriptor(".hadamard", tensor.hadamard, descriptor_value, error_context)) {
    return false;
  }
  if (direction == SIMDROPE_FORWARD || is_shift) return true;
  if (descriptor_value > 0 && tensor.rotate != 0) {
    return SIMDROPE_UNSUPPORTED_ERROR(
        error_context,
        "'s cache.hadamard is %d, and options.direction is %s, which would apply "
        "the transform before the rotation. Store with SIMDROPE_FORWARD",
        descriptor_value, EnumName(direction).c_str());
  }
  if (tensor.norm == nullptr) return true;
  return SIMDROPE_UNSUPPORTED_ERROR(
      error_context,
      " has a norm and a Hadamard transform, which go together only in the "
      "direction SIMDROPE_FORWARD");
}

bool CheckCacheScale(const simdrope_tensor& tensor, ErrorContext& error_context) {
  const float descriptor_value = tensor.dst_format.scale;
  return CheckScaleValue(".cache_scale", tensor.cache_scale, tensor.dst_type, error_context) &&
         CheckScaleValue("'s cache.scale", descriptor_value, tensor.dst_type, error_context) &&
         CheckAgainstDescriptor(".cache_scale", tensor.cache_scale, descriptor_value,
                                error_context);
}

bool CheckCacheFormat(const simdrope_tensor& tensor, bool is_shift, ErrorContext& error_context) {
  const bool in_place = tensor.src == tensor.dst;
  if (is_shift && !in_place) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        " has a cache type or an element stride, which a shift takes only in place. Make the "
        "tensor with simdrope_make_shift");
  }
  if (!is_shift && IsCacheType(tensor.src_type)) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        ".src_type is %s, which only simdrope_shift reads. To store into it, "
        "use simdrope_make_store",
        EnumName(tensor.src_type).c_str());
  }
  if (!is_shift && in_place && tensor.dst_element_stride != 1) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        ".dst_element_stride is %" PRId64 ", but dst is its src; only a shift reads by that stride",
        tensor.dst_element_stride);
  }
  if (is_shift && tensor.src_type != tensor.dst_type) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, ".src_type is %s and dst_type is %s; in place they are the same",
        EnumName(tensor.src_type).c_str(), EnumName(tensor.dst_type).c_str());
  }
  return (!HasBlocks(tensor.dst_type) || CheckWholeBlocks(tensor, error_context)) &&
         CheckRequiredFields(tensor, is_shift, error_context);
}

bool CheckHadamardAgreement(const simdrope_tensor* tensors, size_t tensor_count,
                            ErrorContext& error_context) {
  const auto is_rotated = [&](size_t i) { return tensors[i].rotate != 0 && tensors[i].heads != 0; };
  for (size_t i = 0; i < tensor_count; ++i) {
    const int size = tensors[i].hadamard;
    if (size <= 0 || !is_rotated(i)) continue;
    for (size_t j = 0; j < tensor_count; ++j) {
      const int other_size = std::max(tensors[j].dst_format.hadamard, 0);
      if (!is_rotated(j) || tensors[j].hadamard != SIMDROPE_UNSTATED || other_size == size)
        continue;
      return SIMDROPE_INVALID_ARGUMENT_ERROR(
          error_context,
          "tensors[%zu].hadamard is %d, but tensors[%zu] gets %d, and a query "
          "and its keys need the same Hadamard transform. Give both the same "
          "size; if they are unrelated, set tensors[%zu].hadamard to %d",
          i, size, j, other_size, j, other_size);
    }
  }
  return true;
}

}  // namespace simdrope
