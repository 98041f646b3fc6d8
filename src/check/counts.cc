#include "check/counts.h"

#include "compiler.h"

namespace simdrope {
namespace {

// Prepends the first count (tokens or batch) that differs from the positions' to the error message.
void PrependCountMismatch(const char* name, const char* subject, int64_t batch_size,
                          int64_t token_count, const simdrope_positions& positions,
                          ErrorContext& error_context) {
  const bool same_tokens = token_count == positions.tokens;
  PrependErrorMessage(
      error_context,
      "%s.%s is %" PRId64 ", but %s a batch of %" PRId64 " with %" PRId64 " token%s each. ", name,
      same_tokens ? "batch" : "tokens", same_tokens ? batch_size : token_count, subject,
      positions.batch, positions.tokens, positions.tokens == 1 ? "" : "s");
}

// Sets the error message to a constructor call for positions of the same kind that match the
// tensor.
void SuggestPositions(const simdrope_tensor& tensor, const simdrope_positions& positions,
                      ErrorContext& error_context) {
  const int64_t batch_size = tensor.batch;
  const bool has_starts =
      positions.kind == SIMDROPE_START || positions.kind == SIMDROPE_SEQUENCE_STARTS;
  if (HasValues(positions) || (has_starts && batch_size != 1)) {
    const char* ids_constructor =
        positions.axis_stride == 0 ? "ids(ids" : "coordinates(coordinates";
    SetErrorMessage(error_context, "simdrope_%s, type, %" PRId64 ", %" PRId64 ")",
                    has_starts ? "from_each(starts" : ids_constructor, batch_size, tensor.tokens);
  } else {
    SetErrorMessage(error_context, "simdrope_%s, %" PRId64 ")%s",
                    has_starts ? "from(start" : "constant(position", tensor.tokens,
                    batch_size == 1 ? "" : ", with its `batch` set to the tensor's");
  }
}

}  // namespace

void DescribeTensorTokens(const simdrope_tensor& tensor, const simdrope_positions& positions,
                          ErrorContext& error_context) {
  if (tensor.slots != nullptr && tensor.src == tensor.dst) {
    SetErrorMessage(error_context,
                    "This tensor is for simdrope_shift; a store takes simdrope_make_store");
  } else {
    SuggestPositions(tensor, positions, error_context);
    if (tensor.batch == 1 && positions.batch > 1) {
      // Conditional, because a larger tensor could lead past the end of the caller's memory.
      PrependErrorMessage(error_context,
                          "If the data holds those sequences, make the tensor with "
                          "simdrope_batched(data, type, %" PRId64 ", %" PRId64 ", %" PRId64
                          ", %" PRId64 "). Otherwise it takes ",
                          positions.batch, positions.tokens, tensor.heads, tensor.head_dim);
    } else {
      PrependErrorMessage(error_context, "This tensor takes ");
    }
  }
  PrependCountMismatch("", "the positions have", tensor.batch, tensor.tokens, positions,
                       error_context);
}

void DescribeSlotTokens(const simdrope_slots& slots, const simdrope_positions& positions,
                        ErrorContext& error_context) {
  if (slots.pages == SIMDROPE_UNSTATED) {
    SetErrorMessage(error_context, "simdrope_make_slots(values, type, %" PRId64 ", %" PRId64 ")",
                    positions.batch, positions.tokens);
  } else {
    SetErrorMessage(error_context,
                    "simdrope_batched_slots(values, type, %" PRId64 ", %" PRId64 ", %" PRId64
                    ", %" PRId64 ")",
                    positions.batch, positions.tokens, slots.pages, slots.page_size);
  }
  PrependErrorMessage(error_context, "This call takes a slot for each token: ");
  PrependCountMismatch(".slots", "the call has", slots.batch, slots.tokens, positions,
                       error_context);
}

bool CheckSameTokens(const simdrope_tensor* tensors, size_t tensor_count,
                     ErrorContext& error_context) {
  for (size_t i = 0; i < tensor_count; ++i) {
    const int64_t batch_size = tensors[i].batch;
    const int64_t token_count = tensors[i].tokens;
    if (batch_size < 0 || token_count < 0) {
      SetErrorMessage(error_context, "; neither may be negative");
    } else if (batch_size != tensors[0].batch || token_count != tensors[0].tokens) {
      SetErrorMessage(error_context, ", but tensors[0] has %" PRId64 " and %" PRId64,
                      tensors[0].batch, tensors[0].tokens);
    } else {
      continue;
    }
    return SIMDROPE_PREPEND_ERROR(error_context,
                                  "tensors[%zu].batch is %" PRId64 " and its tokens are %" PRId64,
                                  i, batch_size, token_count);
  }
  return true;
}

}  // namespace simdrope
