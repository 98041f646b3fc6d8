// CPU detection, and the selection of an ISA for a plan.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>

#include "support/each_isa.h"

namespace simdrope::test {
namespace {

Plan MakePlanWithIsa(const char* isa) {
  Settings settings = simdrope_settings_of(128, kHalf, 500000);
  settings.isa = isa;
  return Plan(settings);
}

TEST(IsaSelectionTest, HonoursTheSettingAndTheEnvironmentVariable) {
  const std::vector<const char*> isas = AvailableIsas();
  EXPECT_STREQ(isas.back(), "scalar");
  for (const char* isa : isas) {
    setenv("SIMDROPE_ISA", isa, 1);
    EXPECT_STREQ(MakePlanWithIsa(nullptr).isa(), isa);
    EXPECT_STREQ(MakePlanWithIsa(isas.front()).isa(), isas.front());
  }
  setenv("SIMDROPE_ISA", "avx-512", 1);
  EXPECT_TRUE(HasError(MakePlanWithIsa(nullptr).status(), "SIMDROPE_ISA is \"avx-512\""));
  setenv("SIMDROPE_ISA", "", 1);
  EXPECT_STREQ(MakePlanWithIsa(nullptr).isa(), isas.front());
  unsetenv("SIMDROPE_ISA");
  EXPECT_STREQ(MakePlanWithIsa(nullptr).isa(), isas.front());
}

TEST(IsaSelectionTest, ListsAvailableIsasInErrors) {
  std::string available_list;
  for (const char* isa : AvailableIsas())
    available_list.append(available_list.empty() ? "available: " : ", ").append(isa);
  EXPECT_EQ(MakePlanWithIsa("avx3").status().code(), SIMDROPE_UNAVAILABLE_ISA);
  EXPECT_TRUE(HasError(MakePlanWithIsa("avx3").status(), available_list));
  for (size_t i = 0; const simdrope_isa* isa = simdrope_isa_at(i); ++i) {
    if (isa->availability == SIMDROPE_AVAILABLE) continue;
    const char* reason = isa->availability == SIMDROPE_NOT_IN_CPU ? "CPU lacks; " : "build lacks; ";
    EXPECT_TRUE(HasError(MakePlanWithIsa(isa->name).status(), reason + available_list));
  }
}

// Highway silently omits a target that it considers unsupported by the compiler.
TEST(IsaSelectionTest, BuildsEveryIsaThatTheCompilerSupports) {
#if defined(__x86_64__)
  const std::vector<std::string> expected = {"avx512_bf16", "avx512_vnni", "avx512", "avx2",
                                             "sse2"};
#elif defined(__aarch64__) && !defined(__clang__) && __GNUC__ >= 14
  const std::vector<std::string> expected = {"sve2", "sve", "neon_bf16", "neon"};
#elif defined(__aarch64__) && !defined(__clang__)
  const std::vector<std::string> expected = {"sve2", "sve", "neon"};
#elif defined(__aarch64__) && __clang_major__ >= 17 && defined(__linux__)
  const std::vector<std::string> expected = {"neon_bf16", "neon"};
#else
  const std::vector<std::string> expected = {"scalar"};
#endif
  std::vector<std::string> built;
  for (size_t i = 0; const simdrope_isa* isa = simdrope_isa_at(i); ++i) {
    if (isa->availability != SIMDROPE_NOT_IN_BUILD) built.emplace_back(isa->name);
  }
  for (const std::string& isa : expected)
    EXPECT_EQ(std::count(built.begin(), built.end(), isa), 1) << isa;
}

TEST(IsaSelectionTest, MatchesProcCpuinfo) {
  if (std::getenv("SIMDROPE_TEST_ISAS") != nullptr)
    GTEST_SKIP() << "under QEMU, /proc/cpuinfo describes the host";
  std::ifstream cpuinfo("/proc/cpuinfo");
  std::string line;
  while (std::getline(cpuinfo, line) && line.rfind("flags", 0) != 0 &&
         line.rfind("Features", 0) != 0) {
  }
  if (!cpuinfo) GTEST_SKIP() << "this system lists no CPU flags in /proc/cpuinfo";
  const auto has_flag = [&](const std::string& flag) {
    return (line + ' ').find(' ' + flag + ' ') != std::string::npos;
  };
  const std::map<std::string, bool> listed = {
      {"avx512_bf16", has_flag("avx512_bf16") && has_flag("avx512_vbmi2")},
      {"avx512_vnni", has_flag("avx512_vnni") && has_flag("avx512_vbmi2")},
      {"avx512", has_flag("avx512bw")},
      {"avx2", has_flag("avx2")},
      {"sse2", has_flag("sse2")},
      {"sve2", has_flag("sve2")},
      {"sve", has_flag("sve")},
      {"neon_bf16", has_flag("bf16")},
      {"neon", has_flag("asimd")},
      {"scalar", true}};
  for (size_t i = 0; const simdrope_isa* isa = simdrope_isa_at(i); ++i) {
    if (isa->availability == SIMDROPE_NOT_IN_BUILD) continue;
    EXPECT_EQ(isa->availability == SIMDROPE_AVAILABLE, listed.at(isa->name)) << isa->name;
  }
}

TEST(IsaSelectionTest, MatchesTheEmulatedCpu) {
  const char* expected = std::getenv("SIMDROPE_TEST_ISAS");
  if (expected == nullptr)
    GTEST_SKIP() << "SIMDROPE_TEST_ISAS is unset; scripts/test-emulated sets it";
  std::string actual;
  for (size_t i = 0; const simdrope_isa* isa = simdrope_isa_at(i); ++i) {
    if (isa->availability != SIMDROPE_AVAILABLE || isa->vector_bits == 0) continue;
    actual.append(actual.empty() ? "" : ",")
        .append(isa->name)
        .append(":")
        .append(std::to_string(isa->vector_bits));
  }
  EXPECT_EQ(actual, expected);
}

}  // namespace
}  // namespace simdrope::test
