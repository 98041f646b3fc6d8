// The cases of the regression gate. Add one for each new kernel, path and tuning constant, and add
// a line to slowdowns.txt which shows that the case detects a slowdown there.
#include "gate/cases.h"

#include <utility>

namespace simdrope::bench {
namespace {

using Cases = std::vector<Case>;

constexpr int64_t kSmallTokenCount = 8;

// Revisions are compared by case name, so never change what an existing name measures.
void AddCase(Cases& cases, Case benchmark_case, const std::string& variant = "") {
  benchmark_case.variant = variant;
  cases.push_back(benchmark_case);
}

Case MakeCase(Operation operation, Types types, int64_t token_count) {
  Case benchmark_case;
  benchmark_case.operation = operation;
  benchmark_case.types = types;
  benchmark_case.token_count = token_count;
  return benchmark_case;
}

Case WithHeadCounts(Case benchmark_case, int64_t q_head_count, int64_t k_head_count) {
  benchmark_case.q_head_count = q_head_count;
  benchmark_case.k_head_count = k_head_count;
  return benchmark_case;
}

// Each kernel, on data that fits in any L2 cache.
void AddKernels(Cases& cases) {
  for (const Types& types : kAllTypes) {
    Case benchmark_case = MakeCase(Operation::kApply, types, 1);
    for (const simdrope_pairing pairing : {kHalf, kInterleaved}) {
      benchmark_case.settings.pairing = pairing;
      for (const int64_t token_count : {int64_t{1}, kSmallTokenCount}) {
        benchmark_case.token_count = token_count;
        AddCase(cases, benchmark_case);
      }
    }
    Case store = benchmark_case;
    store.operation = Operation::kStore;
    store.token_count = 2;
    AddCase(cases, store);
    // Out of place from here on: a 16-bit table's rounding would make the values drift.
    benchmark_case.in_place = false;
    benchmark_case.settings.rotary_dim = 32;
    AddCase(cases, benchmark_case, "+partial");
    if (types.src != types.dst) continue;
    benchmark_case.settings.rotary_dim = 128;
    benchmark_case.operation = Operation::kApplyTable;
    benchmark_case.table_type = types.dst;
    AddCase(cases, WithHeadCounts(benchmark_case, 1, 1));
    AddCase(cases, MakeFillTableCase(WithHeadCounts(benchmark_case, 1, 1), types, 32));
  }
  static const Axes kAxes = RoundRobinAxes(24, 20, 20);
  Case axes = WithHeadCounts(MakeCase(Operation::kApply, kF32, kSmallTokenCount), 1, 1);
  axes.settings.axes = &kAxes;
  AddCase(cases, axes, "+axes");
  axes.position_type = SIMDROPE_F32;
  AddCase(cases, axes, "+fractions");
  AddCase(cases, MakeCase(Operation::kShift, kF16, 1));
}

// The stages that use the tile, the strips that AddKernels misses, and a call without a plan.
void AddStages(Cases& cases) {
  Case store = WithHeadCounts(MakeCase(Operation::kStore, kF32ToF16, 2), 16, 4);
  for (const auto& [norm, variant] : {std::pair{NormKind::kTokenRms, "+token-norm"},
                                      {NormKind::kLayer, "+layer-norm"},
                                      {NormKind::kRmsAfter, "+norm-after"}}) {
    store.norm = norm;
    AddCase(cases, store, variant);
  }
  AddCase(cases, MakeCase(Operation::kStore, kF32ToF16, 1));
  AddCase(cases, MakeCase(Operation::kApply, kBF16ToF16, 2));
  AddCase(cases, WithHeadCounts(MakeCase(Operation::kConvert, kF32ToF16, 1), 0, 8));
  Case narrow = MakeCase(Operation::kApply, kF16, kSmallTokenCount);
  narrow.head_dim = 64;
  narrow.settings.rotary_dim = 16;
  AddCase(cases, narrow, "+narrow");
  Case wide = WithHeadCounts(MakeCase(Operation::kApply, kF32, 8), 16, 8);
  wide.settings = simdrope_settings_of(256, kInterleaved, 500000);
  wide.head_dim = 256;
  AddCase(cases, wide, "+wide");
}

// Each cache type's store and shift, the Hadamard transform, and each size of transposed element.
void AddCacheFormats(Cases& cases) {
  Case shape = WithHeadCounts(MakeCase(Operation::kStore, kF32, 2), 2, 8);
  for (const Types& types : {kF32ToQ8, kF32ToQ4, kF32ToF8, kF32ToI8})
    AddCase(cases, MakeStoreCase(shape, types));
  for (const Types& types : {kQ8, kQ4, kF8, kI8}) AddCase(cases, MakeShiftCase(shape, types));
  shape.hadamard = true;
  AddCase(cases, MakeStoreCase(shape, kF32ToQ8), "+hadamard");
  AddCase(cases, MakeShiftCase(shape, kQ8), "+hadamard");

  shape = WithHeadCounts(MakeCase(Operation::kStore, kF32, 32), 1, 1);
  shape.head_dim = shape.settings.rotary_dim = 256;
  shape.cache_layout = CacheLayout::kTransposedKeys;
  shape.by_slot = true;
  for (const Types& types : {kF32, kF32ToF16, kF32ToF8})
    AddCase(cases, MakeStoreCase(shape, types), "+transposed");
  AddCase(cases, MakeShiftCase(shape, kF16), "+transposed");
  shape.token_count = 1;
  AddCase(cases, MakeStoreCase(shape, kF32ToF16), "+transposed");

  Case zero_deltas =
      MakeShiftCase(WithHeadCounts(MakeCase(Operation::kShift, kF32, 256), 0, 8), kQ8);
  zero_deltas.nonzero_delta_period = zero_deltas.token_count;
  AddCase(cases, zero_deltas, "+still");
}

// The ways in which a runtime lays out and splits a small call.
void AddCallShapes(Cases& cases) {
  for (const int64_t token_count : {int64_t{1}, kSmallTokenCount}) {
    Case part = MakeCase(Operation::kApply, kF32, token_count);
    part.part_count = 3;
    AddCase(cases, part, "+part");
  }
  for (const auto& [layout, variant] :
       {std::pair{Layout::kHeadMajor, "+head-major"}, {Layout::kPackedQkv, "+packed"}}) {
    Case benchmark_case =
        MakeCase(Operation::kApply, kBF16, layout == Layout::kPackedQkv ? 1 : kSmallTokenCount);
    benchmark_case.layout = layout;
    AddCase(cases, benchmark_case, variant);
  }
  for (const Operation operation : {Operation::kApply, Operation::kStore}) {
    Case decode = MakeCase(operation, kBF16, 1);
    decode.batch = kSmallTokenCount;
    AddCase(cases, decode, "+decode");
  }
  Case ids;
  ids.scattered_ids = true;
  AddCase(cases, ids, "+ids");
  Case wide = WithHeadCounts(MakeCase(Operation::kApply, kF32, 2), 16, 8);
  wide.head_dim = wide.settings.rotary_dim = 256;
  AddCase(cases, wide, "+wide");
  Case shift = WithHeadCounts(MakeCase(Operation::kShift, kF16, 2 * kSmallTokenCount), 0, 8);
  shift.by_slot = true;
  AddCase(cases, shift, "+slots");
  shift.by_slot = false;
  shift.nonzero_delta_period = 2;
  AddCase(cases, shift, "+still");
}

// Operations that use no kernel, so one ISA is enough.
void AddChecks(Cases& cases) {
  Case slots = WithHeadCounts(MakeCase(Operation::kShift, kF16, 1024), 0, 1);
  slots.by_slot = slots.check_only = true;
  AddCase(cases, slots, "+slots+check");
  slots.token_count = 1 << 15;
  slots.head_dim = slots.settings.rotary_dim = 2;
  AddCase(cases, slots, "+slots+check@L2");
  AddCase(cases, MakeCase(Operation::kCheckOverlap, kF32, kSmallTokenCount));
  AddCase(cases, MakeCase(Operation::kMakePlan, kF32, 1));
}

// Each suffix names the cache level that holds the data, given 1 MiB of L2 and 32 MiB of L3.
void AddPrefillsInCache(Cases& cases) {
  AddCase(cases, WithHeadCounts(MakeCase(Operation::kApply, kBF16, 512), 2, 1), "@L2");
  AddCase(cases, MakeCase(Operation::kApply, kBF16, 512), "@L3");
  Case benchmark_case = WithHeadCounts(MakeCase(Operation::kApply, kF32, 512), 12, 4);
  AddCase(cases, benchmark_case, "@L3");
  benchmark_case.in_place = false;
  AddCase(cases, benchmark_case, "+copy@L3");
  benchmark_case.in_place = true;
  benchmark_case.layout = Layout::kHeadMajor;
  AddCase(cases, benchmark_case, "+head-major@L3");
  benchmark_case = MakeCase(Operation::kApply, kBF16, 33);
  benchmark_case.layout = Layout::kHeadMajor;
  AddCase(cases, benchmark_case, "+head-major@L2");
  benchmark_case = MakeCase(Operation::kApply, kF32, 512);
  benchmark_case.part_count = 3;
  AddCase(cases, benchmark_case, "+part@L3");
  AddCase(cases, WithHeadCounts(MakeCase(Operation::kStore, kF32ToF16, 512), 8, 2), "@L3");
}

// The out-of-place outputs are large enough for non-temporal stores.
void AddPrefillsInMemory(Cases& cases, bool include_all_paths) {
  Case benchmark_case = MakeCase(Operation::kApply, kF32, 1600);
  benchmark_case.in_place = false;
  AddCase(cases, benchmark_case, "+copy@DRAM");
  benchmark_case.head_dim = benchmark_case.settings.rotary_dim = 256;
  benchmark_case.in_place = true;
  AddCase(cases, benchmark_case, "+wide@DRAM");
  if (!include_all_paths) return;
  benchmark_case = MakeCase(Operation::kApply, kF32, 3200);
  AddCase(cases, benchmark_case, "@DRAM");
  benchmark_case.layout = Layout::kHeadMajor;
  AddCase(cases, benchmark_case, "+head-major@DRAM");
  benchmark_case = MakeCase(Operation::kApply, kF32, 1600);
  benchmark_case.in_place = false;
  benchmark_case.keep_in_cache = true;
  AddCase(cases, benchmark_case, "+copy+kept@DRAM");
  benchmark_case.keep_in_cache = false;
  benchmark_case.misalignment = 1;
  AddCase(cases, benchmark_case, "+copy+unaligned@DRAM");
  AddCase(cases, MakeCase(Operation::kStore, kF32ToF16, 2048), "@DRAM");
}

// Each loader in decode, both arithmetics in prefill, and each path around them.
void AddAttention(Cases& cases, bool include_dram) {
  const Case shape = WithHeadCounts({}, 8, 2);
  for (const Types& types : {kF32, kF32ToF16, kBF16, kF32ToQ8, kF32ToQ4, kF32ToF8, kF32ToI8})
    AddCase(cases, MakeAttentionCase(shape, types, 1, 128));
  for (const Types& types : {kF32, kF32ToF16})
    AddCase(cases, MakeAttentionCase(WithHeadCounts({}, 4, 1), types, 12, 128));
  Case benchmark_case = MakeAttentionCase(WithHeadCounts({}, 2, 1), kF32ToF16, 1, 512);
  benchmark_case.attention.page_size = 16;
  AddCase(cases, benchmark_case, "+paged+split");
  benchmark_case.attention.prepares = true;
  AddCase(cases, benchmark_case, "+prepare");
  benchmark_case.attention.prepares = false;
  benchmark_case.attention.has_mask = true;
  benchmark_case.attention.softcap = 50;
  AddCase(cases, benchmark_case, "+mask+softcap");
  benchmark_case = MakeAttentionCase(shape, kF32ToF16, 1, 128);
  benchmark_case.cache_layout = CacheLayout::kTransposedKeys;
  benchmark_case.hadamard = true;
  AddCase(cases, benchmark_case, "+transposed+hadamard");
  benchmark_case = MakeAttentionCase(shape, kF32ToF16, 1, 128);
  benchmark_case.attention.segment_count = 2;
  AddCase(cases, benchmark_case, "+segments");
  benchmark_case.attention.segment_count = 0;
  benchmark_case.head_dim = 74;
  AddCase(cases, benchmark_case, "+partial-vector");
  if (include_dram)
    AddCase(cases, MakeAttentionCase(WithHeadCounts({}, 16, 8), kF32ToF16, 1, 16384), "@DRAM");
}

}  // namespace

// The large cases take most of the time, so they run only on the ISAs that most users get.
Cases MakeGateCases(const std::string& isa) {
  const bool is_best = isa == AvailableIsas().front();
  const bool is_common = is_best || isa == "avx2" || isa == "neon";
  Cases cases;
  if (isa == "avx512_vnni" && !is_best) {  // its other kernels are those of avx512
    AddAttention(cases, /*include_dram=*/false);
    return cases;
  }
  AddKernels(cases);
  if (is_best || isa != "scalar") AddCallShapes(cases);
  if (is_common) AddStages(cases);
  if (is_common) AddCacheFormats(cases);
  if (is_best) AddChecks(cases);
  if (is_common) AddPrefillsInCache(cases);
  if (is_common) AddPrefillsInMemory(cases, is_best);
  if (is_common) AddAttention(cases, is_best);
  return cases;
}

}  // namespace simdrope::bench
