#include "isas/attention_presets.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "isas/preset_row.h"
#include "support/random.h"

namespace simdrope::bench {
namespace {

constexpr Types kCacheTypes[] = {kF32,     kF32ToF16, kF32ToBF16, kF32ToQ8,
                                 kF32ToQ4, kF32ToF8,  kF32ToI8};
constexpr int64_t kKeyCount = 4096;

std::string GetCacheTypeName(const Types& types) {
  const std::string name = types.name;
  return name.substr(name.find('-') + 1);
}

Case MakeShape(int64_t group_size, int64_t kv_head_count, int64_t head_dim) {
  Case shape = ApplyModifier({}, SetHeadShape(head_dim, head_dim));
  shape.q_head_count = group_size * kv_head_count;
  shape.k_head_count = kv_head_count;
  return shape;
}

// One token for each of enough sequences that their caches come from DRAM.
Case MakeDecodeCase(const Case& shape, const Types& types) {
  Case decode = MakeAttentionCase(shape, types, 1, kKeyCount);
  decode.batch = (int64_t{128} << 20) / std::max<int64_t>(decode.CountBytesRead(), 1);
  return decode;
}

template <size_t kCount>
int64_t FindNearest(int64_t value, const int64_t (&choices)[kCount]) {
  const auto measure_distance = [&](int64_t choice) {
    return std::fabs(std::log(static_cast<double>(choice) / static_cast<double>(value)));
  };
  return *std::min_element(choices, choices + kCount, [&](int64_t a, int64_t b) {
    return measure_distance(a) < measure_distance(b);
  });
}

}  // namespace

void AddAttentionLimits(Request& request, uint32_t /*seed*/) {
  for (const int64_t group_size : {1, 2, 4}) {
    const PresetRow row = {request, "Decode: share of the speed of reading the cache (%)",
                           "Group of " + std::to_string(group_size)};
    for (const Types& types : kCacheTypes)
      row.AddPercentOfLimit(GetCacheTypeName(types),
                            MakeDecodeCase(MakeShape(group_size, 8, 128), types));
  }
  for (const int64_t token_count : {1, 4, 16, 256}) {
    const PresetRow row = {request, "Attention: share of the fp32 FMA peak (%)",
                           FormatTokenCount(token_count)};
    for (const Types& types : kCacheTypes) {
      const Case benchmark_case = token_count == 1
                                      ? MakeDecodeCase({}, types)
                                      : MakeAttentionCase({}, types, token_count, kKeyCount);
      row.AddPercentOfLimit(GetCacheTypeName(types), benchmark_case, kMultiplyAdd);
    }
  }
  const std::pair<const char*, CaseModifier> layouts[] = {
      {"Pages of 16", [](Case& other) { other.attention.page_size = 16; }},
      {"Head-major", [](Case& other) { other.layout = Layout::kHeadMajor; }},
      {"8 segments", [](Case& other) { other.attention.segment_count = 8; }},
      {"64 segments", [](Case& other) { other.attention.segment_count = 64; }},
      {"Transposed K",
       [](Case& other) {
         other.attention.page_size = 32;
         other.cache_layout = CacheLayout::kTransposedKeys;
       }},
      {"Transposed V", [](Case& other) { other.cache_layout = CacheLayout::kTransposedValues; }}};
  for (const Case& flat :
       {MakeDecodeCase({}, kF32ToF16), MakeAttentionCase({}, kF32ToF16, 256, kKeyCount)}) {
    const PresetRow row = {request, "Attention: time / that on a flat fp16 cache",
                           FormatTokenCount(flat.token_count)};
    for (const auto& [name, modifier] : layouts)
      row.AddRatio(name, ApplyModifier(flat, modifier), flat);
  }
}

void AddRandomAttentionShapes(Request& request, uint32_t seed) {
  test::Random random(seed);
  for (int shape = 0; shape < 300; ++shape) {
    const Types& types = kCacheTypes[random.DrawInteger(0, std::size(kCacheTypes) - 1)];
    const int64_t multiple = types.dst == SIMDROPE_Q8_0 || types.dst == SIMDROPE_Q4_0 ? 32 : 4;
    const int64_t head_dim = multiple * random.DrawInteger(64 / multiple, 288 / multiple);
    const int64_t group_size = random.DrawInteger(1, 16);
    const int64_t kv_head_count = random.DrawInteger(1, 8);
    const int64_t token_count = random.DrawInteger(1, int64_t{1} << random.DrawInteger(0, 5));
    const int64_t key_count = random.DrawInteger(128, 2048);
    const Case drawn = MakeAttentionCase(MakeShape(group_size, kv_head_count, head_dim), types,
                                         token_count, key_count);
    const Case common = MakeAttentionCase(
        MakeShape(FindNearest(group_size, {1, 2, 4, 8, 16}),
                  FindNearest(kv_head_count, {1, 2, 4, 8}), FindNearest(head_dim, {64, 128, 256})),
        types, FindNearest(token_count, {1, 2, 4, 8, 16, 32}),
        FindNearest(key_count, {128, 512, 2048}));
    std::ostringstream title;
    title << GetCacheTypeName(types) << ", " << kv_head_count << " groups of " << group_size
          << " heads of " << head_dim << ", " << FormatTokenCount(token_count) << ", " << key_count
          << " keys";
    PresetRow{request, "Random shapes of attention", title.str()}.AddRatio(
        "Time per multiply-add / nearest common shape", drawn, common,
        static_cast<double>(common.CountAttentionMultiplyAdds()) /
            static_cast<double>(drawn.CountAttentionMultiplyAdds()));
  }
}

}  // namespace simdrope::bench
