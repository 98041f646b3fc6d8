// Repeats a cache store or shift `length` times, either with simdrope or with the ggml nodes that
// llama.cpp builds. As in llama.cpp, a quantised cache uses the Hadamard transform.
#include <cstring>
#include <numeric>
#include <string_view>

#include "peers/ggml_graph.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::bench {

// Mirrored in cache_job.py. Q, K and V are fp32, and the caches are flat.
struct CacheJob {
  float *q, *k, *v, *weights, *scratch;
  char *keys, *values;
  int64_t* slots;
  double base, epsilon;
  int64_t token_count, head_count, kv_head_count, head_dim, length;
  simdrope_type cache_type;
};

namespace {

int GetKeyHadamardSize(const CacheJob& job) {
  return job.cache_type == SIMDROPE_F16 ? 0 : static_cast<int>(job.head_dim);
}

int GetValueHadamardSize(const CacheJob& job) { return job.cache_type == SIMDROPE_F16 ? 0 : 64; }

int64_t CountCacheElements(const CacheJob& job) {
  return job.token_count * job.kv_head_count * job.head_dim;
}

// Norm, rotate and store: Q in place, and K and V by slot.
Runner MakeFusedStoreRunner(const CacheJob& job) {
  return [job, plan = std::make_shared<Plan>(job.head_dim, kHalf, job.base)] {
    const Norm norm = RmsNorm(job.weights, job.epsilon);
    const Slots slots = SlotsOf(job.slots, job.token_count, 1, job.token_count);
    const auto make_store_tensor = [&](float* source, char* cache) {
      return simdrope_into_cache(Dense(source, job.token_count, job.kv_head_count, job.head_dim),
                                 cache, job.cache_type, &slots);
    };
    Tensor tensors[] = {Dense(job.q, job.token_count, job.head_count, job.head_dim),
                        make_store_tensor(job.k, job.keys), make_store_tensor(job.v, job.values)};
    tensors[0].norm = tensors[1].norm = &norm;
    tensors[0].hadamard = tensors[1].hadamard = GetKeyHadamardSize(job);
    tensors[2].hadamard = GetValueHadamardSize(job);
    tensors[2].rotate = 0;
    for (int64_t i = 0; i < job.length; ++i)
      GGML_ASSERT(plan->Apply(tensors, 3, From(1, job.token_count)).ok());
  };
}

// Each node works in place where it can.
Runner MakeGgmlStoreRunner(const CacheJob& job) {
  const GgmlBuilder builder(job.token_count, job.base);
  ggml_context* context = builder.context();
  const int64_t row_size = job.kv_head_count * job.head_dim;
  const auto normalize_and_rotate = [&](float* data, int64_t head_count, float* result) {
    ggml_tensor* x = ggml_rms_norm(
        context, builder.WrapTensor(data, GGML_TYPE_F32, job.head_dim, head_count, job.token_count),
        static_cast<float>(job.epsilon));
    x->data = result;
    x = ggml_mul(context, x, builder.WrapTensor(job.weights, GGML_TYPE_F32, job.head_dim, 1, 1));
    x->data = result;
    return builder.MakeHadamard(builder.MakeRope(x, kHalf, result), GetKeyHadamardSize(job),
                                result);
  };
  const auto store = [&](ggml_tensor* x, char* cache) {
    builder.AddNode(ggml_set_rows(
        context,
        builder.WrapTensor(cache, ToGgmlType(job.cache_type), row_size, job.token_count, 1),
        ggml_reshape_2d(context, x, row_size, job.token_count),
        builder.WrapTensor(job.slots, GGML_TYPE_I64, job.token_count, 1, 1)));
  };
  for (int64_t i = 0; i < job.length; ++i) {
    builder.AddNode(normalize_and_rotate(job.q, job.head_count, job.q));
    store(normalize_and_rotate(job.k, job.kv_head_count, job.scratch), job.keys);
    store(
        builder.MakeHadamard(builder.WrapTensor(job.v, GGML_TYPE_F32, row_size, job.token_count, 1),
                             GetValueHadamardSize(job), job.scratch),
        job.values);
  }
  return builder.MakeRunner(false);
}

// Shifts row t of the keys by t + 1 positions.
Runner MakeFusedShiftRunner(const CacheJob& job) {
  std::vector<int32_t> deltas(static_cast<size_t>(job.token_count));
  std::iota(deltas.begin(), deltas.end(), 1);
  return [job, deltas, plan = std::make_shared<Plan>(job.head_dim, kHalf, job.base)] {
    Tensor keys =
        simdrope_dense(job.keys, job.cache_type, job.token_count, job.kv_head_count, job.head_dim);
    keys.hadamard = GetKeyHadamardSize(job);
    for (int64_t i = 0; i < job.length; ++i)
      GGML_ASSERT(plan->Shift(&keys, 1, Ids(deltas.data(), 1, job.token_count)).ok());
  };
}

Runner MakeGgmlShiftRunner(const CacheJob& job) {
  const GgmlBuilder builder(job.token_count, job.base);
  for (int64_t i = 0; i < job.length; ++i) {
    const ggml_type type = ToGgmlType(job.cache_type);
    if (type == GGML_TYPE_F16) {
      builder.AddNode(builder.MakeRope(
          builder.WrapTensor(job.keys, type, job.head_dim, job.kv_head_count, job.token_count),
          kHalf, job.keys));
      continue;
    }
    ggml_tensor* keys =
        builder.WrapTensor(job.keys, type, job.kv_head_count * job.head_dim, job.token_count, 1);
    ggml_tensor* x = ggml_cast(builder.context(), keys, GGML_TYPE_F32);
    x->data = job.scratch;
    x = ggml_reshape_3d(builder.context(), x, job.head_dim, job.kv_head_count, job.token_count);
    x = builder.MakeRope(builder.MakeHadamard(x, GetKeyHadamardSize(job), job.scratch), kHalf,
                         job.scratch);
    builder.AddNode(ggml_cpy(builder.context(),
                             builder.MakeHadamard(x, GetKeyHadamardSize(job), job.scratch), keys));
  }
  return builder.MakeRunner(false);
}

}  // namespace

extern "C" Runner* create_store_runner(const char* implementation_name, const CacheJob* job) {
  return new Runner(std::string_view(implementation_name) == "ggml" ? MakeGgmlStoreRunner(*job)
                                                                    : MakeFusedStoreRunner(*job));
}

// Each run first resets the keys to a copy of the values, because every shift adds noise to a
// quantised cache.
extern "C" Runner* create_shift_runner(const char* implementation_name, const CacheJob* job) {
  const Runner shift = std::string_view(implementation_name) == "ggml" ? MakeGgmlShiftRunner(*job)
                                                                       : MakeFusedShiftRunner(*job);
  return new Runner([shift, job = *job] {
    std::memcpy(job.keys, job.values,
                static_cast<size_t>(simdrope_bytes_of(job.cache_type, CountCacheElements(job))));
    shift();
  });
}

// Uses ggml's own conversion.
extern "C" void convert_cache_to_floats(const CacheJob* job, const void* cache, float* floats) {
  ggml_get_type_traits(ToGgmlType(job->cache_type))
      ->to_float(cache, floats, CountCacheElements(*job));
}

}  // namespace simdrope::bench
