#include "attention/problem.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>

#include "support/cache_rules.h"
#include "support/random.h"

namespace simdrope::test {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

size_t ToSize(int64_t value) { return static_cast<size_t>(value); }

int64_t FindMaximum(const std::vector<int64_t>& counts) {
  return *std::max_element(counts.begin(), counts.end());
}

uint8_t* LocateElement(const void* data, simdrope_type type, int64_t index) {
  return static_cast<uint8_t*>(const_cast<void*>(data)) + simdrope_bytes_of(type, index);
}

double ReadFloat(const void* data, simdrope_type type, int64_t index) {
  uint32_t bits = 0;
  std::memcpy(&bits, LocateElement(data, type, index), ToSize(simdrope_bytes_of(type, 1)));
  return Decode(type, bits);
}

void WriteFloat(const void* data, simdrope_type type, int64_t index, float value) {
  const uint32_t bits =
      type == SIMDROPE_BOOL ? uint32_t{value != -INFINITY} * 0x80 : Encode(type, value);
  std::memcpy(LocateElement(data, type, index), &bits, ToSize(simdrope_bytes_of(type, 1)));
}

// `token` counts over all rows of the array.
int64_t LocateHead(const HeadArray& array, int64_t token, int64_t head) {
  return token * array.token_stride + head * array.head_stride;
}

// Sylvester's matrix has -1 where its row and column indices share an odd number of bits.
void ApplyHadamard(std::vector<double>& head, int group_size) {
  if (group_size == 0) return;
  const std::vector<double> input = head;
  const auto size = ToSize(group_size);
  for (size_t i = 0; i < head.size(); ++i) {
    double sum = 0;
    for (size_t j = 0; j < size; ++j)
      sum += (std::bitset<16>(i % size & j).count() % 2 != 0 ? -1 : 1) * input[i / size * size + j];
    head[i] = sum / std::sqrt(group_size);
  }
}

double GetErrorBound(simdrope_type type) {
  return type == SIMDROPE_F32    ? 1e-5
         : type == SIMDROPE_F16  ? 2e-3
         : type == SIMDROPE_BF16 ? 1e-2
                                 : 2e-2;
}

}  // namespace

AttentionInputs DrawInputs(const AttentionParams& params) {
  Random random(params.seed);
  const auto draw_normal = [&](int64_t count) {
    std::vector<float> values(ToSize(count));
    for (float& value : values) value = static_cast<float>(random.DrawNormal());
    return values;
  };
  const auto sequence_count = static_cast<int64_t>(params.query_counts.size());
  const int64_t query_count = FindMaximum(params.query_counts);
  const int64_t key_count = FindMaximum(params.key_counts);
  AttentionInputs inputs;
  inputs.queries = draw_normal(sequence_count * query_count * params.head_count * params.head_dim);
  inputs.keys = draw_normal(sequence_count * key_count * params.kv_head_count * params.head_dim);
  inputs.values =
      draw_normal(sequence_count * key_count * params.kv_head_count * params.value_head_dim);
  if (params.mask_type == simdrope_type{}) return inputs;

  inputs.biases = draw_normal((params.mask_has_sequences ? sequence_count : 1) *
                              (params.mask_has_heads ? params.head_count : 1) *
                              (params.mask_has_tokens ? query_count : 1) * key_count);
  const int mean_run_length = random.DrawElement({2, 20, 300});
  int64_t run_kind = 0;
  for (float& bias : inputs.biases) {
    if (random.DrawBernoulli(mean_run_length)) run_kind = random.DrawInteger(0, 2);
    if (run_kind != 0) bias = run_kind == 1 ? 0 : -INFINITY;
  }
  return inputs;
}

AttentionProblem::AttentionProblem(const AttentionParams& params, const AttentionInputs& inputs)
    : params_(params),
      queries_(inputs.queries),
      max_query_count_(FindMaximum(params.query_counts)),
      max_key_count_(FindMaximum(params.key_counts)) {
  BuildBatch(inputs);
  const CacheDescriptor keys = BuildCache(params.keys, params.head_dim, inputs.keys);
  CacheDescriptor values = params.values_view_keys
                               ? keys
                               : BuildCache(params.values, params.value_head_dim, inputs.values);
  values.head_dim = params.value_head_dim;
  const HeadArray query = BuildHeadArray(params.query_type, params.head_dim);
  layer_ = MakeAttention(
      query, keys, values,
      params.is_in_place ? query : BuildHeadArray(params.output_type, params.value_head_dim),
      1 / std::sqrt(static_cast<float>(params.head_dim)));
  const int64_t token_count = query.sequence_count * query.token_count;
  layer_.softcap = params.softcap;
  layer_.plan = params.plan != nullptr ? params.plan->get() : nullptr;
  layer_.rotary_offset = params.rotary_offset;
  layer_.sinks = params.sinks.empty() ? nullptr : params_.sinks.data();
  layer_.alibi_slopes = params.alibi_slopes.empty() ? nullptr : params_.alibi_slopes.data();
  layer_.mask_scales = params.mask_scales.empty() ? nullptr : params_.mask_scales.data();
  for (int64_t token = 0; token < token_count; ++token)
    token_scales_.push_back(params.has_token_scales ? 0.5F + 0.25F * static_cast<float>(token % 5)
                                                    : 1);
  layer_.token_scales = params.has_token_scales ? token_scales_.data() : nullptr;
  layer_.log_sum_exp = static_cast<float*>(Allocate(SIMDROPE_F32, token_count * params.head_count));
  WriteQueries();
}

void* AttentionProblem::Allocate(simdrope_type type, int64_t element_count) {
  const int64_t byte_count = simdrope_bytes_of(type, element_count);
  memory_.emplace_back(SIMDROPE_I8, byte_count,
                       params_.seed % 2 == 0 ? Guard::kAfter : Guard::kBefore);
  return std::memset(memory_.back().GetAddress(0), 0xFF, ToSize(byte_count));
}

void AttentionProblem::BuildBatch(const AttentionInputs& inputs) {
  const auto sequence_count = static_cast<int64_t>(params_.query_counts.size());
  batch_ = MakeRaggedBatch(sequence_count, params_.query_counts.data(), params_.key_counts.data(),
                           params_.is_causal);
  batch_.window = params_.window;
  batch_.segments = params_.segments.data();
  batch_.segment_count = static_cast<int64_t>(params_.segments.size());

  const bool is_paged = params_.key_lookup != KeyLookup::kPagePerSequence;
  page_size_ = is_paged ? params_.page_size : std::max<int64_t>(max_key_count_, 1);
  const int64_t entry_count = is_paged ? (max_key_count_ + page_size_ - 1) / page_size_ : 1;
  page_count_ = sequence_count * entry_count;
  Random random(params_.seed);
  auto* pages = static_cast<int32_t*>(Allocate(SIMDROPE_I32, page_count_));
  std::iota(pages, pages + page_count_, 0);
  if (is_paged) std::shuffle(pages, pages + page_count_, random.engine());
  for (int64_t sequence = 0; sequence < sequence_count; ++sequence) {
    int32_t* row = pages + sequence * entry_count;
    for (int64_t key = 0; key < max_key_count_; ++key)
      slots_.push_back(row[key / page_size_] * page_size_ + key % page_size_);
    std::fill(row + (params_.key_counts[ToSize(sequence)] + page_size_ - 1) / page_size_,
              row + entry_count, -1);
  }
  if (params_.key_lookup == KeyLookup::kPageTable) {
    page_table_ = MakePageTable(pages, sequence_count, entry_count);
    batch_.page_table = &page_table_;
  } else if (params_.key_lookup == KeyLookup::kSlots) {
    std::shuffle(slots_.begin(), slots_.end(), random.engine());
    key_slots_ = MakeSlots(slots_.data(), sequence_count, max_key_count_);
    batch_.key_slots = &key_slots_;
  }

  if (params_.mask_type == simdrope_type{}) return;
  const auto bias_count = static_cast<int64_t>(inputs.biases.size());
  mask_ = simdrope_describe_mask(Allocate(params_.mask_type, bias_count), params_.mask_type,
                                 params_.mask_has_sequences ? sequence_count : 1,
                                 params_.mask_has_heads ? params_.head_count : 1,
                                 params_.mask_has_tokens ? max_query_count_ : 1, max_key_count_);
  for (int64_t i = 0; i < bias_count; ++i)
    WriteFloat(mask_.data, mask_.type, i, inputs.biases[ToSize(i)]);
  batch_.mask = &mask_;
}

CacheDescriptor AttentionProblem::BuildCache(const CacheParams& format, int64_t head_dim,
                                             const std::vector<float>& rows) {
  const auto describe = format.layout == CacheLayout::kTokenMajor ? simdrope_describe_cache
                        : format.layout == CacheLayout::kHeadMajor
                            ? simdrope_describe_head_major_cache
                            : simdrope_describe_transposed_cache;
  CacheDescriptor cache = describe(
      Allocate(format.type, page_count_ * page_size_ * params_.kv_head_count * head_dim),
      format.type, page_count_, page_size_, params_.kv_head_count, head_dim, format.hadamard);
  if (format.type == SIMDROPE_I8 || format.type == SIMDROPE_F8_E4M3) cache.scale = 0.03F;

  std::vector<int64_t> visible_slots(slots_.size(), -1);
  for (size_t i = 0; i < slots_.size(); ++i) {
    const size_t sequence = i / ToSize(max_key_count_);
    const int64_t head_count = params_.mask_has_heads ? params_.head_count : 1;
    for (int64_t row = 0; row < params_.query_counts[sequence] * head_count && visible_slots[i] < 0;
         ++row) {
      if (GetBias(sequence, row % head_count, row / head_count,
                  static_cast<int64_t>(i) % max_key_count_) != kMinusInfinity)
        visible_slots[i] = slots_[i];
    }
  }
  const auto row_count = static_cast<int64_t>(slots_.size());
  const Slots slots = MakeSlots(visible_slots.data(), 1, row_count);
  Tensor store =
      MakeStore(Dense(rows.data(), row_count, params_.kv_head_count, head_dim), cache, slots);
  store.rotate = 0;
  if (row_count != 0) {
    EXPECT_TRUE(IsOk(Apply({store})));
  }
  return cache;
}

HeadArray AttentionProblem::BuildHeadArray(simdrope_type type, int64_t head_dim) {
  const int64_t sequence_count = params_.has_row_per_sequence ? batch_.sequence_count : 1;
  const int64_t token_count =
      params_.has_row_per_sequence
          ? max_query_count_
          : std::accumulate(params_.query_counts.begin(), params_.query_counts.end(), int64_t{0});
  HeadArray array = simdrope_describe_heads(
      Allocate(type, sequence_count * token_count * params_.head_count * head_dim), type,
      sequence_count, token_count, params_.head_count, head_dim);
  if (params_.has_reversed_heads) {
    array.data = LocateElement(array.data, type, (params_.head_count - 1) * head_dim);
    array.head_stride = -head_dim;
  }
  return array;
}

int64_t AttentionProblem::LocateToken(size_t sequence, int64_t token) const {
  if (params_.has_row_per_sequence)
    return static_cast<int64_t>(sequence) * max_query_count_ + token;
  return std::accumulate(params_.query_counts.data(), params_.query_counts.data() + sequence,
                         token);
}

void AttentionProblem::WriteQueries() const {
  const HeadArray& query = layer_.query;
  for (size_t sequence = 0; sequence < params_.query_counts.size(); ++sequence) {
    const float* value =
        queries_.data() + sequence * ToSize(max_query_count_ * query.head_count * query.head_dim);
    for (int64_t row = 0; row < params_.query_counts[sequence] * query.head_count; ++row) {
      const int64_t offset =
          LocateHead(query, LocateToken(sequence, row / query.head_count), row % query.head_count);
      for (int64_t i = 0; i < query.head_dim; ++i)
        WriteFloat(query.data, query.type, offset + i, *value++);
    }
  }
}

// -infinity for a hidden key. It excludes ALiBi.
double AttentionProblem::GetBias(size_t sequence, int64_t head, int64_t token, int64_t key) const {
  const int64_t key_count = params_.key_counts[sequence];
  const int64_t distance = key_count - params_.query_counts[sequence] + token - key;
  if (key >= key_count || (params_.is_causal && distance < 0) ||
      (params_.window != 0 && std::abs(distance) >= params_.window))
    return kMinusInfinity;
  if (batch_.mask == nullptr) return 0;
  const int64_t index =
      static_cast<int64_t>(sequence) % mask_.sequence_count * mask_.sequence_stride +
      head % mask_.head_count * mask_.head_stride + token % mask_.token_count * mask_.token_stride +
      key;
  if (mask_.type != SIMDROPE_BOOL) return ReadFloat(mask_.data, mask_.type, index);
  return *LocateElement(mask_.data, mask_.type, index) != 0 ? 0 : kMinusInfinity;
}

// [key][head_dim], with the cache's scale and with its Hadamard transform still applied.
std::vector<double> AttentionProblem::ReadCacheHead(const CacheDescriptor& cache, size_t sequence,
                                                    int64_t kv_head) const {
  std::vector<double> rows;
  const int64_t step = cache.element_stride == 1 ? cache.head_dim : 1;
  for (int64_t key = 0; key < params_.key_counts[sequence]; ++key) {
    const int64_t slot = slots_[sequence * ToSize(max_key_count_) + ToSize(key)];
    const int64_t offset = slot / page_size_ * cache.page_stride +
                           slot % page_size_ * cache.token_stride + kv_head * cache.head_stride;
    for (int64_t i = 0; i < cache.head_dim; i += step) {
      for (const float value : DecodeElements(
               cache.type, LocateElement(cache.data, cache.type, offset + i * cache.element_stride),
               step))
        rows.push_back(double{value} * (cache.scale == SIMDROPE_UNSTATED ? 1 : cache.scale));
    }
  }
  return rows;
}

// Rotates the keys themselves, where the library rotates the queries the other way.
void AttentionProblem::ShiftKeys(size_t sequence, std::vector<double>& keys) const {
  for (const Segment& segment : params_.segments) {
    if (ToSize(segment.sequence) != sequence) continue;
    const int64_t pair_count = simdrope_plan_rotary_dim(layer_.plan) / 2;
    const bool is_half = simdrope_plan_pairing(layer_.plan) == kHalf;
    for (int64_t key = segment.first_key; key < segment.first_key + segment.key_count; ++key) {
      double* const stored = &keys[ToSize(key * params_.head_dim)];
      std::vector<double> head(stored, stored + params_.head_dim);
      ApplyHadamard(head, layer_.keys.hadamard);
      for (int64_t pair = 0; pair < pair_count; ++pair) {
        double* first = &head[ToSize(params_.rotary_offset + (is_half ? pair : 2 * pair))];
        double* second = first + (is_half ? pair_count : 1);
        const int64_t delta =
            segment.position_deltas[simdrope_plan_axis_of_pair(layer_.plan)[pair]];
        const std::complex<double> rotated =
            std::complex<double>(*first, *second) *
            std::polar(1.0,
                       static_cast<double>(delta) * simdrope_plan_frequencies(layer_.plan)[pair]);
        *first = rotated.real();
        *second = rotated.imag();
      }
      ApplyHadamard(head, layer_.keys.hadamard);
      std::copy(head.begin(), head.end(), stored);
    }
  }
}

// Applies softcap, ALiBi and the mask.
double AttentionProblem::AdjustScore(double score, int64_t head, int64_t distance,
                                     double bias) const {
  if (params_.softcap != 0) score = params_.softcap * std::tanh(score / params_.softcap);
  if (!params_.alibi_slopes.empty())
    score -= params_.alibi_slopes[ToSize(head)] * static_cast<double>(std::abs(distance));
  return score + bias * (params_.mask_scales.empty() ? 1 : params_.mask_scales[ToSize(head)]);
}

AttentionResult AttentionProblem::ComputeExpected() const {
  AttentionResult result;
  const int64_t group_size = params_.head_count / params_.kv_head_count;
  for (size_t sequence = 0; sequence < params_.query_counts.size(); ++sequence) {
    const int64_t query_count = params_.query_counts[sequence];
    const int64_t key_count = params_.key_counts[sequence];
    std::vector<std::vector<double>> keys;
    std::vector<std::vector<double>> values;
    for (int64_t kv_head = 0; kv_head < params_.kv_head_count; ++kv_head) {
      keys.push_back(ReadCacheHead(layer_.keys, sequence, kv_head));
      ShiftKeys(sequence, keys.back());
      values.push_back(ReadCacheHead(layer_.values, sequence, kv_head));
    }
    const float* input = queries_.data() + sequence * ToSize(max_query_count_ * params_.head_count *
                                                             params_.head_dim);
    for (int64_t row = 0; row < query_count * params_.head_count; ++row) {
      const int64_t token = row / params_.head_count;
      const int64_t head = row % params_.head_count;
      std::vector<double> query(ToSize(params_.head_dim));
      for (double& element : query)
        element = Decode(params_.query_type, Encode(params_.query_type, *input++));
      ApplyHadamard(query, layer_.keys.hadamard);

      // The tests' scores are far too small to overflow a double, so no maximum is subtracted.
      double sum = params_.sinks.empty() ? 0 : std::exp(double{params_.sinks[ToSize(head)]});
      std::vector<double> output(ToSize(params_.value_head_dim));
      for (int64_t key = 0; key < key_count; ++key) {
        const double bias = GetBias(sequence, head, token, key);
        if (bias == kMinusInfinity) continue;
        const double product = std::inner_product(
            query.begin(), query.end(),
            &keys[ToSize(head / group_size)][ToSize(key * params_.head_dim)], 0.0);
        const double weight = std::exp(AdjustScore(
            product * layer_.scale * token_scales_[ToSize(LocateToken(sequence, token))], head,
            key_count - query_count + token - key, bias));
        sum += weight;
        const double* value =
            &values[ToSize(head / group_size)][ToSize(key * params_.value_head_dim)];
        for (double& element : output) element += weight * *value++;
      }
      ApplyHadamard(output, layer_.values.hadamard);
      for (const double element : output) result.output.push_back(sum == 0 ? 0 : element / sum);
      result.log_sum_exp.push_back(std::log(sum));
    }
  }
  return result;
}

AttentionResult AttentionProblem::Run(const char* isa, int part_count) {
  if (params_.is_in_place) WriteQueries();
  Batch batch = batch_;
  batch.isa = isa;
  size_t byte_count = 0;
  EXPECT_TRUE(IsOk(Status([&](simdrope_error* error) {
    return simdrope_attention_get_workspace_size(&batch, &layer_, part_count, &byte_count, error);
  })));
  const GuardedArray workspace(SIMDROPE_I8, static_cast<int64_t>(byte_count));
  std::memset(workspace.GetAddress(0), 0xFF, byte_count);
  EXPECT_TRUE(IsOk(Status([&](simdrope_error* error) {
    return simdrope_attention_prepare(&batch, &layer_, part_count, workspace.GetAddress(0),
                                      byte_count, error);
  })));
  for (int part = part_count - 1; part >= 0; --part) {
    EXPECT_TRUE(IsOk(Status([&](simdrope_error* error) {
      return simdrope_attention_run(workspace.GetAddress(0), &layer_, part, error);
    })));
  }
  return ReadResult();
}

AttentionResult AttentionProblem::ReadResult() const {
  AttentionResult result;
  const HeadArray& output = layer_.output;
  for (size_t sequence = 0; sequence < params_.query_counts.size(); ++sequence) {
    for (int64_t row = 0; row < params_.query_counts[sequence] * output.head_count; ++row) {
      const int64_t token = LocateToken(sequence, row / output.head_count);
      const int64_t head = row % output.head_count;
      for (int64_t i = 0; i < output.head_dim; ++i)
        result.output.push_back(
            ReadFloat(output.data, output.type, LocateHead(output, token, head) + i));
      result.log_sum_exp.push_back(layer_.log_sum_exp[token * output.head_count + head]);
    }
  }
  return result;
}

std::vector<char> AttentionProblem::CopyWrittenBytes() const {
  std::vector<char> bytes = memory_.back().CopyBytes();
  const std::vector<char> output_bytes = memory_[memory_.size() - 2].CopyBytes();
  bytes.insert(bytes.end(), output_bytes.begin(), output_bytes.end());
  return bytes;
}

testing::AssertionResult AttentionProblem::IsAccurate(const AttentionResult& actual) const {
  const AttentionResult expected = ComputeExpected();
  const double bound = std::min(GetErrorBound(layer_.keys.type), GetErrorBound(layer_.values.type));
  const auto head_dim = ToSize(params_.value_head_dim);
  double total_square_error = 0;
  double total_square_sum = 0;
  std::vector<double> square_errors(expected.log_sum_exp.size());
  for (size_t i = 0; i < expected.output.size(); ++i) {
    const double value = expected.output[i];
    const auto fail = [&] {
      return testing::AssertionFailure() << "row " << i / head_dim << ", element " << i % head_dim
                                         << " is " << actual.output[i] << ", not " << value;
    };
    if (std::isfinite(value) != std::isfinite(actual.output[i])) return fail();
    if (!std::isfinite(value)) continue;
    if (expected.log_sum_exp[i / head_dim] == kMinusInfinity && actual.output[i] != 0)
      return fail();
    const double error = std::max(
        std::fabs(actual.output[i] - value) - ComputeRoundingTolerance(layer_.output.type, value),
        0.0);
    square_errors[i / head_dim] += error * error;
    total_square_error += error * error;
    total_square_sum += value * value;
  }
  if (total_square_error > bound * bound * total_square_sum)
    return testing::AssertionFailure()
           << "the relative RMS error is " << std::sqrt(total_square_error / total_square_sum);
  for (size_t row = 0; row < square_errors.size(); ++row) {
    // One wrong row among thousands could pass the overall bound. The values have an RMS of 1.
    if (square_errors[row] > bound * bound * static_cast<double>(head_dim))
      return testing::AssertionFailure()
             << "row " << row << " has a squared error of " << square_errors[row];
    const double value = expected.log_sum_exp[row];
    const double other = actual.log_sum_exp[row];
    const bool is_close = std::isfinite(value)
                              ? std::fabs(other - value) <= bound * std::max(1.0, std::fabs(value))
                              : other == value || (std::isnan(other) && std::isnan(value));
    if (!is_close)
      return testing::AssertionFailure()
             << "the log-sum-exp of row " << row << " is " << other << ", not " << value;
  }
  return testing::AssertionSuccess();
}

}  // namespace simdrope::test
