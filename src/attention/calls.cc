// Attention's entry points.
#include "attention/checks.h"
#include "attention/execute.h"
#include "attention/schedule.h"
#include "check/isa_name.h"
#include "simdrope/attention.h"

namespace simdrope::attention {
namespace {

// Returns null on failure.
const Isa* CheckScheduleArguments(const simdrope_batch* batch, const simdrope_attention* layer,
                                  int part_count, BatchExtents& extents,
                                  ErrorContext& error_context) {
  const bool is_valid =
      CheckCount("part_count", part_count, 1, SIMDROPE_MAX_ATTENTION_PARTS, error_context) &&
      CheckLayerShape(layer, error_context) && CheckBatch(batch, *layer, extents, error_context);
  return is_valid ? FindIsaOrCachedDefault("batch.isa", batch->isa, error_context) : nullptr;
}

bool GetWorkspaceSize(const simdrope_batch* batch, const simdrope_attention* layer, int part_count,
                      size_t* byte_count, ErrorContext& error_context) {
  if (byte_count == nullptr)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "byte_count is null");
  BatchExtents extents = {};
  if (CheckScheduleArguments(batch, layer, part_count, extents, error_context) == nullptr)
    return false;
  *byte_count = Scheduler(*batch, *layer, part_count).GetWorkspaceSize();
  return true;
}

bool Prepare(const simdrope_batch* batch, const simdrope_attention* layer, int part_count,
             void* memory, size_t byte_count, ErrorContext& error_context) {
  BatchExtents extents = {};
  const Isa* isa = CheckScheduleArguments(batch, layer, part_count, extents, error_context);
  if (isa == nullptr) return false;
  const Scheduler scheduler(*batch, *layer, part_count);
  const size_t needed_count = scheduler.GetWorkspaceSize();
  if (byte_count < needed_count) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "byte_count is %zu, but this batch and layer need a workspace of %zu bytes",
        byte_count, needed_count);
  }

  if (!CheckDisjointFromBatch(MakeDenseArray(memory, 1, static_cast<int64_t>(needed_count)), *batch,
                              *layer, extents, error_context))
    return false;
  scheduler.WriteWorkspace(*isa, extents, memory);
  return true;
}

bool Run(void* memory, const simdrope_attention* layer, int part, ErrorContext& error_context) {
  Workspace* workspace = memory != nullptr ? LocateWorkspace(memory) : nullptr;
  if (workspace == nullptr || workspace->self != workspace) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        "workspace is %p, which holds no prepared batch. Prepare it first, and do not move it",
        memory);
  }
  if (part < 0 || part >= workspace->part_count) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "part is %d, but the workspace was prepared with a part_count of %d", part,
        workspace->part_count);
  }
  if (!CheckLayer(layer, *workspace, error_context)) return false;
  if (workspace->has_part_started[part].exchange(true, std::memory_order_acquire)) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        "part is %d, which has already run. All %d parts must return before the next layer starts",
        part, workspace->part_count);
  }
  ExecutePart(*workspace, *layer, part);
  return true;
}

}  // namespace
}  // namespace simdrope::attention

simdrope_status simdrope_attention_get_workspace_size(const simdrope_batch* batch,
                                                      const simdrope_attention* layer,
                                                      int part_count, size_t* byte_count,
                                                      simdrope_error* error) {
  simdrope::ErrorContext error_context{error};
  return simdrope::attention::GetWorkspaceSize(batch, layer, part_count, byte_count, error_context)
             ? SIMDROPE_OK
             : error_context.status;
}

simdrope_status simdrope_attention_prepare(const simdrope_batch* batch,
                                           const simdrope_attention* layer, int part_count,
                                           void* workspace, size_t byte_count,
                                           simdrope_error* error) {
  simdrope::ErrorContext error_context{error};
  return simdrope::attention::Prepare(batch, layer, part_count, workspace, byte_count,
                                      error_context)
             ? SIMDROPE_OK
             : error_context.status;
}

simdrope_status simdrope_attention_run(void* workspace, const simdrope_attention* layer, int part,
                                       simdrope_error* error) {
  simdrope::ErrorContext error_context{error};
  return simdrope::attention::Run(workspace, layer, part, error_context) ? SIMDROPE_OK
                                                                         : error_context.status;
}
