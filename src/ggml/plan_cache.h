// A least-recently-used cache of plans, keyed by the parameters and frequency factors of RoPE
// nodes.
#ifndef SIMDROPE_GGML_PLAN_CACHE_H_
#define SIMDROPE_GGML_PLAN_CACHE_H_

#include <cstring>
#include <list>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "ggml/rope_params.h"

namespace simdrope::ggml {

class PlanCache {
 public:
  // Compares factors by value, because ggml reuses addresses. Throws std::bad_alloc.
  const std::shared_ptr<const Plan>& GetOrCreatePlan(const RopeParams& params,
                                                     const float* factors) {
    const size_t factor_count = factors != nullptr ? static_cast<size_t>(CountPairs(params)) : 0;
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the same bits make the same plan
      if (std::memcmp(&entry->params, &params, sizeof params) == 0 &&
          entry->factors.size() == factor_count &&
          (factor_count == 0 ||
           std::memcmp(entry->factors.data(), factors, factor_count * sizeof(float)) == 0)) {
        entries_.splice(entries_.begin(), entries_, entry);
        return entry->plan;
      }
    }
    auto plan = std::make_shared<const Plan>(MakePlan(params, factors));
    if (plan->status().code() == SIMDROPE_OUT_OF_MEMORY) throw std::bad_alloc();
    entries_.push_front({params, {factors, factors + factor_count}, std::move(plan)});
    if (entries_.size() > kMaxEntryCount) entries_.pop_back();
    return entries_.front().plan;
  }

 private:
  struct Entry {
    RopeParams params;
    std::vector<float> factors;
    std::shared_ptr<const Plan> plan;
  };
  static constexpr size_t kMaxEntryCount = 16;
  std::list<Entry> entries_;  // most recently used first
};

}  // namespace simdrope::ggml

#endif  // SIMDROPE_GGML_PLAN_CACHE_H_
