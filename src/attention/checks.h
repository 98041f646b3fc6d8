// Attention's argument checks. None writes to the caller's arrays.
#ifndef SIMDROPE_ATTENTION_CHECKS_H_
#define SIMDROPE_ATTENTION_CHECKS_H_

#include <cstdint>

#include "attention/workspace.h"
#include "common/array_bounds.h"
#include "common/error.h"
#include "simdrope/attention.h"

namespace simdrope::attention {

// The fields of a layer that a schedule depends on.
bool CheckLayerShape(const simdrope_attention* layer, ErrorContext& error_context);

// `layer` must have passed CheckLayerShape.
bool CheckBatch(const simdrope_batch* batch, const simdrope_attention& layer, BatchExtents& extents,
                ErrorContext& error_context);

// Writing the workspace must not change the counts, entries or segments that are being copied into
// it. `batch` must have passed CheckBatch.
bool CheckDisjointFromBatch(const StridedArray& workspace, const simdrope_batch& batch,
                            const simdrope_attention& layer, const BatchExtents& extents,
                            ErrorContext& error_context);

// Everything about a layer, against the batch that is prepared in `workspace`.
bool CheckLayer(const simdrope_attention* layer, const Workspace& workspace,
                ErrorContext& error_context);

// Exceeding `maximum` is SIMDROPE_UNSUPPORTED.
inline bool CheckCount(const char* name, int64_t count, int64_t minimum, int64_t maximum,
                       ErrorContext& error_context) {
  if (count < minimum)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "%s is %" PRId64 "; the minimum is %" PRId64, name, count, minimum);
  return count <= maximum ||
         SIMDROPE_UNSUPPORTED_ERROR(error_context, "%s is %" PRId64 "; the maximum is %" PRId64,
                                    name, count, maximum);
}

// Saturates at INT64_MAX. Neither count may be negative.
inline int64_t CountCacheRows(const simdrope_cache_descriptor& cache) {
  int64_t row_count = 0;
  return SIMDROPE_PRODUCT_OVERFLOWS(cache.page_count, cache.page_size, &row_count) ? INT64_MAX
                                                                                   : row_count;
}

inline StridedArray MakeDenseArray(const void* data, int64_t element_bytes, int64_t element_count) {
  return {data, element_bytes, element_count, {{1, 0}, {1, 0}, {1, 0}}};
}

// The mask must have at least one element.
inline StridedArray MakeStridedArray(const simdrope_mask& mask) {
  return {mask.data,
          GetValueBytes(mask.type),
          mask.key_count,
          {{mask.token_count, mask.token_stride},
           {mask.head_count, mask.head_stride},
           {mask.sequence_count, mask.sequence_stride}}};
}

}  // namespace simdrope::attention

#endif  // SIMDROPE_ATTENTION_CHECKS_H_
