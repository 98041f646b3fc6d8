// Helpers that define the presets' cases and table cells.
#ifndef SIMDROPE_BENCH_ISAS_PRESET_ROW_H_
#define SIMDROPE_BENCH_ISAS_PRESET_ROW_H_

#include <algorithm>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

#include "isas/request.h"

namespace simdrope::bench {

using CaseModifier = std::function<void(Case&)>;

inline constexpr int64_t kDramTokenCount = 16384;  // far exceeds the CPU caches in every type

// Returns a name suffix that lists how the case differs from the default Case.
inline std::string FormatVariant(const Case& benchmark_case) {
  std::ostringstream text;
  text << '+' << benchmark_case.q_head_count << ',' << benchmark_case.k_head_count << 'x'
       << benchmark_case.head_dim;
  const auto append_if = [&](bool condition, const auto& label) {
    if (condition) text << '+' << label;
  };
  const char* layouts[] = {"", "head-major", "packed"};
  append_if(benchmark_case.settings.rotary_dim != benchmark_case.head_dim,
            std::to_string(benchmark_case.settings.rotary_dim) + "at" +
                std::to_string(benchmark_case.rotary_offset));
  append_if(!benchmark_case.in_place, "copy");
  append_if(benchmark_case.layout != Layout::kTokenMajor,
            layouts[static_cast<int>(benchmark_case.layout)]);
  append_if(benchmark_case.misalignment != 0, "off" + std::to_string(benchmark_case.misalignment));
  append_if(benchmark_case.scattered_ids, "ids");
  append_if(benchmark_case.batch > 1, "decode");
  append_if(benchmark_case.part_count > 1, "of" + std::to_string(benchmark_case.part_count));
  const char* norms[] = {"", "token-norm", "layer-norm", "norm-after"};
  append_if(benchmark_case.norm != NormKind::kRms, norms[static_cast<int>(benchmark_case.norm)]);
  const char* cache_layouts[] = {"", "transposed-k", "transposed-v"};
  append_if(benchmark_case.cache_layout != CacheLayout::kRows,
            cache_layouts[static_cast<int>(benchmark_case.cache_layout)]);
  append_if(benchmark_case.by_slot, "slots");
  append_if(benchmark_case.hadamard, "hadamard");
  append_if(benchmark_case.cache_scale != 1, "cache-scale");
  append_if(benchmark_case.attention.page_size != 0, "paged");
  append_if(benchmark_case.attention.segment_count != 0,
            std::to_string(benchmark_case.attention.segment_count) + "-segments");
  return text.str();
}

inline std::string FormatTokenCount(int64_t token_count) {
  return std::to_string(token_count) + (token_count == 1 ? " token" : " tokens");
}

inline Case ApplyModifier(Case benchmark_case, const CaseModifier& modifier) {
  modifier(benchmark_case);
  return benchmark_case;
}

inline Case WithTokenCount(int64_t token_count, Case benchmark_case = {}) {
  benchmark_case.token_count = token_count;
  return benchmark_case;
}

inline std::string GetKernelName(const Case& benchmark_case) {
  return std::string(benchmark_case.types.name) + ' ' +
         GetPairingName(benchmark_case.settings.pairing);
}

inline std::vector<Case> MakeKernelCases(Case benchmark_case) {
  std::vector<Case> cases;
  for (const Types& types : {kF32, kF16, kBF16}) {
    for (const simdrope_pairing pairing : {kHalf, kInterleaved}) {
      benchmark_case.types = types;
      benchmark_case.settings.pairing = pairing;
      cases.push_back(benchmark_case);
    }
  }
  return cases;
}

inline CaseModifier SetHeadShape(int64_t head_dim, int64_t rotary_dim, int64_t rotary_offset = 0) {
  return [=](Case& benchmark_case) {
    benchmark_case.head_dim = head_dim;
    benchmark_case.settings.rotary_dim = rotary_dim;
    benchmark_case.rotary_offset = rotary_offset;
  };
}

// Adds cells to one row of one table, and their cases to `request`.
struct PresetRow {
  void AddPercentOfLimit(const std::string& column, const Case& benchmark_case,
                         const char* limit = kStream) const {
    AddCell(column, benchmark_case, [&](const std::string& name, const std::string& isa) {
      return Metric{{}, {}, {}, name + limit, name + isa, 100};
    });
  }

  void AddRatio(const std::string& column, const Case& benchmark_case, const Case& other,
                double scale = 1) const {
    const std::string denominator = AddCase(other);
    AddCell(column, benchmark_case, [&](const std::string& name, const std::string& isa) {
      return Metric{{}, {}, {}, name + isa, denominator + isa, scale};
    });
  }

  // Time per byte moved, divided by that of `baseline`, at the same head count and working set.
  void AddSlowdownPerByte(const std::string& column, const Case& baseline,
                          const CaseModifier& modifier) const {
    Case benchmark_case = ApplyModifier(WithTokenCount(1, baseline), modifier);
    benchmark_case.token_count = std::max<int64_t>(
        baseline.CountWorkingSetBytes() / benchmark_case.CountWorkingSetBytes(), 1);
    AddRatio(column, benchmark_case, baseline,
             static_cast<double>(baseline.CountBytesMoved()) /
                 static_cast<double>(benchmark_case.CountBytesMoved()));
  }

  // Time per cache line touched, divided by that of `baseline`, at the same head and token counts.
  void AddSlowdownPerLine(const std::string& column, const Case& baseline,
                          const CaseModifier& modifier) const {
    const Case benchmark_case = ApplyModifier(baseline, modifier);
    AddRatio(column, benchmark_case, baseline,
             static_cast<double>(baseline.CountCacheLineBytesMoved()) /
                 static_cast<double>(benchmark_case.CountCacheLineBytesMoved()));
  }

  // Adds the case unless the request has it. Returns the prefix of its benchmark names.
  std::string AddCase(Case benchmark_case) const {
    benchmark_case.variant = FormatVariant(benchmark_case);
    const std::string name = benchmark_case.GetName();
    const auto is_same = [&](const Case& other) {
      return other.variant == benchmark_case.variant && other.GetName() == name;
    };
    if (std::none_of(request.cases.begin(), request.cases.end(), is_same))
      request.cases.push_back(benchmark_case);
    return name + '/';
  }

  template <class MakeMetric>
  void AddCell(const std::string& column, const Case& benchmark_case,
               MakeMetric make_metric) const {
    const std::string name = AddCase(benchmark_case);
    for (const std::string& isa : request.isas) {
      Metric& metric = request.metrics.emplace_back(make_metric(name, isa));
      metric.table = table + ", " + isa;
      metric.row = title;
      metric.column = column;
    }
  }

  Request& request;
  std::string table;
  std::string title;
};

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_ISAS_PRESET_ROW_H_
