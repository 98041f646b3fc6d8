// An attention call in guarded memory, and its result in double precision.
#ifndef SIMDROPE_TESTS_ATTENTION_PROBLEM_H_
#define SIMDROPE_TESTS_ATTENTION_PROBLEM_H_

#include <cstdint>
#include <vector>

#include "simdrope/attention.hpp"
#include "support/each_isa.h"
#include "support/guarded_array.h"

namespace simdrope::test {

enum class CacheLayout { kTokenMajor, kHeadMajor, kTransposed };
enum class KeyLookup { kPagePerSequence, kPageTable, kSlots };

struct CacheParams {
  simdrope_type type = SIMDROPE_F32;
  CacheLayout layout = CacheLayout::kTokenMajor;
  int hadamard = 0;
};

struct AttentionParams {
  std::vector<int64_t> query_counts = {1}, key_counts = {1};
  int64_t head_count = 1, kv_head_count = 1;
  int64_t head_dim = 32, value_head_dim = 32;
  CacheParams keys, values;
  bool values_view_keys = false;  // their first value_head_dim elements
  KeyLookup key_lookup = KeyLookup::kPagePerSequence;
  int64_t page_size = 16;  // ignored for kPagePerSequence

  simdrope_type query_type = SIMDROPE_F32, output_type = SIMDROPE_F32;
  bool has_row_per_sequence = false;
  bool has_reversed_heads = false;  // the query's and the output's head stride is negative
  bool is_in_place = false;

  bool is_causal = false;
  int64_t window = 0;
  simdrope_type mask_type = {};  // 0 for no mask
  bool mask_has_sequences = false, mask_has_heads = false, mask_has_tokens = true;
  float softcap = 0;
  std::vector<float> sinks, alibi_slopes, mask_scales;  // [head], or empty
  bool has_token_scales = false;
  std::vector<Segment> segments;
  const Plan* plan = nullptr;  // for the segments
  int64_t rotary_offset = 0;
  uint32_t seed = 0;
};

// Row-major values, before any rounding. Every sequence has the largest count of queries and keys.
struct AttentionInputs {
  std::vector<float> queries;       // [sequence][token][head][head_dim]
  std::vector<float> keys, values;  // [sequence][key][KV head][head_dim]
  std::vector<float> biases;        // [sequence][head][token][key], without broadcast dimensions
};

// Standard normal values, and a mask that hides runs of keys.
AttentionInputs DrawInputs(const AttentionParams& params);

// Only real tokens, in the batch's order.
struct AttentionResult {
  std::vector<double> output;       // [token][head][value_head_dim]
  std::vector<double> log_sum_exp;  // [token][head]
};

// The library's store fills the caches. A row that no query sees holds 0xFF bytes, which are NaN in
// every type that has one.
class AttentionProblem {
 public:
  AttentionProblem(const AttentionParams& params, const AttentionInputs& inputs);
  explicit AttentionProblem(const AttentionParams& params)
      : AttentionProblem(params, DrawInputs(params)) {}
  AttentionProblem(const AttentionProblem&) = delete;
  AttentionProblem& operator=(const AttentionProblem&) = delete;

  // Runs the parts one after another, last first.
  AttentionResult Run(const char* isa, int part_count = 1);
  AttentionResult ReadResult() const;
  // From the values that the arrays hold. It shares no code with the library.
  AttentionResult ComputeExpected() const;
  // Whether `actual` is within the bound that docs/attention.md states.
  testing::AssertionResult IsAccurate(const AttentionResult& actual) const;

  const Batch& batch() const { return batch_; }
  const Attention& layer() const { return layer_; }
  // The output and the log-sum-exp.
  std::vector<char> CopyWrittenBytes() const;

 private:
  void* Allocate(simdrope_type type, int64_t element_count);
  void BuildBatch(const AttentionInputs& inputs);
  CacheDescriptor BuildCache(const CacheParams& format, int64_t head_dim,
                             const std::vector<float>& rows);
  HeadArray BuildHeadArray(simdrope_type type, int64_t head_dim);
  void WriteQueries() const;
  int64_t LocateToken(size_t sequence, int64_t token) const;
  double GetBias(size_t sequence, int64_t head, int64_t token, int64_t key) const;
  double AdjustScore(double score, int64_t head, int64_t distance, double bias) const;
  void ShiftKeys(size_t sequence, std::vector<double>& keys) const;
  std::vector<double> ReadCacheHead(const CacheDescriptor& cache, size_t sequence,
                                    int64_t kv_head) const;

  AttentionParams params_;
  std::vector<float> queries_;
  int64_t max_query_count_, max_key_count_;
  int64_t page_count_ = 0, page_size_ = 0;
  std::vector<GuardedArray> memory_;
  std::vector<int64_t> slots_;  // [sequence][key]
  std::vector<float> token_scales_;
  PageTable page_table_ = {};
  Slots key_slots_ = {};
  Mask mask_ = {};
  Batch batch_ = {};
  Attention layer_ = {};
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_ATTENTION_PROBLEM_H_
