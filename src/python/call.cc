#include "python/call.h"

#include <algorithm>
#include <string>
#include <vector>

#include "python/format_errors.h"

namespace simdrope::python {
namespace {

// With less data than this, releasing the GIL costs more time than it saves.
constexpr int64_t kBytesToReleaseGil = 256 << 10;

template <class Pointer>
void AdvancePointer(Pointer*& pointer, int64_t byte_count) {
  pointer = const_cast<char*>(static_cast<const char*>(pointer)) + byte_count;
}

// If `read` is null, checks that `written` does not overlap itself.
void RequireDisjoint(const Array& written, const Array* read) {
  const simdrope_view written_view = written.MakeView();
  const simdrope_view read_view = (read != nullptr ? read : &written)->MakeView();
  const Status status([&](simdrope_error* error) {
    return simdrope_check_overlap(&written_view, read != nullptr ? &read_view : nullptr, error);
  });
  if (!status.ok())
    ThrowValueError((read != nullptr ? "`out` and " + QuoteName(read->name) : "`out`") + ": " +
                    status.message());
}

}  // namespace

Call::Call(const simdrope_plan* plan, const Shape& shape, int token_dimension)
    : plan_(plan),
      positions_(From(0, shape.size(token_dimension))),
      batch_rank_(std::max(shape.rank - token_dimension, 0)) {
  for (int i = 0; i < std::max(batch_rank_, 1); ++i) {
    batch_dimensions_[i].size = shape.size(token_dimension + 1 + i);
    batch_dimensions_[i].byte_strides[kPositions] = batch_dimensions_[i].byte_strides[kTable] = 0;
  }
}

void Call::ThrowBatchShapeError(size_t stream, const Array& array) const {
  const bool is_operand = stream >= kSrc;
  std::string sizes = is_operand ? std::to_string(positions_.tokens) : "";
  for (int i = 0; i < batch_rank_; ++i)
    sizes.insert(0, std::to_string(batch_dimensions_[i].size) + (sizes.empty() ? "" : ", "));
  const std::string requirement = is_operand ? "match the call's batch and token dimensions"
                                             : "broadcast to the call's batch dimensions";
  array.ThrowShapeError(requirement + ", [" + sizes + ']');
}

void Call::SetBatchStrides(size_t stream, const Array& array, int token_dimension, int rank) {
  for (int i = 0; token_dimension + 1 + i <= rank; ++i) {
    const int64_t size = array.shape.size(token_dimension + 1 + i);
    if (size == 1) continue;
    if (i >= batch_rank_ || size != batch_dimensions_[i].size) {
      ThrowBatchShapeError(stream, array);
    }
    batch_dimensions_[i].byte_strides[stream] =
        array.stride(token_dimension + 1 + i) * array.element_bytes;
  }
}

void Call::SetStart(simdrope_positions_kind kind, int64_t start) {
  positions_.kind = kind;
  positions_.start = start;
}

void Call::SetPositions(const Array& values, bool can_broadcast_tokens) {
  const int axis_count = simdrope_plan_axis_count(plan_);
  const bool has_axes = axis_count > 1 && values.shape.rank > 1;
  const bool is_broadcast = can_broadcast_tokens && values.shape.size(1) == 1;
  if ((!is_broadcast && (values.shape.rank == 0 || values.shape.size(1) != positions_.tokens)) ||
      (has_axes && values.shape.sizes[0] != axis_count && values.shape.sizes[0] != 1)) {
    values.ThrowShapeError("have shape [" +
                           (axis_count > 1 ? std::to_string(axis_count) + ", " : "") + "..., " +
                           std::to_string(positions_.tokens) + "]");
  }
  // The first dimension is ambiguous if the batch dimension that it aligns with has size
  // axis_count.
  const int batch_dimension = values.shape.rank - 2;
  if (has_axes && values.shape.sizes[0] == axis_count && batch_dimension < batch_rank_ &&
      batch_dimensions_[batch_dimension].size == axis_count) {
    const std::string sizes_text = values.shape.Format().substr(1);
    const std::string count_text = std::to_string(axis_count);
    ThrowValueError(QuoteName(values.name) + " has the ambiguous shape [" + sizes_text +
                    ": the Rope has " + count_text + " axes, and the input has " + count_text +
                    " sequences. For sequences, pass the shape [1, " + sizes_text +
                    "; for axes, [" + count_text + ", 1" + sizes_text.substr(count_text.size()));
  }
  position_values_ = &values;
  positions_.kind = SIMDROPE_IDS;
  positions_.type = values.type;
  positions_.values = values.data;
  positions_.token_stride = is_broadcast ? 0 : values.stride(1);
  positions_.axis_stride = has_axes ? values.stride(values.shape.rank) : 0;
  SetBatchStrides(kPositions, values, 1, values.shape.rank - (has_axes ? 1 : 0));
}

void Call::SetOffsetOrPositions(int64_t offset, nb::handle positions,
                                std::optional<IndexArray>& storage) {
  SetStart(SIMDROPE_START, offset);
  if (positions.is_none()) return;
  if (offset != 0)
    ThrowValueError("`offset` must be 0 if `positions` is set, but is " + std::to_string(offset));
  SetPositions(storage.emplace(positions, "positions").array);
}

void Call::AddOperand(const Operand& operand) {
  for (int i = 0; i < std::max(batch_rank_, 1); ++i)
    std::fill_n(batch_dimensions_[i].byte_strides + GetStreamIndex(operand_count_, kSrc), 3, 0);
  // Unlike positions, an operand's arrays must match the batch dimensions without broadcasting.
  const auto add_stream = [&](Stream stream, const Array& array, int token_dimension) {
    bool matches = array.shape.size(token_dimension) == positions_.tokens;
    for (int i = 0; i < batch_rank_; ++i)
      matches &= array.shape.size(token_dimension + 1 + i) == batch_dimensions_[i].size;
    if (!matches) ThrowBatchShapeError(stream, array);
    SetBatchStrides(GetStreamIndex(operand_count_, stream), array, token_dimension,
                    array.shape.rank);
  };
  if (!operand.IsShiftBySlot()) add_stream(kSrc, operand.src(), 3);
  if (const Array* slots = operand.slot_values()) {
    add_stream(kSlots, *slots, 1);
  } else {
    add_stream(kDst, operand.dst(), 3);
  }
  bytes_per_token_ +=
      operand.tensor.heads * operand.src().shape.size(1) * operand.src().element_bytes;
  operands_[operand_count_++] = &operand;
}

void Call::SetTable(const Array& cos, const Array& sin, TableColumns columns) {
  table_ = simdrope_table_planes(cos.data, sin.data, cos.type, cos.shape.size(2),
                                 static_cast<int>(columns.pair_count));
  table_.row_stride = cos.stride(2);
  table_.element_stride = cos.stride(1) * columns.step;
  SetBatchStrides(kTable, cos, 2, cos.shape.rank);
  bytes_per_token_ += 2 * columns.pair_count * cos.element_bytes;
  cos_ = &cos;
  sin_ = &sin;
}

// Merges adjacent batch dimensions if one stride describes both in every stream. At least one
// remains. The innermost is the library's batch, and RunPart loops over the others.
void Call::MergeDimensions() {
  if (batch_rank_ <= 1) {
    batch_rank_ = 1;
    return;
  }
  int merged_rank = 0;
  for (int i = 0; i < batch_rank_; ++i) {
    const Dimension& outer = batch_dimensions_[i];
    if (outer.size == 1) continue;
    Dimension& inner = batch_dimensions_[std::max(merged_rank - 1, 0)];
    const auto is_mergeable = [&](int64_t outer_bytes, int64_t inner_bytes) {
      return outer_bytes == inner_bytes * inner.size;
    };
    if (merged_rank != 0 &&
        std::equal(outer.byte_strides, outer.byte_strides + GetStreamIndex(operand_count_, kSrc),
                   inner.byte_strides, is_mergeable)) {
      inner.size *= outer.size;
    } else {
      batch_dimensions_[merged_rank++] = outer;
    }
  }
  batch_rank_ = std::max(merged_rank, 1);
}

void Call::CheckOverlapAcrossCalls() const {
  for (size_t i = 0; i < operand_count_; ++i) {
    if (const Array* slots = operands_[i]->slot_values()) {
      ThrowValueError(
          "with `slots` (shape " + slots->shape.Format() +
          "), the batch dimensions must be mergeable into one, but the arrays' strides need " +
          std::to_string(batch_rank_) + " dimensions. Pass contiguous arrays");
    }
    const Array& out = operands_[i]->dst();
    std::vector<const Array*> other_arrays = {position_values_, cos_, sin_};
    for (size_t j = 0; j < operand_count_; ++j) {
      const Operand& other = *operands_[j];
      other_arrays.insert(other_arrays.end(),
                          {other.weights(), other.biases(), i != j ? &other.dst() : nullptr,
                           other.IsInPlace() ? nullptr : &other.src()});
    }
    RequireDisjoint(out, nullptr);
    for (const Array* other : other_arrays) {
      if (other != nullptr) RequireDisjoint(out, other);
    }
  }
}

Status Call::RunPart(EntryPoint entry_point, Options options) const {
  int64_t call_count = 1;
  for (int i = 1; i < batch_rank_; ++i) call_count *= batch_dimensions_[i].size;
  const auto run_call = [&](int64_t call_index, simdrope_error* error) {
    const auto compute_offset = [&](size_t stream) {
      int64_t byte_count = 0;
      for (int64_t i = 1, outer_index = call_index; i < batch_rank_;
           outer_index /= batch_dimensions_[i++].size)
        byte_count +=
            outer_index % batch_dimensions_[i].size * batch_dimensions_[i].byte_strides[stream];
      return byte_count;
    };
    const auto get_batch_stride = [&](size_t stream, const Array* array) {
      const int64_t byte_count = batch_dimensions_[0].byte_strides[stream];
      return byte_count == 0 ? 0 : byte_count / array->element_bytes * array->block_size();
    };
    Positions positions = positions_;
    positions.batch = batch_dimensions_[0].size;
    positions.batch_stride = get_batch_stride(kPositions, position_values_);
    AdvancePointer(positions.values, compute_offset(kPositions));
    Table table = table_;
    table.batch_stride = get_batch_stride(kTable, cos_);
    AdvancePointer(table.cos, compute_offset(kTable));
    AdvancePointer(table.sin, compute_offset(kTable));
    if (entry_point == nullptr)
      return simdrope_fill_table(plan_, &table, &positions, &options, error);

    Tensor tensors[SIMDROPE_MAX_TENSORS];
    Slots slots[SIMDROPE_MAX_TENSORS];
    for (size_t i = 0; i < operand_count_; ++i) {
      const Operand& operand = *operands_[i];
      Tensor& tensor = tensors[i] = operand.tensor;
      if (!operand.IsShiftBySlot()) {
        tensor.batch = positions.batch;
        tensor.src_strides.batch = get_batch_stride(GetStreamIndex(i, kSrc), &operand.src());
      }
      AdvancePointer(tensor.src, compute_offset(GetStreamIndex(i, kSrc)));
      AdvancePointer(tensor.dst, compute_offset(GetStreamIndex(i, kDst)));
      if (tensor.slots == nullptr) {
        tensor.dst_strides.batch = get_batch_stride(GetStreamIndex(i, kDst), &operand.dst());
        // Without slots, each sequence is a page.
        if (operand.has_cache()) tensor.dst_format.page_count = positions.batch;
        continue;
      }
      slots[i] = operand.slots;
      slots[i].batch = positions.batch;
      slots[i].batch_stride = get_batch_stride(GetStreamIndex(i, kSlots), operand.slot_values());
      tensor.slots = &slots[i];
    }
    options.table = cos_ != nullptr ? &table : nullptr;
    return entry_point(plan_, tensors, operand_count_, plan_ != nullptr ? &positions : nullptr,
                       &options, error);
  };
  return Status([&](simdrope_error* error) {
    simdrope_status status = SIMDROPE_OK;
    for (int64_t call_index = 0; call_index < call_count && status == SIMDROPE_OK; ++call_index)
      status = run_call(call_index, error);
    return status;
  });
}

void Call::RunPartOrThrow(EntryPoint entry_point, const Options& options) const {
  const Status status = RunPart(entry_point, options);
  if (status.ok()) return;
  const nb::gil_scoped_acquire gil;
  ThrowIfFormatError(operands_, operand_count_, entry_point == simdrope_shift, options.direction);
  ThrowIfError(status);
}

void Call::Run(EntryPoint entry_point, ThreadCount requested_thread_count, const Options& options) {
  MergeDimensions();
  int64_t byte_count = bytes_per_token_ * positions_.tokens;
  for (int i = 0; i < batch_rank_; ++i) byte_count *= batch_dimensions_[i].size;
  const Threads threads(requested_thread_count,
                        operand_count_ != 0 && operands_[0]->src().is_torch(), byte_count);
  if (batch_rank_ > 1) CheckOverlapAcrossCalls();

  std::optional<nb::gil_scoped_release> gil_release;
  if (byte_count >= kBytesToReleaseGil) gil_release.emplace();
  if (batch_rank_ > 1 || threads.part_count() > 1) {
    // Validates everything first, so that no part can fail after another has written its output.
    Options check_only = options;
    check_only.check_only = 1;
    RunPartOrThrow(entry_point, check_only);
  }
  if (threads.part_count() == 1) return RunPartOrThrow(entry_point, options);
  threads.Run([&](int part) {
    Options part_options = options;
    part_options.part = part;
    part_options.parts = threads.part_count();
    static_cast<void>(RunPart(entry_point, part_options));
  });
}

}  // namespace simdrope::python
