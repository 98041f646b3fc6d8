// Checks on a whole call. They read nothing but its structs, positions and slots.
#ifndef SIMDROPE_CHECK_ARGUMENTS_H_
#define SIMDROPE_CHECK_ARGUMENTS_H_

#include <cstddef>

#include "check/call.h"
#include "check/overlap_checker.h"
#include "check/positions.h"
#include "check/table.h"
#include "check/tensor.h"

namespace simdrope {

inline bool CheckOptions(const simdrope_plan& plan, const simdrope_options& options,
                         ErrorContext& error_context) {
  if (!CheckStruct(&options, "options", "simdrope_part", error_context)) return false;
  if (options.part < 0 || options.part >= options.parts) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        "options.part is %d and options.parts is %d; part counts from 0 to "
        "parts - 1",
        options.part, options.parts);
  }
  if (!CheckEnum<SIMDROPE_FORWARD, SIMDROPE_INVERSE, SIMDROPE_TRANSPOSE>(
          "options.direction", options.direction, error_context)) {
    return false;
  }
  if (options.isa != nullptr) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        "options.isa is \"%.64s\", but a call with a plan uses the plan's ISA. "
        "Set settings.isa instead",
        options.isa);
  }
  if (options.table == nullptr) return true;
  if (options.direction == SIMDROPE_INVERSE) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        "options.direction is SIMDROPE_INVERSE, which a table does not support: "
        "its (cos, sin) pairs need not have magnitude 1. Use SIMDROPE_TRANSPOSE");
  }
  return CheckTableFields(options.table, plan.pair_count, error_context);
}

// Checks the arguments that every entry point has.
inline bool CheckCommonArguments(const simdrope_plan* plan, const simdrope_positions* positions,
                                 const simdrope_options* options, ErrorContext& error_context) {
  if (plan == nullptr) return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "plan is null");
  return CheckPositionFields(positions, error_context) &&
         (options == nullptr || CheckOptions(*plan, *options, error_context));
}

// Checks the other arrays that a call reads: positions, a table, weights and slots.
inline bool CheckInputs(const Call& call, const OverlapChecker& overlap_checker,
                        bool tensors_have_arrays, ErrorContext& error_context) {
  AuxiliaryArrays arrays;
  if (!CheckPositionArray(call, arrays, error_context) || !CheckPositionRange(call, error_context))
    return false;
  if (call.table != nullptr &&
      !CheckTableArrays(*call.table, call.batch_size, call.table->rows, arrays, error_context)) {
    return false;
  }
  if (arrays.count == 0 && !tensors_have_arrays) return true;
  for (size_t i = 0; i < call.tensor_count; ++i) {
    if (call.tensors[i].heads != 0 &&
        !(overlap_checker.CheckDstDisjoint(i, arrays, error_context) &&
          overlap_checker.CheckNormArrays(i, error_context) &&
          overlap_checker.CheckSlotArray(i, error_context))) {
      return SIMDROPE_PREPEND_ERROR(error_context, "tensors[%zu]", i);
    }
  }
  return true;
}

inline bool CheckTensorArray(const simdrope_tensor* tensors, size_t tensor_count,
                             ErrorContext& error_context) {
  if (tensor_count > SIMDROPE_MAX_TENSORS) {
    return SIMDROPE_UNSUPPORTED_ERROR(error_context,
                                      "count is %zu; a call takes at most %d tensors", tensor_count,
                                      SIMDROPE_MAX_TENSORS);
  }
  return tensors != nullptr || tensor_count == 0 ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "tensors is null");
}

inline bool CheckApply(const Call& call, ErrorContext& error_context) {
  if (!CheckTensorArray(call.tensors, call.tensor_count, error_context)) return false;
  OverlapChecker::Extents extents;
  OverlapChecker overlap_checker(call, extents);
  bool has_arrays = false;
  bool has_hadamard = false;
  for (size_t i = 0; i < call.tensor_count; ++i) {
    if (!CheckTensorFields(call, call.tensors[i], error_context))
      return SIMDROPE_PREPEND_ERROR(error_context, "tensors[%zu]", i);
    if (call.HasTokens() && !overlap_checker.Add(i, error_context)) return false;
    has_arrays |= call.tensors[i].norm != nullptr || call.tensors[i].slots != nullptr;
    has_hadamard |= call.tensors[i].hadamard > 0;
  }
  if (has_hadamard && !call.is_shift &&
      !CheckHadamardAgreement(call.tensors, call.tensor_count, error_context))
    return false;
  return call.IsEmpty() || CheckInputs(call, overlap_checker, has_arrays, error_context);
}

// For a simdrope_apply that lacks the argument `missing_name`: its plan or its positions.
inline bool CheckNoRotation(const simdrope_tensor* tensors, size_t tensor_count,
                            const simdrope_options& options, const char* missing_name,
                            ErrorContext& error_context) {
  if (!CheckStruct(&options, "options", "simdrope_part", error_context) ||
      !CheckTensorArray(tensors, tensor_count, error_context)) {
    return false;
  }
  if (options.table != nullptr)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "%s is null, but options.table is not",
                                           missing_name);
  for (size_t i = 0; i < tensor_count; ++i) {
    if (!CheckStruct(&tensors[i], "", "simdrope_dense", error_context))
      return SIMDROPE_PREPEND_ERROR(error_context, "tensors[%zu]", i);
    if (tensors[i].rotate == 0) continue;
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        "%s is null, but tensors[%zu].rotate is %d. To convert, transform or "
        "store without a rotation, set it to 0",
        missing_name, i, tensors[i].rotate);
  }
  return true;
}

inline bool CheckShift(const Call& call, ErrorContext& error_context) {
  if (call.table != nullptr)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           "options.table is not null; it must be null in a shift, "
                                           "because a table's values include the amplitude");
  return CheckEnum<SIMDROPE_CONSTANT, SIMDROPE_IDS>("deltas.kind", call.positions->kind,
                                                    error_context) ||
         SIMDROPE_PREPEND_ERROR(error_context, "a shift takes simdrope_constant or simdrope_ids: ");
}

inline bool CheckFillTable(const simdrope_table* table, const Call& call,
                           ErrorContext& error_context) {
  if (!CheckTableFields(table, call.plan->pair_count, error_context)) return false;
  if (call.table != nullptr) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, "options.table is %p; it must be null in simdrope_fill_table",
        static_cast<const void*>(call.table));
  }
  if (!call.HasTokens()) return true;
  AuxiliaryArrays arrays;
  return CheckPositionArray(call, arrays, error_context) &&
         CheckTableToFill(*table, call.batch_size, call.token_count, arrays, error_context) &&
         CheckPositionRange(call, error_context);
}

}  // namespace simdrope

#endif  // SIMDROPE_CHECK_ARGUMENTS_H_
