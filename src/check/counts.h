// Checks that the sizes recorded by a tensor's constructors match the call. The caller prepends
// "tensors[i]" to the error messages.
#ifndef SIMDROPE_CHECK_COUNTS_H_
#define SIMDROPE_CHECK_COUNTS_H_

#include <cstddef>
#include <cstdint>

#include "check/call.h"
#include "common/error.h"
#include "compiler.h"

namespace simdrope {

// Each sets an error message that gives both counts and the constructor call that would match.
SIMDROPE_COLD void DescribeTensorTokens(const simdrope_tensor& tensor,
                                        const simdrope_positions& positions,
                                        ErrorContext& error_context);
SIMDROPE_COLD void DescribeSlotTokens(const simdrope_slots& slots,
                                      const simdrope_positions& positions,
                                      ErrorContext& error_context);

// For a call without positions: checks that every tensor has the `batch` and `tokens` of the first.
bool CheckSameTokens(const simdrope_tensor* tensors, size_t tensor_count,
                     ErrorContext& error_context);

inline bool IsProduct(int64_t product, int64_t a, int64_t b) {
  int64_t actual = 0;
  return !SIMDROPE_PRODUCT_OVERFLOWS(a, b, &actual) && actual == product;
}

// Whether `argument`, a tensor or slots, has the call's batch size and token count.
template <class Argument>
bool MatchesCallShape(const Call& call, const Argument& argument) {
  return argument.tokens == call.token_count && argument.batch == call.batch_size;
}

inline bool CheckPackedHeads(const simdrope_tensor& tensor, ErrorContext& error_context) {
  if (tensor.first_head < 0 || tensor.heads > tensor.all_heads ||
      tensor.first_head > tensor.all_heads - tensor.heads) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           " takes %" PRId64 " heads from first_head %" PRId64
                                           ", but all_heads is %" PRId64,
                                           tensor.heads, tensor.first_head, tensor.all_heads);
  }
  if (tensor.dst == tensor.src || tensor.dst_format.head_count != SIMDROPE_UNSTATED ||
      tensor.dst_strides.token != tensor.src_strides.token || tensor.heads == tensor.all_heads) {
    return true;
  }
  return SIMDROPE_INVALID_ARGUMENT_ERROR(
      error_context,
      ".dst is not its src, but its strides are still for all %" PRId64
      " packed heads, not for its own %" PRId64 ". Use simdrope_into(tensor, dst, type)",
      tensor.all_heads, tensor.heads);
}

inline bool CheckDestinationHeads(const simdrope_tensor& tensor, ErrorContext& error_context) {
  const simdrope_dst_format& dst = tensor.dst_format;
  return (dst.head_count == tensor.heads && dst.head_dim == tensor.head_dim) ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(
             error_context,
             ".heads is %" PRId64 " and its head_dim %" PRId64
             ", but its destination was made for %" PRId64 " heads of %" PRId64
             ". Give the source its shape first; simdrope_packed selects some heads",
             tensor.heads, tensor.head_dim, dst.head_count, dst.head_dim);
}

// For a tensor that has slots, or whose destination is a cache. The slots' own fields must have
// been checked.
inline bool CheckCacheRows(const Call& call, const simdrope_tensor& tensor,
                           ErrorContext& error_context) {
  const simdrope_dst_format& cache = tensor.dst_format;
  if (tensor.slots == nullptr) {
    return (cache.page_count == call.batch_size && cache.page_size == call.token_count) ||
           SIMDROPE_INVALID_ARGUMENT_ERROR(
               error_context,
               ".slots is null, so the cache must have a page for each of %" PRId64
               " sequences and a row for each of %" PRId64 " tokens, but its page_count is %" PRId64
               " and its page_size is %" PRId64,
               call.batch_size, call.token_count, cache.page_count, cache.page_size);
  }
  if (cache.page_count == SIMDROPE_UNSTATED && cache.page_size == SIMDROPE_UNSTATED) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        " has slots, but no cache with a page_count and a page_size. Use "
        "simdrope_describe_cache, and then %s",
        call.is_shift ? "simdrope_make_shift(&cache, &slots)"
                      : "simdrope_make_store(tensor, &cache, &slots)");
  }
  if (cache.page_count <= 0 || cache.page_size <= 0) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           "'s cache.page_count is %" PRId64
                                           " and its page_size is %" PRId64
                                           "; both must be positive",
                                           cache.page_count, cache.page_size);
  }
  if (MatchesCallShape(call, *tensor.slots)) return true;
  DescribeSlotTokens(*tensor.slots, *call.positions, error_context);
  return false;
}

// Empty calls are compared too: simdrope_from(tokens, 0), with its arguments swapped, is one.
inline bool CheckCounts(const Call& call, const simdrope_tensor& tensor,
                        ErrorContext& error_context) {
  // SIMDROPE_UNSTATED is -1, so one AND shows whether several fields are all unstated.
  const simdrope_dst_format& dst = tensor.dst_format;
  const bool is_cache =
      tensor.slots != nullptr || (dst.page_count & dst.page_size) != SIMDROPE_UNSTATED;
  if (!(call.is_shift && is_cache) && !MatchesCallShape(call, tensor)) {
    DescribeTensorTokens(tensor, *call.positions, error_context);
    return false;
  }
  const bool has_destination = is_cache || (dst.head_count & dst.head_dim) != SIMDROPE_UNSTATED;
  return (!is_cache || CheckCacheRows(call, tensor, error_context)) &&
         (!has_destination || CheckDestinationHeads(tensor, error_context)) &&
         (tensor.all_heads == SIMDROPE_UNSTATED || CheckPackedHeads(tensor, error_context));
}

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_COUNTS_H_
