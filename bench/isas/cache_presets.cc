#include "isas/cache_presets.h"

#include <utility>

#include "isas/preset_row.h"

namespace simdrope::bench {
namespace {

using NamedCases = std::vector<std::pair<std::string, Case>>;

NamedCases GetModelShapes() {
  Case gemma = ApplyModifier({}, SetHeadShape(256, 256));
  gemma.q_head_count = 16;
  return {{"Qwen3 8B, ", Case()}, {"Gemma 3 12B, ", gemma}};
}

void EnableHadamard(Case& benchmark_case) { benchmark_case.hadamard = true; }

void SetCacheScale(Case& benchmark_case) { benchmark_case.cache_scale = 0.03F; }

CaseModifier SetCacheLayout(CacheLayout layout) {
  return [=](Case& benchmark_case) { benchmark_case.cache_layout = layout; };
}

NamedCases MakeStoreCases(const Case& shape) {
  const auto make_store = [&](Types types) { return MakeStoreCase(shape, types); };
  return {{"q8_0, Hadamard", ApplyModifier(make_store(kF32ToQ8), EnableHadamard)},
          {"q4_0, Hadamard", ApplyModifier(make_store(kF32ToQ4), EnableHadamard)},
          {"fp8", make_store(kF32ToF8)},
          {"fp8, scaled", ApplyModifier(make_store(kF32ToF8), SetCacheScale)},
          {"int8, scaled", ApplyModifier(make_store(kF32ToI8), SetCacheScale)},
          {"Transposed K",
           ApplyModifier(make_store(kF32ToF16), SetCacheLayout(CacheLayout::kTransposedKeys))},
          {"Transposed V",
           ApplyModifier(make_store(kF32ToF16), SetCacheLayout(CacheLayout::kTransposedValues))}};
}

NamedCases MakeShiftCases(const Case& shape) {
  const auto make_shift = [&](Types types) { return MakeShiftCase(shape, types); };
  return {{"q8_0, Hadamard", ApplyModifier(make_shift(kQ8), EnableHadamard)},
          {"q4_0, Hadamard", ApplyModifier(make_shift(kQ4), EnableHadamard)},
          {"fp8", make_shift(kF8)},
          {"int8", make_shift(kI8)},
          {"Transposed K",
           ApplyModifier(make_shift(kF16), SetCacheLayout(CacheLayout::kTransposedKeys))}};
}

}  // namespace

void AddKeyCache(Request& request, uint32_t /*seed*/) {
  for (const auto& [model, shape] : GetModelShapes()) {
    for (const int64_t token_count : {int64_t{1}, int64_t{32}, int64_t{512}, kDramTokenCount}) {
      const PresetRow row = {request, "Key cache: share of the streaming limit (%)",
                             model + FormatTokenCount(token_count)};
      for (const Types& types : {kF32ToF16, kBF16})
        row.AddPercentOfLimit(std::string("Store, ") + types.name,
                              MakeStoreCase(WithTokenCount(token_count, shape), types));
      row.AddPercentOfLimit("Shift, f16", MakeShiftCase(WithTokenCount(token_count, shape), kF16));
    }
  }
}

void AddStoreCosts(Request& request, uint32_t /*seed*/) {
  for (const int64_t token_count : {1, 32, 512}) {
    for (const int64_t head_dim : {64, 128, 256}) {
      Case shape = ApplyModifier(WithTokenCount(token_count), SetHeadShape(head_dim, head_dim));
      if (head_dim == 256) shape.q_head_count = 16;
      const PresetRow row = {
          request, "Fused store / rotating Q and K alone",
          "Heads of " + std::to_string(head_dim) + ", " + FormatTokenCount(token_count)};
      for (const auto& [stored, rotated] : {std::pair{kF32ToF16, kF32}, {kBF16, kBF16}}) {
        shape.types = rotated;
        row.AddRatio(stored.name, MakeStoreCase(shape, stored), shape);
      }
    }
    for (const auto& [name, norm] : {std::pair{"RMSNorm over the token, ", NormKind::kTokenRms},
                                     {"LayerNorm, ", NormKind::kLayer},
                                     {"RMSNorm after the rotation, ", NormKind::kRmsAfter}}) {
      const PresetRow row = {request, "Store with another norm / with RMSNorm",
                             name + FormatTokenCount(token_count)};
      for (const Types& types : {kF32ToF16, kBF16}) {
        const Case baseline = MakeStoreCase(WithTokenCount(token_count), types);
        Case other = baseline;
        other.norm = norm;
        row.AddRatio(types.name, other, baseline);
      }
    }
  }
}

void AddCacheFormats(Request& request, uint32_t /*seed*/) {
  for (const auto& [model, one_token] : GetModelShapes()) {
    for (const int64_t token_count : {1, 32, 512, 4096}) {
      Case shape = WithTokenCount(token_count, one_token);
      const std::string title = model + FormatTokenCount(token_count);
      const auto make_row = [&](const char* table) { return PresetRow{request, table, title}; };
      for (const auto& [name, store] : MakeStoreCases(shape)) {
        make_row("Store in each format / in fp16 rows")
            .AddRatio(name, store, MakeStoreCase(shape, kF32ToF16));
      }
      shape.by_slot = true;
      for (const auto& [name, shift] : MakeShiftCases(shape)) {
        make_row("Shift in each format / in fp16 rows")
            .AddRatio(name, shift, MakeShiftCase(shape, kF16));
      }
    }
  }
}

}  // namespace simdrope::bench
