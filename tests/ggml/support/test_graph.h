// Runs a ggml graph with simdrope and without, and compares the results.
#ifndef SIMDROPE_TESTS_GGML_SUPPORT_TEST_GRAPH_H_
#define SIMDROPE_TESTS_GGML_SUPPORT_TEST_GRAPH_H_

#include <ggml-alloc.h>
#include <ggml-cpp.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <vector>

#include "simdrope/ggml.h"
#include "support/random.h"

namespace simdrope::test {

// The operations of the last graph that ggml received, without leaves, reshapes and views.
inline std::vector<ggml_op> executed_ops;

inline int CountExecutedOps(ggml_op op) {
  return static_cast<int>(std::count(executed_ops.begin(), executed_ops.end(), op));
}

inline ggml_status RecordOpsAndCompute(ggml_cgraph* graph, ggml_cplan* plan) {
  executed_ops.clear();
  for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
    const ggml_op op = ggml_graph_node(graph, i)->op;
    if (op != GGML_OP_NONE && op != GGML_OP_RESHAPE && op != GGML_OP_VIEW)
      executed_ops.push_back(op);
  }
  return ggml_graph_compute(graph, plan);
}

inline std::vector<float> ConvertToFloats(const ggml_tensor& tensor) {
  std::vector<float> floats(static_cast<size_t>(ggml_nelements(&tensor)));
  if (tensor.type == GGML_TYPE_F32) {
    std::memcpy(floats.data(), tensor.data, ggml_nbytes(&tensor));
  } else {
    ggml_get_type_traits(tensor.type)
        ->to_float(tensor.data, floats.data(), ggml_nelements(&tensor));
  }
  return floats;
}

// A graph with random inputs. ggml's allocator assigns memory to the inputs too, and reuses it once
// they are dead.
class TestGraph {
 public:
  explicit TestGraph(uint32_t seed)
      : seed_(seed), random_(seed), graph_(ggml_new_graph(context())) {}

  ggml_context* context() const { return context_.get(); }
  Random& random() { return random_; }

  ggml_tensor* MakeInput(ggml_type type, int64_t ne0, int64_t ne1 = 1, int64_t ne2 = 1,
                         int64_t ne3 = 1) {
    ggml_tensor* tensor =
        inputs_.emplace_back(ggml_new_tensor_4d(context(), type, ne0, ne1, ne2, ne3));
    ggml_set_input(tensor);
    return tensor;
  }

  // Gives an input these values instead of random ones.
  template <class T>
  ggml_tensor* SetValues(ggml_tensor* input, const std::vector<T>& values) {
    const auto* bytes = reinterpret_cast<const char*>(values.data());
    fixed_values_[input].assign(bytes, bytes + values.size() * sizeof(T));
    return input;
  }

  ggml_tensor* MakeIndices(const std::vector<int64_t>& values) {
    return SetValues(MakeInput(GGML_TYPE_I64, static_cast<int64_t>(values.size())), values);
  }

  ggml_tensor* MakeRope(ggml_tensor* x, float amplitude = 1) {
    const int n_dims = random_.DrawBernoulli(3) ? 32 : static_cast<int>(x->ne[0]);
    return ggml_rope_ext(context(), x, MakeInput(GGML_TYPE_I32, x->ne[2]), nullptr, n_dims,
                         random_.DrawBernoulli(2) ? GGML_ROPE_TYPE_NEOX : 0, 0, 1e4F, 1, 0,
                         amplitude, 0, 0);
  }

  ggml_tensor* MakeHadamard(ggml_tensor* x, int64_t group) {
    ggml_tensor* product =
        ggml_mul_mat(context(), MakeInput(GGML_TYPE_F32, group, group),
                     ggml_reshape_2d(context(), x, group, ggml_nelements(x) / group));
    ggml_mul_mat_set_hint(product, GGML_HINT_SRC0_IS_HADAMARD);
    return ggml_reshape_3d(context(), product, x->ne[0], x->ne[1], x->ne[2]);
  }

  void AddNode(ggml_tensor* node) { ggml_build_forward_expand(graph_, node); }

  void AddOutput(ggml_tensor* tensor) {
    for (ggml_tensor* view = tensor; view != nullptr; view = view->view_src) ggml_set_output(view);
    AddNode(outputs_.emplace_back(tensor));
  }

  // Runs the graph on the same input values each time, and returns its outputs as fp32.
  std::vector<std::vector<float>> Compute(bool with_simdrope, bool use_ref = false,
                                          ggml_status expected_status = GGML_STATUS_SUCCESS) {
    if (!is_allocated_) is_allocated_ = ggml_gallocr_alloc_graph(allocator_.get(), graph_);
    Random value_generator(seed_);
    for (ggml_tensor* input : inputs_) FillRandom(*input, value_generator);
    for (const auto& [tensor, bytes] : fixed_values_)
      std::memcpy(tensor->data, bytes.data(), ggml_nbytes(tensor));
    ggml_cplan plan = ggml_graph_plan(graph_, static_cast<int>(random_.DrawInteger(1, 3)), nullptr);
    std::vector<uint8_t> work(plan.work_size);
    plan.work_data = work.data();
    plan.use_ref = use_ref;
    const std::vector<ggml_tensor*> original_nodes = CopyNodes();
    EXPECT_EQ(with_simdrope ? simdrope_ggml_graph_compute(graph_, &plan, RecordOpsAndCompute)
                            : RecordOpsAndCompute(graph_, &plan),
              expected_status);
    EXPECT_EQ(CopyNodes(), original_nodes);
    std::vector<std::vector<float>> results;
    results.reserve(outputs_.size());
    for (const ggml_tensor* output : outputs_) results.push_back(ConvertToFloats(*output));
    return results;
  }

  // In a rounded type, a few elements may differ by one quantisation step.
  void ExpectMatchesGgml() {
    const auto expected = Compute(false);
    const auto actual = Compute(true);
    for (size_t output = 0; output < actual.size(); ++output) {
      const ggml_type type = outputs_[output]->type;
      size_t outlier_count = 0;
      for (size_t i = 0; i < actual[output].size(); ++i) {
        const float difference = std::fabs(actual[output][i] - expected[output][i]);
        ASSERT_LT(difference, type == GGML_TYPE_F32    ? 2e-4
                              : type == GGML_TYPE_Q4_0 ? 2
                                                       : 0.2)
            << "output " << output << ", element " << i;
        outlier_count += difference > 0.004 * (1 + std::fabs(expected[output][i])) ? 1 : 0;
      }
      ASSERT_LE(outlier_count, 2 + actual[output].size() / 200) << "output " << output;
    }
  }

 private:
  std::vector<ggml_tensor*> CopyNodes() const {
    return {ggml_graph_nodes(graph_), ggml_graph_nodes(graph_) + ggml_graph_n_nodes(graph_)};
  }

  static void FillRandom(ggml_tensor& tensor, Random& random) {
    if (tensor.data == nullptr || tensor.type == GGML_TYPE_I64) return;
    std::vector<float> floats(static_cast<size_t>(ggml_nelements(&tensor)));
    for (float& value : floats) value = static_cast<float>(random.DrawUniform(-1, 1));
    if (tensor.type != GGML_TYPE_I32) {
      ggml_quantize_chunk(tensor.type, floats.data(), tensor.data, 0, ggml_nrows(&tensor),
                          tensor.ne[0], nullptr);
      return;
    }
    std::transform(floats.begin(), floats.end(), static_cast<int32_t*>(tensor.data),
                   [](float value) { return static_cast<int32_t>(20 * value) | 1; });
  }

  uint32_t seed_;
  Random random_;
  ggml_context_ptr context_{ggml_init({size_t{1} << 20, nullptr, /*no_alloc=*/true})};
  ggml_gallocr_ptr allocator_{ggml_gallocr_new(ggml_backend_cpu_buffer_type())};
  bool is_allocated_ = false;
  ggml_cgraph* graph_;
  std::vector<ggml_tensor*> inputs_;
  std::vector<ggml_tensor*> outputs_;
  std::map<ggml_tensor*, std::vector<char>> fixed_values_;
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_GGML_SUPPORT_TEST_GRAPH_H_
