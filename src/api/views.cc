// The entry point that checks arrays of any rank for overlap.
#include <algorithm>

#include "common/array_bounds.h"
#include "common/enum_checks.h"
#include "simdrope/simdrope.h"

namespace simdrope {
namespace {

// Leaves region.row_bytes at 0 if the view has no elements.
bool CheckView(const char* name, const simdrope_view* view, ViewRegion& region,
               ErrorContext& error_context) {
  if (!CheckStruct(view, name, "simdrope_view_of", error_context)) return false;
  if (!CheckEnum<SIMDROPE_F32, SIMDROPE_F16, SIMDROPE_BF16, SIMDROPE_I32, SIMDROPE_I64,
                 SIMDROPE_F64, SIMDROPE_BOOL, SIMDROPE_Q8_0, SIMDROPE_Q4_0, SIMDROPE_F8_E4M3,
                 SIMDROPE_I8>(".type", view->type, error_context)) {
    return SIMDROPE_PREPEND_ERROR(error_context, "%s", name);
  }
  const int rank = view->rank;
  if (rank < 0)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "%s.rank is %d, which is negative", name,
                                           rank);
  if (rank > SIMDROPE_MAX_VIEW_RANK) {
    return SIMDROPE_UNSUPPORTED_ERROR(error_context, "%s.rank is %d; the maximum is %d", name, rank,
                                      SIMDROPE_MAX_VIEW_RANK);
  }
  if (rank != 0 && (view->shape == nullptr || view->strides == nullptr))
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "%s.shape or %s.strides is null", name,
                                           name);
  Dimension dimensions[ViewRegion::kDimensionCount];
  std::fill_n(dimensions, ViewRegion::kDimensionCount, Dimension{1, 0});
  for (int i = 0; i < rank; ++i) {
    dimensions[rank - 1 - i] = {view->shape[i], view->strides[i]};
    if (view->shape[i] >= 0) continue;
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "%s.shape[%d] is %" PRId64 ", which is negative", name, i, view->shape[i]);
  }
  if (std::count(view->shape, view->shape + rank, 0) != 0) return true;
  if (view->data == nullptr)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "%s.data is null", name);
  return region.ComputeBounds(view->data, GetValueBytes(view->type), 1, dimensions) ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "%s overflows the address space", name);
}

bool CheckOverlap(const simdrope_view* written, const simdrope_view* read,
                  ErrorContext& error_context) {
  ViewRegion output = {};
  ViewRegion input = {};
  if (!CheckView("written", written, output, error_context) ||
      (read != nullptr && !CheckView("read", read, input, error_context))) {
    return false;
  }
  if (output.row_bytes == 0) return true;
  if (const Overlap overlap = FindOverlap(output); overlap != Overlap::kNone)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "the written array %s itself",
                                           DescribeOverlap(overlap));
  const Overlap overlap = input.row_bytes == 0 ? Overlap::kNone : FindOverlap(output, input);
  return overlap == Overlap::kNone ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "the written array %s the one that is read",
                                         DescribeOverlap(overlap));
}

}  // namespace
}  // namespace simdrope

simdrope_status simdrope_check_overlap(const simdrope_view* written, const simdrope_view* read,
                                       simdrope_error* error) {
  simdrope::ErrorContext error_context{error};
  return simdrope::CheckOverlap(written, read, error_context) ? SIMDROPE_OK : error_context.status;
}
