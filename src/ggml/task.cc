#include "ggml/task.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ggml/known_fields.h"

namespace simdrope::ggml {
namespace {

// The rows that a shift changes are often all at one end of the cache. To balance the load, a shift
// is split into parts of about this many tokens, which go to the threads in round-robin order.
constexpr int64_t kShiftedTokensPerPart = 256;

const GgmlTensor* FindNormNode(const Chain& chain) {
  return chain[chain[Role::kNorm] != nullptr ? Role::kNorm : Role::kNormAfter];
}

// For a chain without a rotation, where only a norm or a Hadamard transform fixes the head size. If
// there is neither, any divisor of `row_size` is correct, and smaller heads give the threads more
// parts.
int64_t SelectHeadDim(const Chain& chain, int64_t row_size) {
  if (const GgmlTensor* norm = FindNormNode(chain)) return norm->ne[0];
  if (const GgmlTensor* hadamard = chain[Role::kHadamard]) return hadamard->ne[0];
  const int64_t parallel_head_dim = std::gcd(row_size, 256);
  return parallel_head_dim >= 32 ? parallel_head_dim : row_size;
}

// True if node.src[1] is contiguous, and the same for every token.
bool IsBroadcastOverTokens(const GgmlTensor& node, const Shape& shape) {
  const GgmlTensor& values = *node.src[1];
  return IsDense(values) && (HasShape(values, node.ne[0]) ||
                             (HasShape(values, shape.head_dim, shape.head_count) &&
                              node.ne[0] == shape.head_dim && node.ne[1] == shape.head_count));
}

}  // namespace

// Views the chain's elements as tokens and heads. `column_stride` is 0 unless the chain stores into
// a transposed cache.
bool Task::LowerShape(const Chain& chain, int64_t column_stride, NodeError& error) {
  if (const GgmlTensor* rope = chain[Role::kRope]) {
    shape_ = {rope->ne[3], rope->ne[2], rope->ne[1], rope->ne[0]};
    return true;
  }
  const int64_t element_count = CountElements(chain.source());
  const GgmlTensor* store = chain[Role::kSetRows];
  const int64_t row_size = store == nullptr     ? element_count
                           : column_stride != 0 ? store->ne[1] / column_stride
                                                : store->ne[0];
  const int64_t head_dim = SelectHeadDim(chain, row_size);
  if (row_size % head_dim != 0)
    return SIMDROPE_NODE_ERROR(
        error, *result_node_, "row size (%" PRId64 ") is not a multiple of head size (%" PRId64 ")",
        row_size, head_dim);
  shape_ = {1, element_count / row_size, row_size / head_dim, head_dim};
  return true;
}

bool Task::Lower(const Chain& chain, PlanCache& plans, ColumnStrideCache& column_strides,
                 NodeError& error) {
  for (const Chain::FusedNode& fused : chain) {
    if (!CheckFieldsAreKnown(*fused.node, error)) return false;
  }
  const GgmlTensor& source = chain.source();
  const GgmlTensor& result = *chain.last().node;
  const GgmlTensor* store = chain[Role::kSetRows];
  result_node_ = &result;
  int64_t column_stride = 0;
  if (store != nullptr && store->ne[0] == 1) {
    column_stride = column_strides.GetStride(*store->src[1], store->ne[1]);
    if (column_stride == 0)
      return SIMDROPE_NODE_ERROR(error, *store,
                                 "ne[0] is 1, but the values of src[1] (%s) are not int64 indices "
                                 "of whole columns in a cache of ne[1] (%" PRId64 ") elements",
                                 DescribeLayout(*store->src[1]).text, store->ne[1]);
  }
  if (!LowerShape(chain, column_stride, error)) return false;

  const std::optional<simdrope_strides> src_strides = GetStrides(source, shape_);
  if (!src_strides)
    return SIMDROPE_NODE_ERROR(error, *chain.first().node,
                               "the type or strides of its input `%s` (%s) are unsupported",
                               source.name, DescribeLayout(source).text);
  tensor_ = simdrope_batched(source.data, GetElementType(source), shape_.batch_size,
                             shape_.token_count, shape_.head_count, shape_.head_dim);
  tensor_.src_strides = *src_strides;
  tensor_.hadamard = 0;
  if (const GgmlTensor* hadamard = chain[Role::kHadamard]) {
    if (hadamard->ne[0] != hadamard->src[1]->ne[0] || hadamard->ne[0] > shape_.head_dim)
      return SIMDROPE_NODE_ERROR(error, *hadamard,
                                 "ne[0] (%" PRId64 ") must equal src[1]->ne[0] (%" PRId64
                                 "), and be at most head size (%" PRId64 ")",
                                 hadamard->ne[0], hadamard->src[1]->ne[0], shape_.head_dim);
    tensor_.hadamard = static_cast<int>(hadamard->ne[0]);
  }
  if (store != nullptr) {
    if (!LowerSetRows(*store, column_stride, error)) return false;
  } else if (const std::optional<simdrope_strides> dst_strides = GetStrides(result, shape_)) {
    tensor_.dst = result.data;
    tensor_.dst_type = GetElementType(result);
    tensor_.dst_strides = *dst_strides;
  } else {
    return SIMDROPE_NODE_ERROR(error, result,
                               "the type or strides of its result (%s) are unsupported",
                               DescribeLayout(result).text);
  }

  direction_ = kForward;
  if (const GgmlTensor* rope = chain[Role::kRope]) {
    if (GetOp(*rope) == Op::kRopeBack && chain.first().index != chain.last().index)
      return SIMDROPE_NODE_ERROR(error, *rope, "op (ROPE_BACK) cannot be fused with other nodes");
    if (!LowerRope(*rope, plans, error)) return false;
  } else {
    tensor_.rotate = 0;
  }
  if (const GgmlTensor* scale = chain[Role::kScale]) tensor_.scale = GetFloatParam(*scale, 0);
  return LowerNorm(chain, error) && LowerShift(chain, error);
}

bool Task::LowerRope(const GgmlTensor& node, PlanCache& plans, NodeError& error) {
  const RopeParams params = ReadRopeParams(node);
  if (!CheckRopeParams(node, params, error)) return false;
  const GgmlTensor* ids = node.src[1];
  const GgmlTensor* factors = node.src[2];
  const int64_t position_count = node.ne[2] * (HasAxes(params) ? 4 : 1);
  if (GetIndexType(*ids) != SIMDROPE_I32 || ids->ne[0] < position_count) {
    return SIMDROPE_NODE_ERROR(error, node,
                               "src[1] (%s) must be a contiguous i32 row of at least %" PRId64
                               " positions, one per token and axis",
                               DescribeLayout(*ids).text, position_count);
  }
  if (factors != nullptr &&
      (factors->type != GgmlType::kF32 || factors->data == nullptr ||
       factors->nb[0] != sizeof(float) || factors->ne[0] < CountPairs(params))) {
    return SIMDROPE_NODE_ERROR(
        error, node,
        "src[2] (%s, data %p) must be an allocated, contiguous f32 row of at least %" PRId64
        " frequency factors, one per pair",
        DescribeLayout(*factors).text, factors->data, CountPairs(params));
  }
  plan_ = plans.GetOrCreatePlan(
      params, factors != nullptr ? static_cast<const float*>(factors->data) : nullptr);
  if (!plan_->status().ok()) {
    error.SetLibraryMessage(node, plan_->status().message());
    return false;
  }
  tensor_.rotary_offset = params.offset;
  positions_ = simdrope_ids(ids->data, SIMDROPE_I32, shape_.batch_size, shape_.token_count);
  positions_.batch_stride = 0;
  positions_.axis_stride = shape_.token_count;
  if (GetOp(node) == Op::kRopeBack) direction_ = kTranspose;
  return true;
}

bool Task::LowerNorm(const Chain& chain, NodeError& error) {
  const GgmlTensor* node = FindNormNode(chain);
  if (node == nullptr) return true;
  const bool is_after_rotation = node == chain[Role::kNormAfter];
  if (!is_after_rotation && chain[Role::kNormAfter] != nullptr)
    return SIMDROPE_NODE_ERROR(error, *chain[Role::kNormAfter],
                               "a chain can have only one norm, and this one already has %s",
                               DescribeNode(*node).text);
  norm_ = RmsNorm(GetFloatParam(*node, 0));
  norm_.after_rotation = is_after_rotation ? 1 : 0;
  if (node->ne[0] == shape_.head_dim) {
    if (GetOp(*node) == Op::kNorm) norm_.kind = SIMDROPE_LAYER_NORM;
  } else if (node->ne[0] == shape_.row_size() && GetOp(*node) == Op::kRmsNorm) {
    norm_.kind = SIMDROPE_TOKEN_RMS_NORM;
  } else {
    return SIMDROPE_NODE_ERROR(error, *node,
                               "ne[0] (%" PRId64 ") must be head size (%" PRId64
                               ") or, for rms_norm only, row size (%" PRId64 ")",
                               node->ne[0], shape_.head_dim, shape_.row_size());
  }
  tensor_.norm = &norm_;

  const GgmlTensor* weight = chain[is_after_rotation ? Role::kWeightAfter : Role::kWeight];
  if (weight == nullptr) return true;
  if (weight->ne[0] != node->ne[0] || !IsBroadcastOverTokens(*weight, shape_))
    return SIMDROPE_NODE_ERROR(error, *weight,
                               "the norm weights src[1] (%s) must be contiguous and the same for "
                               "every token, and ne[0] (%" PRId64
                               ") must be the norm's ne[0] (%" PRId64 ")",
                               DescribeLayout(*weight->src[1]).text, weight->ne[0], node->ne[0]);
  const GgmlTensor& weights = *weight->src[1];
  norm_.weights = weights.data;
  norm_.type = GetElementType(weights);
  norm_.count = CountElements(weights);

  const GgmlTensor* bias = chain[Role::kBias];
  if (bias == nullptr) return true;
  const GgmlTensor& biases = *bias->src[1];
  if (!IsBroadcastOverTokens(*bias, shape_) || biases.type != weights.type ||
      CountElements(biases) != norm_.count)
    return SIMDROPE_NODE_ERROR(error, *bias,
                               "the norm biases src[1] (%s) must be contiguous and the same for "
                               "every token, with the type and size of the weights (%s)",
                               DescribeLayout(biases).text, DescribeLayout(weights).text);
  norm_.biases = biases.data;
  return true;
}

bool Task::LowerSetRows(const GgmlTensor& node, int64_t column_stride, NodeError& error) {
  const GgmlTensor& rows = *node.src[0];
  const GgmlTensor& indices = *node.src[1];
  if (shape_.batch_size != 1 || !HasShape(rows, node.ne[0], rows.ne[1]))
    return SIMDROPE_NODE_ERROR(
        error, node, "src[0] (%s) must be a single matrix, and batch size (%" PRId64 ") must be 1",
        DescribeLayout(rows).text, shape_.batch_size);
  if (GetIndexType(indices) == simdrope_type{})
    return SIMDROPE_NODE_ERROR(error, node,
                               "src[1] (%s) must be one contiguous row of i32 or i64 indices",
                               DescribeLayout(indices).text);
  slots_ = simdrope_make_slots(indices.data, GetIndexType(indices), 1, shape_.token_count);
  if (column_stride != 0) {
    if (!IsDense(node))
      return SIMDROPE_NODE_ERROR(
          error, node, "the transposed cache (%s) has an unsupported type, or is not contiguous",
          DescribeLayout(node).text);
    if (shape_.row_size() * column_stride != node.ne[1])
      return SIMDROPE_NODE_ERROR(error, node,
                                 "ne[1] (%" PRId64 ") is not row size (%" PRId64
                                 ") times column stride (%" PRId64 ")",
                                 node.ne[1], shape_.row_size(), column_stride);
    slots_.token_stride = shape_.row_size();
    tensor_ = MakeStore(
        tensor_,
        simdrope_describe_transposed_cache(node.data, GetElementType(node), 1, column_stride,
                                           shape_.head_count, shape_.head_dim, tensor_.hadamard),
        slots_);
    return true;
  }
  const std::optional<int64_t> row_stride = GetElementStride(node, 1);
  if (!row_stride)
    return SIMDROPE_NODE_ERROR(error, node, "the type or strides of the cache (%s) are unsupported",
                               DescribeLayout(node).text);
  if (node.ne[0] != shape_.row_size())
    return SIMDROPE_NODE_ERROR(error, node,
                               "ne[0] (%" PRId64 ") is not head count (%" PRId64
                               ") times head size (%" PRId64 ")",
                               node.ne[0], shape_.head_count, shape_.head_dim);
  CacheDescriptor cache =
      simdrope_describe_cache(node.data, GetElementType(node), 1, node.ne[1], shape_.head_count,
                              shape_.head_dim, tensor_.hadamard);
  cache.token_stride = *row_stride;
  tensor_ = MakeStore(tensor_, cache, slots_);
  return true;
}

// Selects simdrope_shift where it applies. Unlike simdrope_apply, it skips rows whose position
// delta is 0, and can read a quantised cache.
bool Task::LowerShift(const Chain& chain, NodeError& error) {
  const GgmlTensor* inverse_hadamard = chain[Role::kUndoHadamard];
  const bool only_rotates =
      tensor_.rotate != 0 && tensor_.norm == nullptr && tensor_.scale == 1 &&
      direction_ == kForward &&
      (inverse_hadamard != nullptr ? inverse_hadamard->ne[0] : 0) == tensor_.hadamard;
  // llama.cpp divides out YaRN's amplitude in fp32, so the result is only close to 1.
  const bool has_unit_amplitude = only_rotates && std::fabs(plan_->amplitude() - 1) < 2e-7;
  // Q and K are fp32, and simdrope_apply is faster for them.
  const bool is_cache = chain[Role::kCast] != nullptr || tensor_.src_type != SIMDROPE_F32;
  is_shift_ =
      has_unit_amplitude && is_cache && tensor_.slots == nullptr && tensor_.src == tensor_.dst;
  const GgmlTensor* cast = chain[Role::kCast];
  if (is_shift_ || cast == nullptr) return true;
  if (!only_rotates)
    return SIMDROPE_NODE_ERROR(
        error, *cast,
        "a chain that starts with a cast must be a shift: a forward rope with no norm, a scale "
        "(%g) of 1, and equal Hadamard sizes before (%" PRId64 ") and after (%d)",
        tensor_.scale, inverse_hadamard != nullptr ? inverse_hadamard->ne[0] : 0, tensor_.hadamard);
  if (!has_unit_amplitude)
    return SIMDROPE_NODE_ERROR(
        error, *chain[Role::kRope],
        "amplitude (%.9g), from attn_factor and YaRN, must be 1 in a chain that starts with a cast",
        plan_->amplitude());
  return SIMDROPE_NODE_ERROR(error, *result_node_,
                             "a chain that starts with a cast must end with a cpy back to its "
                             "input `%s` (data %p), but ends at data %p",
                             chain.source().name, tensor_.src, result_node_->data);
}

simdrope_status Task::CallLibrary(Options options, NodeError& error) const {
  options.direction = direction_;
  simdrope_error library_error;
  simdrope_error* output = error.enabled() ? &library_error : nullptr;
  const simdrope_status status =
      tensor_.rotate == 0 ? simdrope_apply(nullptr, &tensor_, 1, nullptr, &options, output)
                          : (is_shift_ ? simdrope_shift : simdrope_apply)(
                                plan_->get(), &tensor_, 1, &positions_, &options, output);
  if (status != SIMDROPE_OK) error.SetLibraryMessage(*result_node_, library_error.message);
  return status;
}

simdrope_status Task::Check(NodeError& error) const {
  Options options;
  options.check_only = 1;
  return CallLibrary(options, error);
}

simdrope_status Task::Run(int ith, int nth, NodeError& error) const {
  constexpr int64_t kMaxPartsPerThread = 64;
  const auto parts_per_thread = static_cast<int>(
      is_shift_ && nth > 1 ? std::clamp<int64_t>(shape_.token_count / kShiftedTokensPerPart / nth,
                                                 1, kMaxPartsPerThread)
                           : 1);
  simdrope_status status = SIMDROPE_OK;
  for (int i = 0; i < parts_per_thread && status == SIMDROPE_OK; ++i)
    status = CallLibrary(Part(i * nth + ith, parts_per_thread * nth), error);
  return status;
}

}  // namespace simdrope::ggml
