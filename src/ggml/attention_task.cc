#include "ggml/attention_task.h"

#include <cmath>
#include <optional>

#include "ggml/known_fields.h"
#include "ggml/tensors.h"

namespace simdrope::ggml {
namespace {

// ggml's order is [sequence][head][token][element], for queries, keys and values alike.
std::optional<simdrope_strides> GetHeadMajorStrides(const GgmlTensor& tensor) {
  const auto strides = GetOuterStrides(tensor);
  if (!strides || tensor.ne[0] > SIMDROPE_MAX_ATTENTION_HEAD_DIM) return std::nullopt;
  const auto [token, head, sequence] = *strides;
  return simdrope_strides{sequence, token, head};
}

CacheDescriptor DescribeCacheTensor(const GgmlTensor& tensor, const simdrope_strides& strides) {
  CacheDescriptor cache =
      simdrope_describe_cache(tensor.data, GetElementType(tensor), tensor.ne[3], tensor.ne[1],
                              tensor.ne[2], tensor.ne[0], /*hadamard=*/0);
  cache.page_stride = strides.batch;
  cache.token_stride = strides.token;
  cache.head_stride = strides.head;
  return cache;
}

// Whether that source, which may be null, has a type and a shape that simdrope can use.
bool IsSupportedSource(const GgmlTensor& node, int index) {
  if (node.src[index] == nullptr) return index >= kMask;
  const GgmlTensor& source = *node.src[index];
  const GgmlTensor& query = *node.src[kQuery];
  const GgmlTensor* rows = node.src[kKeyRows];
  const auto can_broadcast = [&](int dimension) {
    return source.ne[dimension] == 1 || source.ne[dimension] == query.ne[dimension];
  };
  const int64_t page_count = rows != nullptr ? 1 : query.ne[3];
  switch (index) {
    case kQuery:
      return source.type == GgmlType::kF32 && GetHeadMajorStrides(source) &&
             source.ne[2] <= SIMDROPE_MAX_ATTENTION_HEADS &&
             source.ne[3] <= SIMDROPE_MAX_ATTENTION_SEQUENCES;
    case kKeys:
      return GetHeadMajorStrides(source) &&
             HasShape(source, query.ne[0], source.ne[1], source.ne[2], page_count) &&
             CountElements(source) != 0 && query.ne[2] % source.ne[2] == 0;
    case kValues:
      return GetHeadMajorStrides(source) && HasShape(source, node.ne[0], node.src[kKeys]->ne[1],
                                                     node.src[kKeys]->ne[2], page_count);
    case kMask:
      return source.type == GgmlType::kF16 && IsDense(source) &&
             source.ne[0] == (rows != nullptr ? rows->ne[0] : node.src[kKeys]->ne[1]) &&
             source.ne[1] >= query.ne[1] && can_broadcast(2) && can_broadcast(3);
    case kSinks:
      return IsDenseF32(source) && HasShape(source, query.ne[2]);
    default:
      return source.type == GgmlType::kI32 && node.src[kMask] != nullptr &&
             HasShape(source, source.ne[0], query.ne[3]) && source.nb[0] == sizeof(int32_t) &&
             source.nb[1] == sizeof(int32_t) * static_cast<size_t>(source.ne[0]);
  }
}

bool CheckTensors(const GgmlTensor& node, NodeError& error) {
  for (int i = kQuery; i <= kKeyRows; ++i) {
    if (!IsSupportedSource(node, i))
      return SIMDROPE_NODE_ERROR(
          error, node, "the type, shape or strides of src[%d] (%s) are unsupported", i,
          node.src[i] != nullptr ? DescribeLayout(*node.src[i]).text : "null");
    if (node.src[i] != nullptr && DoTensorsOverlap(node, *node.src[i]))
      return SIMDROPE_NODE_ERROR(error, node, "data (%p) overlaps src[%d]", node.data, i);
  }
  const int64_t* ne = node.src[kQuery]->ne;
  return (IsDenseF32(node) && HasShape(node, node.ne[0], ne[2], ne[1], ne[3])) ||
         SIMDROPE_NODE_ERROR(error, node,
                             "the type, shape or strides of its result (%s) are unsupported",
                             DescribeLayout(node).text);
}

// With ALiBi, ggml's mask holds negative distances, which each head multiplies by its slope. The
// slopes of the first 2^n heads fall geometrically to 2^-max_bias, and the others lie between
// those.
std::vector<float> ComputeSlopes(int64_t head_count, double max_bias) {
  const double base_count = std::exp2(std::floor(std::log2(static_cast<double>(head_count))));
  std::vector<float> slopes(static_cast<size_t>(head_count));
  double head = 0;
  for (float& slope : slopes) {
    const double step = head < base_count ? head + 1 : head - base_count + 0.5;
    slope = static_cast<float>(std::exp2(-max_bias * step / base_count));
    ++head;
  }
  return slopes;
}

}  // namespace

std::string DescribeAttention(const GgmlTensor& node) {
  return std::string("flash_attn_ext of ") + GetGgmlApi().type_name(node.src[kKeys]->type) +
         " and " + GetGgmlApi().type_name(node.src[kValues]->type);
}

bool AttentionTask::Lower(const GgmlTensor& node, NodeError& error) {
  if (!CheckFieldsAreKnown(node, error) || !CheckTensors(node, error)) return false;
  const float scale = GetFloatParam(node, kScoreScale);
  const float max_bias = GetFloatParam(node, kMaxBias);
  const float softcap = std::fabs(GetFloatParam(node, kSoftcap));
  const bool is_in_range = std::isfinite(scale) && max_bias < 100 &&
                           (softcap == 0 || (softcap >= 1e-30F && softcap <= 1e30F));
  if (!is_in_range)
    return SIMDROPE_NODE_ERROR(error, node,
                               "scale (%g), max_bias (%g) or logit_softcap (%g) is out of range",
                               scale, max_bias, softcap);

  const auto get_strides = [&](AttentionSource source) {
    return GetHeadMajorStrides(*node.src[source]).value_or(simdrope_strides{});
  };
  const GgmlTensor& query = *node.src[kQuery];
  const simdrope_strides strides = get_strides(kQuery);
  const HeadArray queries = {sizeof(HeadArray), query.data,  SIMDROPE_F32, query.ne[3],
                             query.ne[1],       query.ne[2], query.ne[0],  strides.batch,
                             strides.token,     strides.head};
  node_ = &node;
  layer_ = MakeAttention(
      queries, DescribeCacheTensor(*node.src[kKeys], get_strides(kKeys)),
      DescribeCacheTensor(*node.src[kValues], get_strides(kValues)),
      DescribeHeads(static_cast<float*>(node.data), node.ne[3], node.ne[2], node.ne[1], node.ne[0]),
      scale);
  layer_.softcap = softcap;
  if (node.src[kSinks] != nullptr) layer_.sinks = static_cast<const float*>(node.src[kSinks]->data);
  if (max_bias > 0) {
    mask_scales_ = ComputeSlopes(query.ne[2], max_bias);
    layer_.mask_scales = mask_scales_.data();
  }
  return true;
}

simdrope_status AttentionTask::Run(int ith, int nth, NodeError& error) const {
  const Status status = batch_->Run(*first_node_, layer_, ith, nth);
  if (!status.ok()) error.SetLibraryMessage(*node_, status.message());
  return status.code();
}

}  // namespace simdrope::ggml
