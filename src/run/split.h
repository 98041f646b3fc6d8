// Divides a job among its parts.
#ifndef SIMDROPE_RUN_SPLIT_H_
#define SIMDROPE_RUN_SPLIT_H_

#include <algorithm>
#include <cstdint>

#include "run/job.h"
#include "run/pipeline.h"

namespace simdrope {

// The half-open range [begin, end).
struct IndexRange {
  uint64_t begin;
  uint64_t end;
};

inline IndexRange ComputePartRange(uint64_t item_count, const Job& job) {
  if (job.part_count == 1) return {0, item_count};
  const auto part = static_cast<uint64_t>(job.part);
  const uint64_t items_per_part = item_count / static_cast<uint64_t>(job.part_count);
  const uint64_t remainder = item_count % static_cast<uint64_t>(job.part_count);
  const uint64_t begin = part * items_per_part + std::min(part, remainder);
  return {begin, begin + items_per_part + (part < remainder ? 1 : 0)};
}

// Calls visit(token_range, head_range) for each rectangle of the job's part. Tokens are indexed
// across all sequences, and heads across all pipelines. Parts get equal numbers of heads, so a part
// may begin and end inside a token.
template <class Visit>
void ForEachWorkRange(const Job& job, Visit visit) {
  const uint64_t total_head_count = job.head_count;
  // Fast paths. The loop below handles these cases too, but its divisions slow a small call.
  if (job.part_count == 1)
    return visit(IndexRange{0, job.CountTokens()}, IndexRange{0, total_head_count});
  if (job.CountTokens() == 1)
    return visit(IndexRange{0, 1}, ComputePartRange(total_head_count, job));
  const IndexRange part_range = ComputePartRange(job.CountTokens() * total_head_count, job);
  for (uint64_t next = part_range.begin; next < part_range.end;) {
    const uint64_t remaining_count = part_range.end - next;
    const uint64_t token = next / total_head_count;
    const uint64_t head = next % total_head_count;
    const uint64_t token_count =
        head == 0 ? std::max<uint64_t>(remaining_count / total_head_count, 1) : 1;
    const uint64_t head_count = std::min(total_head_count - head, remaining_count);
    visit(IndexRange{token, token + token_count}, IndexRange{head, head + head_count});
    next += token_count * head_count;
  }
}

// The heads of `pipeline` that lie in `head_range`. That range is indexed across all pipelines, and
// the earlier pipelines have `preceding_head_count` heads.
inline IndexRange ComputePipelineHeadRange(const Pipeline& pipeline, IndexRange head_range,
                                           uint64_t preceding_head_count) {
  const auto clamp_head = [&](uint64_t head) {
    return std::min<uint64_t>(head - std::min(head, preceding_head_count), pipeline.head_count);
  };
  const IndexRange pipeline_range = {clamp_head(head_range.begin), clamp_head(head_range.end)};
  if (!pipeline.HasTokenNorm()) return pipeline_range;
  // In place, one part would overwrite heads that another still has to read for the norm's sum. So
  // the part that has the middle head processes all of them.
  const uint64_t middle = pipeline.head_count / 2;
  return {0,
          pipeline_range.begin <= middle && middle < pipeline_range.end ? pipeline.head_count : 0};
}

}  // namespace simdrope

#endif  // SIMDROPE_RUN_SPLIT_H_
