// Runs with libsimdrope_preload.so, and loads several copies of ggml as Python modules do.
#include <dlfcn.h>
#include <ggml-cpu.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#define SIMDROPE_FIND(library, name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

namespace simdrope::test {
namespace {

// Loads a copy of ggml whose libraries are named libggm<suffix>-*, and returns its CPU back end.
void* LoadCopy(char suffix) {
  void* library = nullptr;
  for (const char* original : {SIMDROPE_GGML_BASE, SIMDROPE_GGML_CPU}) {
    std::stringstream stream;
    stream << std::ifstream(original, std::ios::binary).rdbuf();
    std::string bytes = stream.str();
    for (size_t i = bytes.find("libggml-"); i != std::string::npos; i = bytes.find("libggml-", i))
      bytes[i + 6] = suffix;
    const std::string path =
        std::filesystem::absolute(suffix + std::filesystem::path(original).filename().string());
    std::ofstream(path, std::ios::binary) << bytes;
    library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    std::filesystem::remove(path);
    if (library == nullptr) throw std::runtime_error(dlerror());
  }
  return library;
}

const void* GetLoadAddress(const void* address) {
  Dl_info info = {};
  dladdr(address, &info);
  return info.dli_fbase;
}

void RecordCaller(ggml_tensor* /*node*/, int /*ith*/, int /*nth*/, void* caller) {
  *static_cast<const void**>(caller) = __builtin_return_address(0);
}

void ExpectGraphsRunIn(void* library, bool is_only_ggml = false) {
  ggml_context* context = SIMDROPE_FIND(library, ggml_init)({size_t{1} << 20, nullptr, false});
  const void* caller = nullptr;
  ggml_cgraph* graph = SIMDROPE_FIND(library, ggml_new_graph)(context);
  SIMDROPE_FIND(library, ggml_build_forward_expand)(
      graph, SIMDROPE_FIND(library, ggml_custom_4d)(context, GGML_TYPE_F32, 1, 1, 1, 1, nullptr, 0,
                                                    RecordCaller, 1, static_cast<void*>(&caller)));
  ggml_backend_t backend = SIMDROPE_FIND(library, ggml_backend_cpu_init)();
  SIMDROPE_FIND(library, ggml_backend_cpu_set_n_threads)(backend, 1);
  const void* expected = GetLoadAddress(dlsym(library, "ggml_backend_cpu_init"));

  EXPECT_EQ(SIMDROPE_FIND(library, ggml_backend_graph_compute)(backend, graph),
            GGML_STATUS_SUCCESS);
  EXPECT_EQ(GetLoadAddress(caller), expected);

  // This path can reach ggml_graph_compute by tail calls alone, which hide whose graph it is. It
  // must then fail, and not run in another ggml.
  caller = nullptr;
  ggml_backend_graph_plan_t plan =
      SIMDROPE_FIND(library, ggml_backend_graph_plan_create)(backend, graph);
  const bool has_run =
      SIMDROPE_FIND(library, ggml_backend_graph_plan_compute)(backend, plan) == GGML_STATUS_SUCCESS;
  EXPECT_TRUE(has_run || !is_only_ggml);
  EXPECT_EQ(GetLoadAddress(caller), has_run ? expected : nullptr);
}

TEST(InterpositionTest, SendsEachGraphToItsOwnGgml) {
  ASSERT_NE(dlsym(RTLD_DEFAULT, "ggml_graph_compute"), nullptr) << "LD_PRELOAD is not set";
  // The copies find ggml's own dependencies through this one.
  void* const first = dlopen(SIMDROPE_GGML_CPU, RTLD_NOW | RTLD_LOCAL);
  ExpectGraphsRunIn(first, /*is_only_ggml=*/true);
  void* const second = LoadCopy('2');
  for (void* library : {second, first}) ExpectGraphsRunIn(library);
  void* const third = LoadCopy('3');
  for (void* library : {third, first, second}) ExpectGraphsRunIn(library);
}

}  // namespace
}  // namespace simdrope::test
