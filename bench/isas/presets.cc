#include "isas/presets.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "isas/attention_presets.h"
#include "isas/cache_presets.h"
#include "isas/preset_row.h"
#include "support/random.h"

namespace simdrope::bench {
namespace {

void AddLimits(Request& request, uint32_t /*seed*/) {
  for (const bool in_place : {true, false}) {
    for (const int64_t token_count : {int64_t{1}, int64_t{32}, int64_t{512}, kDramTokenCount}) {
      const PresetRow row = {
          request, "Share of the streaming limit (%)",
          FormatTokenCount(token_count) + (in_place ? ", in place" : ", out of place")};
      for (Case benchmark_case : MakeKernelCases(WithTokenCount(token_count))) {
        benchmark_case.in_place = in_place;
        row.AddPercentOfLimit(GetKernelName(benchmark_case), benchmark_case);
      }
    }
  }
}

void AddParts(Request& request, uint32_t /*seed*/) {
  for (const int part_count : {2, 4, 8}) {
    const PresetRow row = {request, "One part / a call on its heads, 1 token",
                           "One of " + std::to_string(part_count) + " parts"};
    for (Case part : MakeKernelCases({})) {
      Case whole_call = part;
      whole_call.q_head_count = part.CountHeads() / part_count;
      whole_call.k_head_count = 0;
      part.part_count = part_count;
      row.AddRatio(GetKernelName(part), part, whole_call);
    }
  }
}

void AddNamedShapes(Request& request, uint32_t /*seed*/) {
  const std::pair<const char*, CaseModifier> shapes[] = {
      {"Heads of 40", SetHeadShape(40, 40)},
      {"Heads of 64", SetHeadShape(64, 64)},
      {"Heads of 72", SetHeadShape(72, 72)},
      {"Heads of 80", SetHeadShape(80, 80)},
      {"Heads of 96", SetHeadShape(96, 96)},
      {"Heads of 112", SetHeadShape(112, 112)},
      {"Heads of 160", SetHeadShape(160, 160)},
      {"Heads of 256", SetHeadShape(256, 256)},
      {"16 of 64", SetHeadShape(64, 16)},
      {"32 of 80", SetHeadShape(80, 32)},
      {"64 of 256", SetHeadShape(256, 64)},
      {"Last 64 of 192", SetHeadShape(192, 64, 128)},
      {"Last 64 of 512", SetHeadShape(512, 64, 448)},
      {"Head-major", [](Case& benchmark_case) { benchmark_case.layout = Layout::kHeadMajor; }},
      {"Packed QKV", [](Case& benchmark_case) { benchmark_case.layout = Layout::kPackedQkv; }},
      {"Unaligned", [](Case& benchmark_case) { benchmark_case.misalignment = 1; }},
      {"Scattered ids", [](Case& benchmark_case) { benchmark_case.scattered_ids = true; }},
      {"Batched decode",
       [](Case& benchmark_case) { std::swap(benchmark_case.batch, benchmark_case.token_count); }},
      {"From fp32", [](Case& benchmark_case) {
         benchmark_case.types = benchmark_case.types.dst == SIMDROPE_F16    ? kF32ToF16
                                : benchmark_case.types.dst == SIMDROPE_BF16 ? kF32ToBF16
                                                                            : kF32;
       }}};
  for (const int64_t token_count : {32, 512, 8192}) {
    for (const auto& [name, modifier] : shapes) {
      const PresetRow row = {
          request, "Time per cache line / dense heads of 128, " + FormatTokenCount(token_count),
          name};
      for (Case baseline : MakeKernelCases(WithTokenCount(token_count))) {
        // A type conversion cannot be in place, so its baseline is out of place too.
        baseline.in_place = ApplyModifier(baseline, modifier).IsInPlace();
        row.AddSlowdownPerLine(GetKernelName(baseline), baseline, modifier);
      }
    }
  }
}

void AddRandomShapes(Request& request, uint32_t seed) {
  test::Random random(seed);
  for (int shape = 0; shape < 300; ++shape) {
    Case baseline = MakeKernelCases({})[static_cast<size_t>(random.DrawInteger(0, 5))];
    baseline.q_head_count = random.DrawInteger(4, 64);
    baseline.k_head_count = random.DrawInteger(0, 8);
    baseline.token_count = int64_t{1} << random.DrawInteger(3, 11);
    baseline.in_place = random.DrawInteger(0, 1) == 0;
    const int64_t head_dim = 8 * random.DrawInteger(4, 40);
    const int64_t rotary_dim =
        random.DrawInteger(0, 2) != 0 ? head_dim : 8 * random.DrawInteger(2, head_dim / 8);
    const int64_t offset = random.DrawInteger(0, 1) * (head_dim - rotary_dim);
    const int64_t layout = random.DrawInteger(0, 2);
    const int64_t misalignment = random.DrawInteger(0, 3) == 0 ? random.DrawInteger(1, 15) : 0;

    const char* layouts[] = {"", ", head-major", ", packed"};
    std::ostringstream title;
    title << GetKernelName(baseline) << ", " << baseline.CountHeads() << " heads, "
          << (offset != 0 ? "last " : "") << rotary_dim << " of " << head_dim << layouts[layout]
          << (misalignment != 0 ? ", unaligned" : "") << (baseline.in_place ? "" : ", out of place")
          << ", " << baseline.CountWorkingSetBytes() / 1024 << " KiB";
    PresetRow{request, "Random shapes", title.str()}.AddSlowdownPerByte(
        "Time per byte / dense heads of 128", baseline, [&](Case& benchmark_case) {
          SetHeadShape(head_dim, rotary_dim, offset)(benchmark_case);
          benchmark_case.layout = static_cast<Layout>(layout);
          benchmark_case.misalignment = misalignment;
        });
  }
}

const std::map<std::string, void (*)(Request&, uint32_t)>& GetPresets() {
  static const std::map<std::string, void (*)(Request&, uint32_t)> kPresets = {
      {"limits", AddLimits},
      {"parts", AddParts},
      {"cache", AddKeyCache},
      {"store", AddStoreCosts},
      {"formats", AddCacheFormats},
      {"named", AddNamedShapes},
      {"random", AddRandomShapes},
      {"attention", AddAttentionLimits},
      {"attention-random", AddRandomAttentionShapes}};
  return kPresets;
}

}  // namespace

std::vector<std::string> GetPresetNames() {
  std::vector<std::string> names;
  for (const auto& preset : GetPresets()) names.push_back(preset.first);
  return names;
}

void AddPreset(const std::string& name, uint32_t seed, Request& request) {
  GetPresets().at(name)(request, seed);
}

}  // namespace simdrope::bench
