// The entry points that operate on tensors and tables. Each checks its arguments, lowers them to a
// job, and executes it.
#include "check/arguments.h"
#include "check/isa_name.h"
#include "compiler.h"
#include "run/execute.h"
#include "run/fill_table.h"
#include "run/lower.h"
#include "run/lower_pipelines.h"
#include "simdrope/simdrope.h"

namespace simdrope {
namespace {

// A one-token call is the most common, and is so short that its checks and loops take much of its
// time. So it is compiled separately, with its size as a constant, which removes half of their
// instructions.
enum class CallSize {
  kOneTokenOnePart,  // part_count is 1, and the call is not a shift
  kOneToken,
  kAny
};

template <CallSize kSize>
SIMDROPE_FLATTEN SIMDROPE_NOINLINE simdrope_status
CheckAndRun(const simdrope_plan* plan, const simdrope_tensor* tensors, size_t tensor_count,
            const simdrope_positions* positions, const simdrope_options* options, bool is_shift,
            simdrope_error* error) {
  ErrorContext error_context{error};
  if (!CheckCommonArguments(plan, positions, options, error_context)) return error_context.status;
  Call call = MakeCall(plan, positions, options);
  call.tensors = tensors;
  call.tensor_count = tensor_count;
  call.is_shift = kSize != CallSize::kOneTokenOnePart && is_shift;
  if (kSize != CallSize::kAny) call.batch_size = call.token_count = 1;
  if (kSize == CallSize::kOneTokenOnePart) call.part_count = 1;
  if ((call.is_shift && !CheckShift(call, error_context)) || !CheckApply(call, error_context))
    return error_context.status;
  if (call.check_only || call.IsEmpty()) return SIMDROPE_OK;
  const Job job = LowerCall(call);
  if constexpr (kSize == CallSize::kAny) {
    // A job that transposes needs a larger angle buffer. Sizing the buffer at run time keeps the
    // stack of other jobs small.
    ExecuteJob(job, StoredPipelines(call, job),
               SIMDROPE_STACK_BYTES(AngleBuffer::ComputeStorageBytes(job.angle_pair_capacity),
                                    kCacheLineBytes));
  } else {
    AngleBuffer::DefaultStorage storage;
    ExecuteJob(job, LazyPipelines(call, job), &storage);
  }
  return SIMDROPE_OK;
}

simdrope_status DispatchCall(const simdrope_plan* plan, const simdrope_tensor* tensors,
                             size_t tensor_count, const simdrope_positions* positions,
                             const simdrope_options* options, bool is_shift,
                             simdrope_error* error) {
  if (positions == nullptr || positions->batch != 1 || positions->tokens != 1)
    return CheckAndRun<CallSize::kAny>(plan, tensors, tensor_count, positions, options, is_shift,
                                       error);
  if (!is_shift && (options == nullptr || options->parts == 1))
    return CheckAndRun<CallSize::kOneTokenOnePart>(plan, tensors, tensor_count, positions, options,
                                                   false, error);
  return CheckAndRun<CallSize::kOneToken>(plan, tensors, tensor_count, positions, options, is_shift,
                                          error);
}

// For a null plan or null positions. The tensors give the token count, and the ISA gives the
// kernels.
SIMDROPE_NOINLINE simdrope_status ApplyWithoutRotation(
    const simdrope_plan* plan, const simdrope_tensor* tensors, size_t tensor_count,
    const simdrope_positions* positions, const simdrope_options* options, simdrope_error* error) {
  ErrorContext error_context{error};
  const simdrope_options defaults = simdrope_part(0, 1);
  if (options == nullptr) options = &defaults;
  if (!CheckNoRotation(tensors, tensor_count, *options, plan == nullptr ? "plan" : "positions",
                       error_context) ||
      (positions == nullptr && !CheckSameTokens(tensors, tensor_count, error_context))) {
    return error_context.status;
  }
  simdrope_positions default_positions =
      simdrope_constant(0, tensor_count != 0 ? tensors[0].tokens : 0);
  default_positions.batch = tensor_count != 0 ? tensors[0].batch : 0;
  if (positions == nullptr) positions = &default_positions;
  if (plan != nullptr)
    return DispatchCall(plan, tensors, tensor_count, positions, options, /*is_shift=*/false, error);

  const Isa* isa = FindIsaOrCachedDefault("options.isa", options->isa, error_context);
  if (isa == nullptr) return error_context.status;
  const simdrope_plan kernels_only_plan(*isa);
  simdrope_options options_without_isa = *options;
  options_without_isa.isa = nullptr;
  return DispatchCall(&kernels_only_plan, tensors, tensor_count, positions, &options_without_isa,
                      /*is_shift=*/false, error);
}

}  // namespace
}  // namespace simdrope

simdrope_status simdrope_apply(const simdrope_plan* plan, const simdrope_tensor* tensors,
                               size_t count, const simdrope_positions* positions,
                               const simdrope_options* options, simdrope_error* error) {
  if (SIMDROPE_UNLIKELY(plan == nullptr || positions == nullptr))
    return simdrope::ApplyWithoutRotation(plan, tensors, count, positions, options, error);
  return simdrope::DispatchCall(plan, tensors, count, positions, options, /*is_shift=*/false,
                                error);
}

simdrope_status simdrope_shift(const simdrope_plan* plan, const simdrope_tensor* tensors,
                               size_t count, const simdrope_positions* deltas,
                               const simdrope_options* options, simdrope_error* error) {
  return simdrope::DispatchCall(plan, tensors, count, deltas, options, /*is_shift=*/true, error);
}

simdrope_status simdrope_fill_table(const simdrope_plan* plan, const simdrope_table* table,
                                    const simdrope_positions* positions,
                                    const simdrope_options* options, simdrope_error* error) {
  simdrope::ErrorContext error_context{error};
  if (!simdrope::CheckCommonArguments(plan, positions, options, error_context))
    return error_context.status;
  const simdrope::Call call = simdrope::MakeCall(plan, positions, options);
  if (!simdrope::CheckFillTable(table, call, error_context)) return error_context.status;
  if (!call.check_only && call.HasTokens())
    simdrope::FillTable(simdrope::LowerTokens(call),
                        simdrope::LowerTable(call, *table, /*is_output=*/true));
  return SIMDROPE_OK;
}
