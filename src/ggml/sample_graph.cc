#include "ggml/sample_graph.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstring>
#include <initializer_list>
#include <new>

#include "ggml/attention_task.h"
#include "ggml/rope_params.h"

namespace simdrope::ggml {
namespace {

constexpr int64_t kTokenCount = 3;
constexpr int64_t kCacheRowCount = 5;
// This many heads of any size fill whole quantisation blocks.
constexpr int64_t kMaxHeadCount = 32;
constexpr int64_t kAttentionHeadCount = 6;
constexpr int64_t kKeyCount = 37;
constexpr int64_t kSequenceCount = 2;

// Gives `node` the operation and the parameters of `original`.
GgmlTensor* CopyOperation(const GgmlTensor& original, GgmlTensor* node,
                          std::initializer_list<GgmlTensor*> sources) {
  node->op = original.op;
  std::copy_n(original.op_params, kMaxParamCount, node->op_params);
  std::copy(sources.begin(), sources.end(), node->src);
  return node;
}

// An upper bound on the elements of all tensors of a chain's sample.
size_t CountChainFloats(const Chain& chain, const Shape& shape) {
  int64_t count = 64 * std::min(shape.head_count, kMaxHeadCount) * shape.head_dim;
  for (const Role role : {Role::kUndoHadamard, Role::kHadamard}) {
    if (chain[role] != nullptr) count += chain[role]->ne[0] * chain[role]->ne[0];
  }
  return static_cast<size_t>(count);
}

}  // namespace

SampleGraph::SampleGraph(size_t float_count)
    : memory_(float_count * sizeof(float) + (size_t{1} << 17)),
      context_(api_.init({memory_.size(), memory_.data(), /*no_alloc=*/false}), api_.free) {
  if (context_ == nullptr) throw std::bad_alloc();
}

GgmlTensor* SampleGraph::MakeTensor(GgmlType type, const Extents& ne) {
  return api_.new_tensor_4d(context_.get(), type, ne[0], ne[1], ne[2], ne[3]);
}

template <class Transform>
GgmlTensor* SampleGraph::MakeInput(GgmlType type, const Extents& ne, Transform transform) {
  GgmlTensor* tensor = MakeTensor(type, ne);
  std::vector<float> values(static_cast<size_t>(CountElements(*tensor)));
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (size_t i = 0; i < values.size(); ++i) values[i] = transform(i, uniform(random_));
  api_.quantize_chunk(type, values.data(), tensor->data, 0, CountElements(*tensor) / ne[0], ne[0],
                      nullptr);
  return tensor;
}

GgmlTensor* SampleGraph::MakeInput(GgmlType type, const Extents& ne) {
  return MakeInput(type, ne, [](size_t /*index*/, float value) { return value; });
}

// Distinct within each run of `limit`, which must be a prime other than 3.
GgmlTensor* SampleGraph::MakeIndices(GgmlType type, const Extents& ne, int64_t limit) {
  GgmlTensor* tensor = MakeTensor(type, ne);
  for (int64_t i = 0; i < CountElements(*tensor); ++i) {
    const int64_t index = (3 * i + 1 + i / limit) % limit;
    if (type == GgmlType::kI64) {
      static_cast<int64_t*>(tensor->data)[i] = index;
    } else {
      static_cast<int32_t*>(tensor->data)[i] = static_cast<int32_t>(index);
    }
  }
  return tensor;
}

GgmlTensor* SampleGraph::Reshape(GgmlTensor* tensor, const Extents& ne) {
  if (HasShape(*tensor, ne[0], ne[1], ne[2], ne[3])) return tensor;
  return api_.reshape_4d(context_.get(), tensor, ne[0], ne[1], ne[2], ne[3]);
}

// `ne` is the shape of the tokens' heads. `cache` is the input of a shift, or null.
GgmlTensor* SampleGraph::AppendNode(const Chain::FusedNode& fused, GgmlTensor* input,
                                    GgmlTensor* cache, const Extents& ne) {
  const GgmlTensor& original = *fused.node;
  const int64_t row_size = ne[0] * ne[1];
  if (fused.role == Role::kHadamard || fused.role == Role::kUndoHadamard) {
    const int64_t size = original.ne[0];
    const auto get_element = [side = static_cast<size_t>(size)](size_t index, float /*value*/) {
      return (std::bitset<16>(index / side & index % side).count() % 2 != 0 ? -1.0F : 1.0F) /
             std::sqrt(static_cast<float>(side));
    };
    const Extents groups = {size, row_size * kTokenCount / size, 1, 1};
    return CopyOperation(
        original, MakeTensor(original.type, groups),
        {MakeInput(GgmlType::kF32, {size, size, 1, 1}, get_element), Reshape(input, groups)});
  }
  if (fused.role == Role::kSetRows) {
    // The cache of a real node may be transposed, with rows of one element.
    GgmlTensor* rows = MakeInput(original.type, {row_size, kCacheRowCount, 1, 1});
    return CopyOperation(
        original, api_.view_tensor(context_.get(), rows),
        {Reshape(input, {row_size, kTokenCount, 1, 1}),
         MakeIndices(original.src[1]->type, {kTokenCount, 1, 1, 1}, kCacheRowCount), rows});
  }
  if (fused.role == Role::kCast) return api_.cast(context_.get(), input, original.type);
  if (fused.role == Role::kCopy) {
    GgmlTensor* destination =
        cache != nullptr ? cache : MakeTensor(original.type, {row_size, kTokenCount, 1, 1});
    return CopyOperation(original, api_.view_tensor(context_.get(), destination),
                         {Reshape(input, {row_size, kTokenCount, 1, 1}), destination});
  }
  // A norm and its weights cover a head, or all of a token.
  const Extents node_ne = original.ne[0] > ne[0] ? Extents{row_size, kTokenCount, 1, 1} : ne;
  GgmlTensor* node =
      CopyOperation(original, MakeTensor(original.type, node_ne), {Reshape(input, node_ne)});
  if (fused.role == Role::kRope) {
    const bool has_axes = HasAxes(ReadRopeParams(original));
    node->src[1] = MakeIndices(GgmlType::kI32, {kTokenCount * (has_axes ? 4 : 1), 1, 1, 1}, 101);
    if (original.src[2] != nullptr)
      node->src[2] = MakeInput(GgmlType::kF32, {ne[0], 1, 1, 1},
                               [](size_t /*index*/, float value) { return 2 + value; });
  } else if (original.src[1] != nullptr) {
    node->src[1] = MakeInput(original.src[1]->type, {node_ne[0], 1, 1, 1});
  }
  return node;
}

SampleGraph::SampleGraph(const Chain& chain, const Shape& shape)
    : SampleGraph(CountChainFloats(chain, shape)) {
  const Extents ne = {shape.head_dim, std::min(shape.head_count, kMaxHeadCount), kTokenCount, 1};
  GgmlTensor* const source = MakeInput(chain.source().type, {ne[0] * ne[1], kTokenCount, 1, 1});
  GgmlTensor* node = source;
  for (const Chain::FusedNode& fused : chain) {
    if (fused.role != Role::kReshape)
      node = AppendNode(fused, node, chain[Role::kCast] != nullptr ? source : nullptr, ne);
  }
  BuildGraph(node);
}

SampleGraph::SampleGraph(const GgmlTensor& attention)
    : SampleGraph(static_cast<size_t>(256 * (attention.src[kKeys]->ne[0] + attention.ne[0]))) {
  const bool has_rows = attention.src[kKeyRows] != nullptr;
  const auto make_cache = [&](AttentionSource source) {
    const GgmlTensor& cache = *attention.src[source];
    return MakeInput(cache.type, {cache.ne[0], kKeyCount, 2, has_rows ? 1 : kSequenceCount});
  };
  const int64_t head_dim = attention.src[kQuery]->ne[0];
  GgmlTensor* node = CopyOperation(
      attention,
      MakeTensor(GgmlType::kF32,
                 {attention.ne[0], kAttentionHeadCount, kTokenCount, kSequenceCount}),
      {MakeInput(GgmlType::kF32, {head_dim, kTokenCount, kAttentionHeadCount, kSequenceCount}),
       make_cache(kKeys), make_cache(kValues)});
  // The scores get a deviation of about 1, and a softcap that is low enough to matter.
  const float scale = 3 / std::sqrt(static_cast<float>(head_dim));
  const float softcap = GetFloatParam(attention, kSoftcap) != 0 ? 1.5F : 0;
  std::memcpy(&node->op_params[kScoreScale], &scale, sizeof scale);
  std::memcpy(&node->op_params[kSoftcap], &softcap, sizeof softcap);
  if (node->op_params[kMaxVisibleKeyCount] != 0) node->op_params[kMaxVisibleKeyCount] = kKeyCount;
  if (attention.src[kMask] != nullptr)
    node->src[kMask] = MakeInput(
        GgmlType::kF16, {kKeyCount, kTokenCount, 1, kSequenceCount},
        [](size_t /*index*/, float value) { return value < -0.5F ? -INFINITY : 4 * value; });
  if (attention.src[kSinks] != nullptr)
    node->src[kSinks] = MakeInput(GgmlType::kF32, {kAttentionHeadCount, 1, 1, 1},
                                  [](size_t /*index*/, float value) { return 5 + value; });
  if (has_rows)
    node->src[kKeyRows] = MakeIndices(GgmlType::kI32, {kKeyCount, kSequenceCount, 1, 1}, kKeyCount);
  BuildGraph(node);
}

void SampleGraph::BuildGraph(GgmlTensor* last_node) {
  result_ = last_node->type == GgmlType::kF32
                ? last_node
                : api_.cast(context_.get(), last_node, GgmlType::kF32);
  graph_ = api_.new_graph_custom(context_.get(), 64, false);
  api_.build_forward_expand(graph_, result_);
}

std::vector<float> SampleGraph::CopyResult() const {
  const auto* values = static_cast<const float*>(result_->data);
  return {values, values + CountElements(*result_)};
}

}  // namespace simdrope::ggml
