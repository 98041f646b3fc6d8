#include "cases/attention_workload.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "cases/buffers.h"
#include "simdrope/attention.hpp"

namespace simdrope::bench {
namespace {

// These bytes are finite and of ordinary size in every quantised type, so cases can share a buffer.
void FillQuantizedCache(char* data, int64_t byte_count) {
  for (int64_t i = 0; i < byte_count; ++i) data[i] = static_cast<char>(0x20 + i * 7 % 13);
}

class AttentionWorkload {
 public:
  AttentionWorkload(const Case& benchmark_case, std::string isa, int part_count)
      : case_(benchmark_case), isa_(std::move(isa)), part_count_(part_count) {
    const AttentionShape& shape = case_.attention;
    batch_ = MakeBatch(case_.batch, case_.token_count, shape.key_count, /*causal=*/true);
    batch_.isa = isa_.c_str();
    const int64_t page_size = shape.page_size != 0 ? shape.page_size : shape.key_count;
    pages_.resize(static_cast<size_t>(case_.batch * shape.key_count / page_size));
    std::iota(pages_.begin(), pages_.end(), 0);
    std::shuffle(pages_.begin(), pages_.end(), std::mt19937(3));
    page_table_ = MakePageTable(pages_.data(), case_.batch, shape.key_count / page_size);
    if (shape.page_size != 0) batch_.page_table = &page_table_;
    if (shape.has_mask) SetUpMask();

    char* const caches = GetAttentionCaches(case_);
    if (IsCacheType(case_.types.dst)) FillQuantizedCache(caches, case_.CountBytesRead());
    const CacheDescriptor keys = DescribeCache(caches, page_size, CacheLayout::kTransposedKeys);
    CacheDescriptor values = keys;
    if (shape.latent_dim != 0) {
      values.head_dim = shape.latent_dim;
    } else {
      values = DescribeCache(caches + case_.CountBytesRead() / 2, page_size,
                             CacheLayout::kTransposedValues);
    }
    layer_ = MakeAttention(DescribeHeads(BufferRole::kTable, keys.head_dim), keys, values,
                           DescribeHeads(BufferRole::kDestination, values.head_dim),
                           1 / std::sqrt(static_cast<float>(keys.head_dim)));
    layer_.softcap = shape.softcap;
    if (shape.segment_count != 0) SetUpSegments();
    ThrowIfError(workspace_.Prepare(batch_, layer_, part_count_));
  }
  AttentionWorkload(const AttentionWorkload&) = delete;
  AttentionWorkload& operator=(const AttentionWorkload&) = delete;

  void Run(int part) {
    if (!case_.attention.prepares) return ThrowIfError(workspace_.Run(layer_, part));
    if (part == 0) ThrowIfError(workspace_.Prepare(batch_, layer_, part_count_));
  }

 private:
  // Additive, as llama.cpp's is. It hides the first half of the keys, and every 50th of the others.
  void SetUpMask() {
    const int64_t key_count = case_.attention.key_count;
    for (int64_t i = 0; i < case_.token_count * key_count; ++i)
      biases_.push_back(i % key_count < key_count / 2 || i % 50 == 0 ? -INFINITY : 0);
    mask_ = DescribeMask(biases_.data(), 1, 1, case_.token_count, key_count);
    batch_.mask = &mask_;
  }

  void SetUpSegments() {
    const AttentionShape& shape = case_.attention;
    const int64_t length = shape.key_count / shape.segment_count;
    const auto get_boundary = [&](int64_t index) {
      // Long segments also differ in length.
      const int64_t skew = length > 128 ? index * 37 % 61 : 5;
      return index * length - (index % shape.segment_count != 0 ? skew : 0);
    };
    for (int64_t sequence = 0; sequence < case_.batch; ++sequence) {
      for (int64_t i = 0; i < shape.segment_count; ++i)
        segments_.push_back(MakeSegment(sequence, get_boundary(i),
                                        get_boundary(i + 1) - get_boundary(i), -100 * (i + 1)));
    }
    batch_.segments = segments_.data();
    batch_.segment_count = static_cast<int64_t>(segments_.size());
    Settings settings = case_.settings;
    settings.isa = isa_.c_str();
    plan_ = Plan(settings);
    layer_.plan = plan_.get();
  }

  CacheDescriptor DescribeCache(char* data, int64_t page_size,
                                CacheLayout transposing_layout) const {
    const auto describe = case_.cache_layout == transposing_layout
                              ? simdrope_describe_transposed_cache
                          : case_.layout == Layout::kHeadMajor ? simdrope_describe_head_major_cache
                                                               : simdrope_describe_cache;
    CacheDescriptor cache =
        describe(data, case_.types.dst, static_cast<int64_t>(pages_.size()), page_size,
                 case_.k_head_count, case_.head_dim, case_.hadamard ? 64 : 0);
    cache.scale = 1;
    return cache;
  }

  HeadArray DescribeHeads(BufferRole role, int64_t head_dim) const {
    char* data = GetSharedBuffer(role, case_.types.src,
                                 case_.batch * case_.token_count * case_.q_head_count * head_dim);
    return simdrope_describe_heads(data, case_.types.src, case_.batch, case_.token_count,
                                   case_.q_head_count, head_dim);
  }

  Case case_;
  std::string isa_;
  int part_count_;
  std::vector<int32_t> pages_;
  std::vector<float> biases_;
  std::vector<Segment> segments_;
  Plan plan_;
  PageTable page_table_ = {};
  Mask mask_ = {};
  Batch batch_ = {};
  Attention layer_ = {};
  AttentionWorkspace workspace_;
};

}  // namespace

// Other cases overwrite sources and destinations, but put only cosines and sines in tables.
char* GetAttentionCaches(const Case& benchmark_case) {
  return GetSharedBuffer(BufferRole::kTable, benchmark_case.types.dst,
                         benchmark_case.CountAttentionCacheElements());
}

Task MakeAttentionTask(const Case& benchmark_case, const std::string& isa, int part_count) {
  return [workload = std::make_shared<AttentionWorkload>(benchmark_case, isa, part_count)](
             int part, int /*part_count*/) { workload->Run(part); };
}

}  // namespace simdrope::bench
