// Position offsets on a paged q8_0 cache, in which no key is ever rewritten:
// 1. An endless stream in a fixed cache: a page of sink tokens, and a ring of pages.
// 2. One stored chunk, which two sequences read at different positions in the same call.
//
// Each output is compared with attention over keys that are rotated afresh, in fp32. An offset
// corrects positions only: in a real model, a cached key still reflects its original context.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <numeric>
#include <random>
#include <simdrope/attention.hpp>
#include <vector>

namespace {

constexpr int64_t kHeadCount = 4;
constexpr int64_t kHeadDim = 64;
constexpr int64_t kRowSize = kHeadCount * kHeadDim;
constexpr int64_t kPageCount = 4;
constexpr int64_t kPageSize = 16;
constexpr float kScale = 0.125F;     // 1 / sqrt(kHeadDim)
constexpr double kTolerance = 0.02;  // of the relative RMS error

using Floats = std::vector<float>;
using Tokens = std::vector<int64_t>;

void ExitOnError(const simdrope::Status& status) {
  if (status.ok()) return;
  std::puts(status.message());
  std::exit(1);
}

enum Projection { kQuery, kKey, kValue };

// Stands in for a model's projections. Returns [token][head][head_dim].
Floats Project(const Tokens& tokens, Projection projection) {
  Floats rows;
  for (const int64_t token : tokens) {
    std::minstd_rand random(static_cast<unsigned>(3 * token + projection + 1));
    std::normal_distribution<float> normal;
    std::generate_n(std::back_inserter(rows), kRowSize, [&] { return normal(random); });
  }
  return rows;
}

Tokens ListRange(int64_t first, int64_t count) {
  Tokens range(static_cast<size_t>(count));
  std::iota(range.begin(), range.end(), first);
  return range;
}

class PagedCache {
 public:
  // Stores tokens in consecutive slots, at consecutive positions. Returns the last one's query.
  Floats Store(const Tokens& tokens, int64_t first_slot, int64_t first_position) {
    const auto token_count = static_cast<int64_t>(tokens.size());
    Floats q = Project(tokens, kQuery);
    Floats k = Project(tokens, kKey);
    Floats v = Project(tokens, kValue);
    const auto describe = [&](Floats& rows) {
      return simdrope::Dense(rows.data(), token_count, kHeadCount, kHeadDim);
    };
    const std::vector<int64_t> rows = ListRange(first_slot, token_count);
    const simdrope::Slots slots = simdrope::MakeSlots(rows.data(), 1, token_count);
    simdrope::Tensor value_store = simdrope::MakeStore(describe(v), values_, slots);
    value_store.rotate = 0;
    ExitOnError(
        rope_.Apply({describe(q), simdrope::MakeStore(describe(k), keys_, slots), value_store},
                    simdrope::From(first_position, token_count)));
    return {q.end() - kRowSize, q.end()};
  }

  // Replaces each sequence's one query with its output. `pages` is [sequence][kPageCount].
  void Attend(Floats& queries, const std::vector<int64_t>& pages, int64_t key_count,
              const std::vector<simdrope::Segment>& segments) {
    const int64_t sequence_count = static_cast<int64_t>(pages.size()) / kPageCount;
    const simdrope::PageTable page_table =
        simdrope::MakePageTable(pages.data(), sequence_count, kPageCount);
    simdrope::Batch batch = simdrope::MakeBatch(sequence_count, 1, key_count, /*causal=*/true);
    batch.page_table = &page_table;
    batch.segments = segments.data();
    batch.segment_count = static_cast<int64_t>(segments.size());
    const simdrope::HeadArray heads =
        simdrope::DescribeHeads(queries.data(), sequence_count, 1, kHeadCount, kHeadDim);
    simdrope::Attention layer = simdrope::MakeAttention(heads, keys_, values_, heads, kScale);
    layer.plan = rope_.get();
    ExitOnError(workspace_.Prepare(batch, layer));
    ExitOnError(workspace_.Run(layer));
  }

  // The relative RMS error of the last token's output, if `tokens` are at positions from 0 on.
  double MeasureError(const Tokens& tokens, const float* output) {
    const auto key_count = static_cast<int64_t>(tokens.size());
    Floats q = Project({tokens.back()}, kQuery);
    Floats k = Project(tokens, kKey);
    Floats v = Project(tokens, kValue);
    ExitOnError(rope_.Apply({simdrope::Dense(q.data(), 1, kHeadCount, kHeadDim)},
                            simdrope::From(key_count - 1, 1)));
    ExitOnError(rope_.Apply({simdrope::Dense(k.data(), key_count, kHeadCount, kHeadDim)},
                            simdrope::From(0, key_count)));
    const auto describe = [&](Floats& rows) {
      return simdrope::DescribeCache(rows.data(), 1, key_count, kHeadCount, kHeadDim, 0);
    };
    const simdrope::HeadArray heads = simdrope::DescribeHeads(q.data(), 1, 1, kHeadCount, kHeadDim);
    const simdrope::Attention layer =
        simdrope::MakeAttention(heads, describe(k), describe(v), heads, kScale);
    ExitOnError(workspace_.Prepare(simdrope::MakeBatch(1, 1, key_count, /*causal=*/true), layer));
    ExitOnError(workspace_.Run(layer));
    double square_error = 0;
    for (size_t i = 0; i < q.size(); ++i) square_error += std::pow(output[i] - q[i], 2);
    if (std::isnan(square_error)) return INFINITY;
    return std::sqrt(square_error / std::inner_product(q.begin(), q.end(), q.begin(), 0.0));
  }

 private:
  using Blocks = std::vector<simdrope::BlockQ8>;

  static simdrope::CacheDescriptor Describe(Blocks& blocks) {
    return simdrope::DescribeCache(blocks.data(), kPageCount, kPageSize, kHeadCount, kHeadDim,
                                   /*hadamard=*/kHeadDim);
  }

  simdrope::Plan rope_{kHeadDim, simdrope::kHalf, 10000};
  Blocks key_blocks_ = Blocks(kPageCount * kPageSize * kRowSize / 32);
  Blocks value_blocks_ = key_blocks_;
  simdrope::CacheDescriptor keys_ = Describe(key_blocks_);
  simdrope::CacheDescriptor values_ = Describe(value_blocks_);
  simdrope::AttentionWorkspace workspace_;
};

// Both functions return their largest error.
double RunEndlessStream() {
  // Positions wrap around, so that they never leave int32. A runtime would use 2^30.
  constexpr int64_t kPositionPeriod = 10 * kPageSize;
  PagedCache cache;
  std::vector<int64_t> pages = ListRange(0, kPageCount);
  Tokens cached_tokens;
  double max_error = 0;
  for (int64_t token = 0; token < 400; ++token) {
    if (cached_tokens.size() == kPageCount * kPageSize) {
      // Page 0 holds the sink tokens. The oldest of the others becomes the newest.
      std::rotate(pages.begin() + 1, pages.begin() + 2, pages.end());
      cached_tokens.erase(cached_tokens.begin() + kPageSize, cached_tokens.begin() + 2 * kPageSize);
    }
    const auto index = static_cast<int64_t>(cached_tokens.size());
    cached_tokens.push_back(token);
    const int64_t position = token % kPositionPeriod;
    Floats output = cache.Store(
        {token}, pages[static_cast<size_t>(index / kPageSize)] * kPageSize + index % kPageSize,
        position);

    // Each key must be as far from the query in position as it is in the cache. Most pages already
    // are, and get a delta of 0, which costs nothing.
    std::vector<simdrope::Segment> segments;
    for (int64_t key = 0; key + kPageSize <= index; key += kPageSize) {
      const int64_t stored_position = cached_tokens[static_cast<size_t>(key)] % kPositionPeriod;
      segments.push_back(
          simdrope::MakeSegment(0, key, kPageSize, position - (index - key) - stored_position));
    }
    cache.Attend(output, pages, index + 1, segments);
    max_error = std::max(cache.MeasureError(cached_tokens, output.data()), max_error);
  }
  return max_error;
}

double ReuseChunk() {
  // Both chunks are stored from position 0, in pages 0 and 1.
  PagedCache cache;
  const Tokens chunks[] = {ListRange(100, kPageSize), ListRange(200, kPageSize)};
  cache.Store(chunks[0], 0, 0);
  cache.Store(chunks[1], kPageSize, 0);

  // Sequence 0 has the chunks in that order, and sequence 1 in the other. Each adds its own token.
  Floats outputs = cache.Store({0}, 2 * kPageSize, 2 * kPageSize);
  const Floats second_query = cache.Store({1}, 3 * kPageSize, 2 * kPageSize);
  outputs.insert(outputs.end(), second_query.begin(), second_query.end());
  cache.Attend(outputs, {0, 1, 2, -1, 1, 0, 3, -1}, 2 * kPageSize + 1,
               {simdrope::MakeSegment(0, kPageSize, kPageSize, kPageSize),
                simdrope::MakeSegment(1, kPageSize, kPageSize, kPageSize)});

  double max_error = 0;
  for (const int64_t sequence : {0, 1}) {
    Tokens tokens = chunks[sequence];
    tokens.insert(tokens.end(), chunks[1 - sequence].begin(), chunks[1 - sequence].end());
    tokens.push_back(sequence);
    max_error =
        std::max(cache.MeasureError(tokens, outputs.data() + sequence * kRowSize), max_error);
  }
  return max_error;
}

}  // namespace

int main() {
  const double stream_error = RunEndlessStream();
  const double chunk_error = ReuseChunk();
  std::printf("Largest errors: %.4f in the stream, %.4f with shared chunks\n", stream_error,
              chunk_error);
  return stream_error < kTolerance && chunk_error < kTolerance ? 0 : 1;
}
