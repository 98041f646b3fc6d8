// libsimdrope_preload.so. With LD_PRELOAD, its functions override those of a shared ggml.
#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <string>

#include "compiler.h"
#include "ggml/graph.h"
#include "ggml/interposition.h"
#include "ggml/log.h"
#include "ggml/tensors.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::ggml {
namespace {

std::atomic<bool> has_seen_graph = false;

// A function that this library overrides, and the ggml that it belongs to.
struct Original {
  explicit Original(const Definition& definition)
      : function(definition.function),
        get_backend_name(reinterpret_cast<const char* (*)(void*)>(
            dlsym(definition.library, "ggml_backend_name"))),
#define SIMDROPE_LOOK_UP(name, ...) \
  reinterpret_cast<decltype(GgmlFunctions::name)>(dlsym(definition.library, "ggml_" #name)),
        api({SIMDROPE_FOR_EACH_GGML_FUNCTION(SIMDROPE_LOOK_UP)}) {
  }
#undef SIMDROPE_LOOK_UP

  void* function;
  const char* (*get_backend_name)(void* backend);
  GgmlApi api;
};

// On failure, prints the reason and returns null. `name` must be a string literal, as its address
// is a key of the cache.
const Original* FindOriginal(const char* name, const void* caller) try {
  // Never destroyed, because another thread may still compute a graph while the process exits.
  struct Registry {
    std::mutex mutex;
    std::map<void*, Original> by_function;
    std::map<std::pair<const char*, const void*>, const Original*> by_call_site;
  };
  static Registry& registry = *new Registry;
  {
    const std::lock_guard lock(registry.mutex);
    const auto known = registry.by_call_site.find({name, caller});
    if (known != registry.by_call_site.end()) return known->second;
  }
  const Definition definition = FindDefinition(name, caller);
  if (definition.library == nullptr) {
    PrintOnce(std::string(name) +
              " fails: its caller links no ggml, and the process does not have exactly one. Run "
              "without libsimdrope_preload.so");
    return nullptr;
  }
  const std::lock_guard lock(registry.mutex);
  const Original* original =
      &registry.by_function.try_emplace(definition.function, definition).first->second;
  if (definition.is_final) registry.by_call_site[{name, caller}] = original;
  return original;
} catch (const std::bad_alloc&) {
  std::fprintf(stderr, "simdrope: out of memory while looking for %s\n", name);
  return nullptr;
}

void PrintActivation() {
  const Plan plan(2, kHalf, 1e4);
  if (!plan.status().ok()) {
    std::fprintf(stderr, "simdrope: not active: %s\n", plan.status().message());
  } else if (GetLogLevel() != LogLevel::kQuiet) {
    std::fprintf(stderr, "simdrope: %s is active, with %s\n", simdrope_version(), plan.isa());
  }
}

// Prints at most once, and only if no graph has arrived.
void ReportMissingGraph(const char* circumstance) {
  static std::atomic<bool> has_reported = false;
  if (has_seen_graph || has_reported.exchange(true)) return;
  std::fprintf(stderr, "simdrope: not active: ggml_graph_compute was never called in %s. %s\n",
               program_invocation_short_name, circumstance);
}

// A shell or a launcher may inherit LD_PRELOAD, so by default a process without ggml prints
// nothing.
struct ExitReporter {
  ~ExitReporter() {
    if (GetLogLevel() == LogLevel::kSummary)
      ReportMissingGraph("It ran no graph, or links ggml statically");
  }
} exit_reporter;

}  // namespace
}  // namespace simdrope::ggml

using namespace simdrope::ggml;  // NOLINT(google-build-using-namespace): the functions below must
                                 // be global

extern "C" {

SIMDROPE_VISIBLE GgmlStatus ggml_graph_compute(GgmlGraph* graph, GgmlComputePlan* plan) {
  const Original* original = FindOriginal("ggml_graph_compute", SIMDROPE_RETURN_ADDRESS);
  if (original == nullptr) return GgmlStatus::kFailed;
  if (!has_seen_graph.exchange(true) && original->api.incompatibility().empty()) PrintActivation();
  return ComputeGraph(original->api, graph, plan,
                      reinterpret_cast<ComputeFunction>(original->function));
}

// llama.cpp calls this from another library than the one that defines it, so it arrives here even
// if the call above does not.
SIMDROPE_VISIBLE GgmlStatus ggml_backend_sched_graph_compute_async(void* scheduler,
                                                                   GgmlGraph* graph) {
  const Original* original =
      FindOriginal("ggml_backend_sched_graph_compute_async", SIMDROPE_RETURN_ADDRESS);
  if (original == nullptr) return GgmlStatus::kFailed;
  const GgmlStatus status =
      reinterpret_cast<GgmlStatus (*)(void*, GgmlGraph*)>(original->function)(scheduler, graph);
  ReportMissingGraph(
      "Its first graph ran on another device, or ggml was linked with "
      "-Bsymbolic-functions");
  return status;
}

// Older BLAS back ends take Hadamard transforms as plain matrix products. That is far slower, and
// splits every chain that has one.
SIMDROPE_VISIBLE bool ggml_backend_supports_op(void* backend, const GgmlTensor* node) {
  const Original* original = FindOriginal("ggml_backend_supports_op", SIMDROPE_RETURN_ADDRESS);
  if (original == nullptr) return false;
  if (!reinterpret_cast<bool (*)(void*, const GgmlTensor*)>(original->function)(backend, node))
    return false;
  if (original->get_backend_name == nullptr ||
      std::strcmp(original->get_backend_name(backend), "BLAS") != 0)
    return true;
  const ScopedGgmlApi selection(original->api);
  return !original->api.has_known_tensors() || !IsHadamard(*node);
}

}  // extern "C"
