#include "python/attention.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <tuple>

#include "python/attention_arguments.h"
#include "python/rope.h"
#include "python/threads.h"

namespace simdrope::python {
namespace {

// Empty for None.
std::vector<float> ReadPerHeadValues(nb::handle object, const char* name, int64_t head_count) {
  if (object.is_none()) return {};
  const nb::object values = ConvertToArray(object);
  const Array array(values, name);
  if (array.shape.rank != 1 || array.shape.size(1) != head_count)
    array.ThrowShapeError("have a value for each of the query's " + std::to_string(head_count) +
                          " heads");
  return nb::cast<std::vector<float>>(values.attr("tolist")());
}

// As simdrope/_segments.py returns them.
using SegmentLists = std::vector<std::vector<std::tuple<int64_t, int64_t, std::vector<int64_t>>>>;

const Rope* ReadRope(nb::handle object, int64_t head_dim) {
  if (object.is_none()) return nullptr;
  const Rope* rope = nullptr;
  if (!nb::try_cast(object, rope))
    ThrowTypeError(std::string("`rope` must be a simdrope.Rope, but is a ") +
                   nb::inst_name(object).c_str());
  if (rope->head_dim != head_dim)
    ThrowValueError("`rope` has a head_dim of " + std::to_string(rope->head_dim) +
                    ", but the query's is " + std::to_string(head_dim));
  return rope;
}

std::vector<Segment> MakeSegments(const SegmentLists& lists, const Rope* rope,
                                  const Shape& batch_shape) {
  const int64_t sequence_count = batch_shape.size(1);
  if (lists.size() > 1 &&
      (batch_shape.rank > 1 || static_cast<int64_t>(lists.size()) != sequence_count))
    ThrowValueError("`segments` has " + std::to_string(lists.size()) +
                    " lists, but the batch has shape " + batch_shape.Format() +
                    ". It needs one for each sequence of a single batch dimension");
  std::vector<Segment> segments;
  for (int64_t sequence = 0; sequence < sequence_count && !lists.empty(); ++sequence) {
    for (const auto& [first_key, key_count, deltas] :
         lists[static_cast<size_t>(sequence) % lists.size()]) {
      if (rope == nullptr)
        ThrowValueError("`segments` needs `rope`, the Rope that rotated the keys, but it is None");
      const auto axis_count = static_cast<size_t>(simdrope_plan_axis_count(rope->plan.get()));
      if (deltas.size() != 1 && deltas.size() != axis_count)
        ThrowValueError("`segments` has " + std::to_string(deltas.size()) +
                        " position deltas in one segment, but `rope` has " +
                        std::to_string(axis_count) + " axes");
      segments.push_back(MakeSegment(sequence, first_key, key_count, deltas[0]));
      std::copy(deltas.begin(), deltas.end(), segments.back().position_deltas);
    }
  }
  return segments;
}

void FillWith(const nb::object& array, double value) { array[nb::ellipsis()] = value; }

void RunParts(AttentionWorkspace& workspace, const Attention& layer, const Threads& threads) {
  // Every part has the same status.
  std::optional<Status> first_status;
  {
    const nb::gil_scoped_release gil_release;
    threads.Run([&](int part) {
      const Status status = workspace.Run(layer, part);
      if (part == 0) first_status = status;
    });
  }
  if (first_status) ThrowIfError(*first_status);
}

nb::object ComputeAttention(nb::handle query, nb::handle key, nb::handle value, bool is_causal,
                            std::optional<float> scale, nb::handle mask,
                            std::optional<int64_t> window, std::optional<float> softcap,
                            nb::handle sinks, nb::handle alibi_slopes, nb::handle page_table,
                            nb::handle query_counts, nb::handle key_counts, nb::handle rope_object,
                            const SegmentLists& segment_lists, nb::handle out,
                            bool returns_log_sum_exp, ThreadCount thread_count,
                            const std::optional<std::string>& isa) {
  const AttentionArguments arguments(query, key, value, mask, page_table, query_counts, key_counts);
  const Array& queries = arguments.query();
  if (window && *window < 1)
    ThrowValueError("`window` must be at least 1, or None, but is " + std::to_string(*window));
  const std::vector<float> sink_values = ReadPerHeadValues(sinks, "sinks", queries.shape.size(2));
  const std::vector<float> slope_values =
      ReadPerHeadValues(alibi_slopes, "alibi_slopes", queries.shape.size(2));

  const Rope* rope = ReadRope(rope_object, queries.shape.size(1));
  const std::vector<Segment> segments = MakeSegments(segment_lists, rope, arguments.batch_shape());

  Shape shape = arguments.GetOutputShape();
  const nb::object result = out.is_none() ? queries.AllocateLike(shape) : nb::borrow(out);
  const Array output(result, "out", Array::kWrite);
  if (!out.is_none()) {
    RequireFloatType(output);
    if (!std::equal(shape.sizes, shape.sizes + shape.rank, output.shape.sizes,
                    output.shape.sizes + output.shape.rank))
      output.ThrowShapeError("have shape " + shape.Format());
    arguments.CheckOverlap(output);
  }
  --shape.rank;
  const nb::object log_sum_exp =
      returns_log_sum_exp ? queries.AllocateLike(shape, "float32") : nb::none();
  // The library does not write the padding after a sequence's queries.
  if (arguments.has_query_counts() && queries.shape.rank > 3) {
    if (out.is_none()) FillWith(result, 0);
    if (returns_log_sum_exp) FillWith(log_sum_exp, -std::numeric_limits<double>::infinity());
  }
  auto* const log_sum_exp_data =
      returns_log_sum_exp ? reinterpret_cast<float*>(Array(log_sum_exp, "log_sum_exp").data)
                          : nullptr;

  const Threads threads(thread_count, queries.is_torch(), arguments.EstimateByteCount());
  // Kept between calls, because page faults in new memory would take longer than a small call.
  thread_local AttentionWorkspace workspace;
  AttentionArguments::Call call = {};
  const auto prepare_call = [&](int64_t index) {
    arguments.DescribeCall(index, output, call);
    call.batch.causal = is_causal ? 1 : 0;
    call.batch.window = window.value_or(0);
    call.batch.isa = isa ? isa->c_str() : nullptr;
    call.layer.scale = scale.value_or(1 / std::sqrt(static_cast<float>(queries.shape.size(1))));
    call.batch.segments = segments.data();
    call.batch.segment_count = static_cast<int64_t>(segments.size());
    if (rope != nullptr) {
      call.layer.plan = rope->plan.get();
      call.layer.rotary_offset = rope->rotary_offset;
    }
    call.layer.softcap = softcap.value_or(0);
    call.layer.sinks = sink_values.empty() ? nullptr : sink_values.data();
    call.layer.alibi_slopes = slope_values.empty() ? nullptr : slope_values.data();
    if (returns_log_sum_exp)
      call.layer.log_sum_exp =
          log_sum_exp_data + index * shape.size(1) * shape.size(2) * shape.size(3);
    ThrowIfError(workspace.Prepare(call.batch, call.layer, threads.part_count()));
  };
  // Only their slots can make later calls fail, so those are checked before the first writes.
  for (int64_t index = 1; index < arguments.CountCalls(); ++index) prepare_call(index);
  for (int64_t index = 0; index < arguments.CountCalls(); ++index) {
    prepare_call(index);
    RunParts(workspace, call.layer, threads);
  }
  if (!out.is_none()) output.MarkWritten();
  return returns_log_sum_exp ? nb::make_tuple(result, log_sum_exp) : result;
}

}  // namespace

void DefineAttention(nb::module_& module) {
  using namespace nb::literals;
  module.def("compute_attention", ComputeAttention, "query"_a.none(), "key"_a.none(),
             "value"_a.none(), "causal"_a, "scale"_a.none(), "mask"_a.none(), "window"_a.none(),
             "softcap"_a.none(), "sinks"_a.none(), "alibi_slopes"_a.none(), "page_table"_a.none(),
             "query_counts"_a.none(), "key_counts"_a.none(), "rope"_a.none(), "segments"_a,
             "out"_a.none(), "return_log_sum_exp"_a, "threads"_a.none(), "isa"_a.none());
}

}  // namespace simdrope::python
