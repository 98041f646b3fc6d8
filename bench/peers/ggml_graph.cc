#include "peers/ggml_graph.h"

#include <map>
#include <numeric>

#include "simdrope/ggml.h"

namespace simdrope::bench {

ggml_type ToGgmlType(simdrope_type type) {
  static const std::map<simdrope_type, ggml_type> kTypes = {{SIMDROPE_F32, GGML_TYPE_F32},
                                                            {SIMDROPE_F16, GGML_TYPE_F16},
                                                            {SIMDROPE_BF16, GGML_TYPE_BF16},
                                                            {SIMDROPE_Q8_0, GGML_TYPE_Q8_0},
                                                            {SIMDROPE_Q4_0, GGML_TYPE_Q4_0}};
  return kTypes.at(type);
}

GgmlBuilder::GgmlBuilder(int64_t token_count, double base)
    : state_(std::make_shared<State>()), base_(static_cast<float>(base)) {
  ggml_cpu_init();
  state_->context.reset(ggml_init({size_t{4} << 20, nullptr, true}), ggml_free);
  state_->graph = ggml_new_graph(context());
  state_->positions.resize(static_cast<size_t>(token_count));
  std::iota(state_->positions.begin(), state_->positions.end(), 1);
}

ggml_tensor* GgmlBuilder::WrapTensor(void* data, ggml_type type, int64_t width, int64_t head_count,
                                     int64_t token_count) const {
  ggml_tensor* tensor = ggml_new_tensor_3d(context(), type, width, head_count, token_count);
  tensor->data = data;
  return tensor;
}

ggml_tensor* GgmlBuilder::MakeRope(ggml_tensor* x, simdrope_pairing pairing, void* data) const {
  ggml_tensor* positions = WrapTensor(state_->positions.data(), GGML_TYPE_I32, x->ne[2], 1, 1);
  const int mode = pairing == SIMDROPE_HALF ? GGML_ROPE_TYPE_NEOX : GGML_ROPE_TYPE_NORMAL;
  ggml_tensor* result = ggml_rope_ext(context(), x, positions, nullptr, static_cast<int>(x->ne[0]),
                                      mode, 0, base_, 1, 0, 1, 0, 0);
  result->data = data;
  return result;
}

ggml_tensor* GgmlBuilder::MakeHadamard(ggml_tensor* x, int64_t group_size, void* data) const {
  if (group_size == 0) return x;
  // With the hint, the CPU runs a fast transform and never reads the matrix.
  ggml_tensor* result =
      ggml_mul_mat(context(), WrapTensor(nullptr, GGML_TYPE_F32, group_size, group_size, 1),
                   ggml_reshape_2d(context(), x, group_size, ggml_nelements(x) / group_size));
  ggml_mul_mat_set_hint(result, GGML_HINT_SRC0_IS_HADAMARD);
  result->data = data;
  return ggml_reshape(context(), result, x);
}

Runner GgmlBuilder::MakeRunner(bool with_simdrope) const {
  ggml_cplan plan = ggml_graph_plan(state_->graph, 1, nullptr);
  state_->scratch.resize(plan.work_size);
  plan.work_data = state_->scratch.data();
  return [state = state_, plan, with_simdrope]() mutable {
    if (!with_simdrope) return ggml_graph_compute(state->graph, &plan);
    return simdrope_ggml_graph_compute(
        state->graph, &plan, [](ggml_cgraph* graph, ggml_cplan* graph_plan) {
          GGML_ASSERT(ggml_graph_node(graph, -1)->op == GGML_OP_CUSTOM);
          return ggml_graph_compute(graph, graph_plan);
        });
  };
}

Runner MakeGgmlRunner(const Chain& chain, bool with_simdrope) {
  const GgmlBuilder builder(chain.token_count, chain.base);

  ggml_tensor* x = builder.WrapTensor(chain.buffers[0], ToGgmlType(chain.type), chain.head_dim,
                                      chain.head_count, chain.token_count);
  for (int64_t i = 0; i < chain.length; ++i)
    x = builder.MakeRope(x, chain.pairing, chain.buffers[1 - i % 2]);
  builder.AddNode(x);
  return builder.MakeRunner(with_simdrope);
}

}  // namespace simdrope::bench
