// A benchmark case: an operation and a shape, independent of the implementation that runs it.
#ifndef SIMDROPE_BENCH_CASES_CASE_H_
#define SIMDROPE_BENCH_CASES_CASE_H_

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "simdrope/simdrope.hpp"

namespace simdrope::bench {

// kStore normalises and rotates Q in place and K into a cache, and copies V into a second cache.
enum class Operation {
  kApply,
  kApplyTable,
  kFillTable,
  kStore,
  kShift,
  kMakePlan,
  kCheckOverlap,
  kConvert,
  kAttention
};
enum class Layout { kTokenMajor, kHeadMajor, kPackedQkv };
// vLLM transposes each page of K. llama.cpp transposes V, which it stores as a single page.
enum class CacheLayout { kRows, kTransposedKeys, kTransposedValues };
enum class NormKind { kRms, kTokenRms, kLayer, kRmsAfter };

struct Types {
  const char* name;
  simdrope_type src;
  simdrope_type dst;
};

inline constexpr Types kF32 = {"f32", SIMDROPE_F32, SIMDROPE_F32};
inline constexpr Types kF16 = {"f16", SIMDROPE_F16, SIMDROPE_F16};
inline constexpr Types kBF16 = {"bf16", SIMDROPE_BF16, SIMDROPE_BF16};
inline constexpr Types kF32ToF16 = {"f32-f16", SIMDROPE_F32, SIMDROPE_F16};
inline constexpr Types kF32ToBF16 = {"f32-bf16", SIMDROPE_F32, SIMDROPE_BF16};
inline constexpr Types kBF16ToF16 = {"bf16-f16", SIMDROPE_BF16, SIMDROPE_F16};
inline constexpr Types kF32ToQ8 = {"f32-q8_0", SIMDROPE_F32, SIMDROPE_Q8_0};
inline constexpr Types kF32ToQ4 = {"f32-q4_0", SIMDROPE_F32, SIMDROPE_Q4_0};
inline constexpr Types kF32ToF8 = {"f32-fp8", SIMDROPE_F32, SIMDROPE_F8_E4M3};
inline constexpr Types kF32ToI8 = {"f32-int8", SIMDROPE_F32, SIMDROPE_I8};
inline constexpr Types kQ8 = {"q8_0", SIMDROPE_Q8_0, SIMDROPE_Q8_0};
inline constexpr Types kQ4 = {"q4_0", SIMDROPE_Q4_0, SIMDROPE_Q4_0};
inline constexpr Types kF8 = {"fp8", SIMDROPE_F8_E4M3, SIMDROPE_F8_E4M3};
inline constexpr Types kI8 = {"int8", SIMDROPE_I8, SIMDROPE_I8};
// The type pairs that have a dedicated rotation kernel.
inline constexpr Types kAllTypes[] = {kF32, kF16, kBF16, kF32ToF16, kF32ToBF16};

inline void ThrowIfError(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

inline bool IsCacheType(simdrope_type type) { return type >= SIMDROPE_Q8_0; }

inline int64_t CountBytes(simdrope_type type, int64_t element_count = 1) {
  return simdrope_bytes_of(type, element_count);
}

inline const char* GetPairingName(simdrope_pairing pairing) {
  return pairing == kHalf ? "half" : "interleaved";
}

inline simdrope_pairing ParsePairing(const std::string& name) {
  return name == "half" ? kHalf : kInterleaved;
}

// The keys of an attention case. Its queries have the source type, and its caches the
// destination's.
struct AttentionShape {
  int64_t key_count = 0;
  int64_t page_size = 0;      // must divide key_count; 0 for no page table
  int64_t latent_dim = 0;     // if not 0, each value is this many elements of its key, as in MLA
  int64_t segment_count = 0;  // of about equal length, which end inside tiles and pages
  float softcap = 0;
  bool has_mask = false;
  bool prepares = false;  // times preparing the batch, and not a layer
};

// By default, one token of Llama 3 8B's Q and K, in place.
struct Case {
  Operation operation = Operation::kApply;
  Settings settings = simdrope_settings_of(128, kHalf, 500000);
  Types types = kF32;
  int64_t batch = 1;
  int64_t token_count = 1;
  int64_t q_head_count = 32;
  int64_t k_head_count = 8;
  int64_t head_dim = 128;
  int64_t rotary_offset = 0;
  bool in_place = true;  // ignored if the source and destination types differ
  Layout layout = Layout::kTokenMajor;
  int64_t misalignment = 0;          // offset from a cache line boundary, in elements
  bool by_slot = false;              // a shift addresses K's rows by slot, in shuffled pages
  int64_t nonzero_delta_period = 1;  // in a shift, only every Nth row has a nonzero delta
  CacheLayout cache_layout = CacheLayout::kRows;
  bool hadamard = false;  // as in llama.cpp: over a whole head of Q or K, and 64 elements of V
  float cache_scale = 1;
  NormKind norm = NormKind::kRms;  // of a store
  int part_count = 1;              // if above 1, only the middle part is run
  bool check_only = false;
  bool keep_in_cache = false;
  bool scattered_ids = false;
  simdrope_type position_type = SIMDROPE_I32;  // of position ids, which multiple axes always use
  simdrope_type table_type = SIMDROPE_F32;
  AttentionShape attention;
  std::string variant;  // a suffix for GetName, to distinguish otherwise equal names

  bool IsInPlace() const { return in_place && types.src == types.dst; }
  int64_t CountHeads() const { return q_head_count + k_head_count; }

  // These count the tensors' bytes, the table's for kFillTable, or the caches' for kAttention.
  int64_t CountBytesRead() const {
    if (operation == Operation::kAttention)
      return CountBytes(types.dst, CountAttentionCacheElements());
    if (operation == Operation::kStore)
      return CountBytes(types.src, (CountHeads() + k_head_count) * CountElementsPerHead());
    return operation == Operation::kFillTable ? 0 : CountBytes(types.src, CountElements());
  }
  int64_t CountBytesWritten() const {
    if (operation == Operation::kAttention) return 0;
    if (operation == Operation::kStore)
      return CountBytes(types.src, q_head_count * CountElementsPerHead()) + CountCacheBytes();
    if (operation != Operation::kFillTable) return CountBytes(types.dst, CountElements());
    return batch * token_count * settings.rotary_dim * CountBytes(table_type);
  }
  int64_t CountBytesMoved() const { return CountBytesRead() + CountBytesWritten(); }
  int64_t CountWorkingSetBytes() const {
    if (operation == Operation::kAttention) return CountBytesRead();
    if (operation == Operation::kStore) return CountBytesRead() + CountCacheBytes();
    return IsInPlace() ? CountBytesWritten() : CountBytesMoved();
  }

  int64_t CountAttentionCacheElements() const {
    return batch * attention.key_count * k_head_count * head_dim *
           (attention.latent_dim != 0 ? 1 : 2);
  }
  // Of the keys that the causal mask allows.
  int64_t CountAttentionMultiplyAdds() const {
    const int64_t score_count =
        token_count * attention.key_count - token_count * (token_count - 1) / 2;
    return batch * q_head_count * score_count *
           (head_dim + (attention.latent_dim != 0 ? attention.latent_dim : head_dim));
  }

  // CountBytesMoved rounded up to whole cache lines. It is larger for a partial rotation in place.
  int64_t CountCacheLineBytesMoved() const {
    if (!IsInPlace() || settings.rotary_dim == head_dim) return CountBytesMoved();
    constexpr int64_t kLineBytes = 64;
    int64_t line_count = 0;  // over kLineBytes heads, after which the alignment repeats
    int64_t last_line = -1;
    for (int64_t head = 0; head < kLineBytes; ++head) {
      const int64_t begin =
          (head * head_dim + rotary_offset + misalignment) * CountBytes(types.src);
      const int64_t first_line = std::max(begin / kLineBytes, last_line + 1);
      last_line = (begin + settings.rotary_dim * CountBytes(types.src) - 1) / kLineBytes;
      line_count += last_line - first_line + 1;
    }
    return 2 * batch * token_count * CountHeads() * line_count;
  }

  // operation/types/pairing/tokens, or attention/types/keys/tokens
  std::string GetName() const {
    if (operation == Operation::kAttention)
      return std::string("attention/") + types.name + '/' + std::to_string(attention.key_count) +
             '/' + std::to_string(batch * token_count) + variant;
    const char* operations[] = {"apply", "apply_table", "fill_table",    "store",
                                "shift", "make_plan",   "check_overlap", "convert"};
    return std::string(operations[static_cast<int>(operation)]) + '/' + types.name + '/' +
           (operation == Operation::kFillTable ? "any" : GetPairingName(settings.pairing)) + '/' +
           std::to_string(batch * token_count) + variant;
  }

 private:
  int64_t CountElementsPerHead() const { return batch * token_count * head_dim; }
  int64_t CountCacheBytes() const {
    return CountBytes(types.dst, 2 * k_head_count * CountElementsPerHead());
  }
  int64_t CountElements() const {
    return batch * token_count * CountHeads() * (IsInPlace() ? settings.rotary_dim : head_dim);
  }
};

inline Case MakeStoreCase(Case shape, Types types) {
  shape.operation = Operation::kStore;
  shape.types = types;
  return shape;
}

// Shifts K only.
inline Case MakeShiftCase(Case shape, Types types) {
  shape.operation = Operation::kShift;
  shape.types = types;
  shape.q_head_count = 0;
  if (IsCacheType(types.src)) {
    // These angles are too small to change a quantised value. With real angles, rounding errors
    // would accumulate over repeated calls until the values overflow.
    static const std::vector<double> kTinyFrequencies(SIMDROPE_MAX_NORM_HEAD_DIM / 2, 1e-12);
    shape.settings.frequencies = kTinyFrequencies.data();
    shape.by_slot = true;
  }
  return shape;
}

inline Case MakeAttentionCase(Case shape, Types types, int64_t token_count, int64_t key_count) {
  shape.operation = Operation::kAttention;
  shape.types = types;
  shape.token_count = token_count;
  shape.attention.key_count = key_count;
  return shape;
}

inline Case MakeFillTableCase(Case shape, Types types, int64_t row_count) {
  shape.operation = Operation::kFillTable;
  shape.types = types;
  shape.table_type = types.dst;
  shape.token_count = row_count;
  return shape;
}

}  // namespace simdrope::bench

#endif  // SIMDROPE_BENCH_CASES_CASE_H_
