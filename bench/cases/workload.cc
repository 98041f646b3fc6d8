#include "cases/workload.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>

#include "cases/buffers.h"

namespace simdrope::bench {
namespace {

// Large enough that the angles cover all magnitudes.
constexpr int64_t kStartPosition = 100;
constexpr double kEpsilon = 1e-6;

Plan CreatePlan(Settings settings, const std::string& isa) {
  settings.isa = isa.c_str();
  Plan plan(settings);
  ThrowIfError(plan.status());
  return plan;
}

Table MakeTable(const Case& benchmark_case, int64_t row_count) {
  const auto pair_count = static_cast<int>(benchmark_case.settings.rotary_dim / 2);
  const simdrope_type type = benchmark_case.table_type;
  const int64_t plane_size = row_count * pair_count;
  const BufferRole role = benchmark_case.operation == Operation::kFillTable
                              ? BufferRole::kDestination
                              : BufferRole::kTable;
  const char* data = GetSharedBuffer(role, type, 2 * plane_size);
  return simdrope_table_planes(data, data + plane_size * CountBytes(type), type, row_count,
                               pair_count);
}

// Returns Q and K, which share one buffer.
std::vector<Tensor> MakeTensors(const Case& benchmark_case) {
  const bool packed = benchmark_case.layout == Layout::kPackedQkv;
  const int64_t total_head_count =
      benchmark_case.CountHeads() + (packed ? benchmark_case.k_head_count : 0);
  const int64_t elements_per_head =
      benchmark_case.batch * benchmark_case.token_count * benchmark_case.head_dim;
  const int64_t element_count = total_head_count * elements_per_head + benchmark_case.misalignment;
  char* src = GetSharedBuffer(BufferRole::kSource, benchmark_case.types.src, element_count);
  char* dst = benchmark_case.IsInPlace() ? src
                                         : GetSharedBuffer(BufferRole::kDestination,
                                                           benchmark_case.types.dst, element_count);

  std::vector<Tensor> tensors;
  int64_t first = benchmark_case.misalignment;
  for (const int64_t head_count : {benchmark_case.q_head_count, benchmark_case.k_head_count}) {
    if (head_count == 0) continue;
    char* data = src + first * CountBytes(benchmark_case.types.src);
    const simdrope_type type = benchmark_case.types.src;
    Tensor tensor = simdrope_batched(data, type, benchmark_case.batch, benchmark_case.token_count,
                                     head_count, benchmark_case.head_dim);
    if (benchmark_case.layout == Layout::kHeadMajor)
      tensor = simdrope_head_major(data, type, benchmark_case.batch, head_count,
                                   benchmark_case.token_count, benchmark_case.head_dim);
    if (packed) {
      tensor = simdrope_packed(src + benchmark_case.misalignment * CountBytes(type), type,
                               benchmark_case.batch, benchmark_case.token_count, total_head_count,
                               benchmark_case.head_dim,
                               tensors.empty() ? 0 : benchmark_case.q_head_count, head_count);
    }
    tensor.rotary_offset = benchmark_case.rotary_offset;
    // The destination has the source's strides, including any gaps.
    tensor.dst = dst + first * CountBytes(benchmark_case.types.dst);
    tensor.dst_type = benchmark_case.types.dst;
    tensor.dst_format.head_count = head_count;
    tensor.dst_format.head_dim = benchmark_case.head_dim;
    tensor.rotate = benchmark_case.operation == Operation::kConvert ? 0 : 1;
    tensors.push_back(tensor);
    first += head_count * (packed ? benchmark_case.head_dim : elements_per_head);
  }
  return tensors;
}

int64_t GetPageSize(CacheLayout layout, int64_t token_count) {
  constexpr int64_t kContextLength = 4096;
  if (layout == CacheLayout::kTransposedValues) return std::max(token_count, kContextLength);
  return layout == CacheLayout::kTransposedKeys ? 32 : 16;
}

// A norm computes (x - mean) / deviation.
struct Moments {
  double mean = 0;
  double deviation = 1;
};

Moments ComputeMoments(const Tensor& tensor, int64_t token, int64_t head) {
  if (tensor.norm == nullptr) return {};
  const bool whole_token = tensor.norm->kind == SIMDROPE_TOKEN_RMS_NORM;
  const int64_t first =
      token * tensor.src_strides.token + (whole_token ? 0 : head * tensor.src_strides.head);
  const int64_t count = tensor.head_dim * (whole_token ? tensor.heads : 1);
  const auto compute_mean = [&](auto term) {
    double sum = 0;
    for (int64_t i = first; i < first + count; ++i)
      sum += term(ReadElement(tensor.src, tensor.src_type, i));
    return sum / static_cast<double>(count);
  };
  const double mean =
      tensor.norm->kind == SIMDROPE_LAYER_NORM ? compute_mean([](double x) { return x; }) : 0;
  return {mean,
          std::sqrt(compute_mean([&](double x) { return (x - mean) * (x - mean); }) + kEpsilon)};
}

double GetMaxComponent(std::complex<double> z) {
  return std::max(std::abs(z.real()), std::abs(z.imag()));
}

}  // namespace

Workload::Workload(const Case& benchmark_case, const std::string& isa)
    : case_(benchmark_case),
      plan_(CreatePlan(benchmark_case.settings, isa)),
      positions_(From(kStartPosition, benchmark_case.token_count)) {
  const int64_t token_count = benchmark_case.batch * benchmark_case.token_count;
  if (benchmark_case.scattered_ids || benchmark_case.nonzero_delta_period > 1 ||
      benchmark_case.batch > 1 || plan_.axis_count() > 1) {
    std::mt19937 random(2);
    ids_.resize(static_cast<size_t>(token_count * plan_.axis_count()));
    for (int32_t& id : ids_)
      id = static_cast<int32_t>(random() % static_cast<uint64_t>(kStartPosition + token_count));
    for (int64_t i = 0; i < token_count; ++i) {
      if ((i + 1) % benchmark_case.nonzero_delta_period != 0) ids_[static_cast<size_t>(i)] = 0;
    }
    float_ids_.assign(ids_.begin(), ids_.end());
    positions_ =
        benchmark_case.position_type == SIMDROPE_F32
            ? Coordinates(float_ids_.data(), benchmark_case.batch, benchmark_case.token_count)
            : Coordinates(ids_.data(), benchmark_case.batch, benchmark_case.token_count);
  }
  if (benchmark_case.operation == Operation::kFillTable) {
    positions_.start = 0;
    table_ = MakeTable(benchmark_case, token_count);
    return;
  }
  if (benchmark_case.operation == Operation::kShift && ids_.empty())
    positions_ = Constant(-kStartPosition, benchmark_case.token_count);
  if (benchmark_case.operation == Operation::kStore) {
    SetUpStore();
    return;
  }
  if (benchmark_case.by_slot) {
    SetUpShiftBySlot();
    return;
  }
  tensors_ = MakeTensors(benchmark_case);
  if (benchmark_case.operation == Operation::kApplyTable) {
    table_ = MakeTable(benchmark_case, kStartPosition + token_count);
    ThrowIfError(plan_.FillTable(table_, From(0, table_.rows)));
  }
}

void Workload::SetUpSlots() {
  const int64_t token_count = case_.batch * case_.token_count;
  const int64_t page_size = GetPageSize(case_.cache_layout, token_count);
  const int64_t page_count = (token_count + page_size - 1) / page_size;
  std::vector<int32_t> page_order(static_cast<size_t>(page_count));
  std::iota(page_order.begin(), page_order.end(), 0);
  std::shuffle(page_order.begin(), page_order.end(), std::mt19937(3));
  for (int32_t token = 0; token < token_count; ++token) {
    slot_indices_.push_back(static_cast<int32_t>(
        page_order[static_cast<size_t>(token / page_size)] * page_size + token % page_size));
  }
  slots_ = MakeSlots(slot_indices_.data(), case_.batch, case_.token_count);
  page_count_ = page_count;
}

int64_t Workload::CountCacheElements() const {
  return page_count_ * GetPageSize(case_.cache_layout, case_.batch * case_.token_count) *
         case_.k_head_count * case_.head_dim;
}

CacheDescriptor Workload::DescribeCache(char* data, CacheLayout transposing_layout,
                                        int64_t hadamard) const {
  const auto describe = case_.cache_layout == transposing_layout
                            ? simdrope_describe_transposed_cache
                            : simdrope_describe_cache;
  CacheDescriptor cache =
      describe(data, case_.types.dst, page_count_,
               GetPageSize(case_.cache_layout, case_.batch * case_.token_count), case_.k_head_count,
               case_.head_dim, case_.hadamard ? static_cast<int>(hadamard) : 0);
  if (cache.type == SIMDROPE_F8_E4M3 || cache.type == SIMDROPE_I8) cache.scale = case_.cache_scale;
  return cache;
}

void Workload::SetUpShiftBySlot() {
  SetUpSlots();
  const CacheDescriptor cache =
      DescribeCache(GetSharedBuffer(BufferRole::kSource, case_.types.src, CountCacheElements()),
                    CacheLayout::kTransposedKeys, case_.head_dim);
  tensors_ = {MakeShift(cache, slots_)};
  if (!IsCacheType(case_.types.src)) return;
  char* keys = GetSharedBuffer(BufferRole::kSource, SIMDROPE_F32, CountCacheElements());
  const Tensor source = simdrope_batched(keys, SIMDROPE_F32, case_.batch, case_.token_count,
                                         case_.k_head_count, case_.head_dim);
  ThrowIfError(plan_.Apply({MakeStore(source, cache, slots_)}, positions_));
}

void Workload::SetUpStore() {
  SetUpSlots();
  weights_.assign(static_cast<size_t>(case_.CountHeads() * case_.head_dim), 1);
  biases_.assign(static_cast<size_t>(case_.head_dim), 0);
  const auto make_norm = [&](int64_t head_count) {
    if (case_.norm == NormKind::kTokenRms)
      return TokenRmsNorm(weights_.data(), head_count * case_.head_dim, kEpsilon);
    if (case_.norm == NormKind::kLayer)
      return LayerNorm(weights_.data(), biases_.data(), case_.head_dim, kEpsilon);
    const Norm norm = RmsNorm(weights_.data(), kEpsilon);
    return case_.norm == NormKind::kRmsAfter ? AfterRotation(norm) : norm;
  };
  norms_[0] = make_norm(case_.q_head_count);
  norms_[1] = make_norm(case_.k_head_count);

  const auto [src, dst] = std::pair(case_.types.src, case_.types.dst);
  const int64_t elements_per_head = case_.batch * case_.token_count * case_.head_dim;

  char* next_src = GetSharedBuffer(BufferRole::kSource, src,
                                   (case_.CountHeads() + case_.k_head_count) * elements_per_head);
  char* caches = GetSharedBuffer(BufferRole::kDestination, dst, 2 * CountCacheElements());
  for (const int64_t head_count : {case_.q_head_count, case_.k_head_count, case_.k_head_count}) {
    tensors_.push_back(simdrope_batched(next_src, src, case_.batch, case_.token_count, head_count,
                                        case_.head_dim));
    tensors_.back().rotary_offset = case_.rotary_offset;
    next_src += head_count * elements_per_head * CountBytes(src);
  }
  const CacheDescriptor keys = DescribeCache(caches, CacheLayout::kTransposedKeys, case_.head_dim);
  const CacheDescriptor values = DescribeCache(caches + CountBytes(dst, CountCacheElements()),
                                               CacheLayout::kTransposedValues, 64);
  tensors_[1] = MakeStore(tensors_[1], keys, slots_);
  tensors_[2] = MakeStore(tensors_[2], values, slots_);
  tensors_[0].norm = &norms_[0];
  tensors_[1].norm = &norms_[1];
  tensors_[2].rotate = 0;
  if (case_.hadamard) tensors_[0].hadamard = keys.hadamard;
}

// Checks Q against K, as the Python module does.
void Workload::CheckOverlap() const {
  const int64_t shape[] = {case_.token_count, case_.k_head_count, case_.head_dim};
  const int64_t strides[] = {case_.CountHeads() * case_.head_dim, case_.head_dim, 1};
  const auto* first = static_cast<const char*>(tensors_[0].src);
  const simdrope_type type = case_.types.src;
  const simdrope_view q = simdrope_view_of(first, type, 3, shape, strides);
  const simdrope_view k = simdrope_view_of(
      first + case_.q_head_count * case_.head_dim * CountBytes(type), type, 3, shape, strides);
  ThrowIfError(
      Status([&](simdrope_error* error) { return simdrope_check_overlap(&q, &k, error); }));
}

void Workload::ConvertWithoutPlan(int part, int part_count) const {
  Options options = Part(part, part_count);
  options.isa = plan_.isa();
  ThrowIfError(Apply(tensors_.data(), tensors_.size(), options));
}

void Workload::Run(int part, int part_count) const {
  if (case_.operation == Operation::kMakePlan)
    return ThrowIfError(CreatePlan(case_.settings, plan_.isa()).status());
  if (case_.operation == Operation::kCheckOverlap) return CheckOverlap();
  if (case_.operation == Operation::kConvert) return ConvertWithoutPlan(part, part_count);
  const auto rotate = case_.operation == Operation::kShift ? simdrope_shift : simdrope_apply;
  Options options =
      case_.part_count == 1 ? Part(part, part_count) : Part(case_.part_count / 2, case_.part_count);
  options.check_only = case_.check_only ? 1 : 0;
  options.keep_in_cache = case_.keep_in_cache ? 1 : 0;
  if (case_.operation == Operation::kApplyTable) options.table = &table_;
  simdrope_error error;
  const simdrope_status status =
      case_.operation == Operation::kFillTable
          ? simdrope_fill_table(plan_.get(), &table_, &positions_, &options, &error)
          : rotate(plan_.get(), tensors_.data(), tensors_.size(), &positions_, &options, &error);
  if (status != SIMDROPE_OK) throw std::runtime_error(error.message);
}

int64_t Workload::GetPosition(int64_t token, int64_t pair) const {
  return ids_.empty() ? positions_.start + (positions_.kind == SIMDROPE_START ? token : 0)
                      : ids_[static_cast<size_t>(token + plan_.axis_of_pair()[pair] *
                                                             positions_.axis_stride)];
}

double Workload::MeasureMaxTableError() const {
  Run(0, 1);
  double max_error = 0;
  for (int64_t row = 0; row < std::min<int64_t>(table_.rows, 256); ++row) {
    for (int64_t pair = 0; pair < plan_.rotary_dim() / 2; ++pair) {
      const int64_t offset = row * table_.row_stride + pair * table_.element_stride;
      const std::complex<double> actual(ReadElement(table_.cos, table_.type, offset),
                                        ReadElement(table_.sin, table_.type, offset));
      const double angle = static_cast<double>(GetPosition(row, pair)) * plan_.frequencies()[pair];
      max_error =
          std::max(max_error, GetMaxComponent(actual / plan_.amplitude() - std::polar(1.0, angle)));
    }
  }
  return max_error;
}

std::optional<double> Workload::MeasureMaxError() const {
  if (case_.operation == Operation::kFillTable) return MeasureMaxTableError();
  if (case_.operation == Operation::kMakePlan) return 0;
  const Tensor& q = tensors_.front();
  if (q.hadamard > 0 || q.slots != nullptr) return std::nullopt;
  const int64_t pair_count = plan_.rotary_dim() / 2;
  const int64_t token_count = std::min<int64_t>(case_.token_count, 16);
  const auto read_pairs = [&](const void* data, simdrope_type type, bool normalise) {
    const bool half = plan_.pairing() == kHalf;
    std::vector<std::complex<double>> values;
    for (int64_t head = 0; head < token_count * q.heads; ++head) {
      const int64_t start = head / q.heads * q.src_strides.token +
                            head % q.heads * q.src_strides.head + q.rotary_offset;
      const auto [mean, deviation] =
          normalise ? ComputeMoments(q, head / q.heads, head % q.heads) : Moments();
      for (int64_t pair = 0; pair < pair_count; ++pair) {
        const int64_t first = start + (half ? pair : 2 * pair);
        values.emplace_back(
            (ReadElement(data, type, first) - mean) / deviation,
            (ReadElement(data, type, first + (half ? pair_count : 1)) - mean) / deviation);
      }
    }
    return values;
  };
  const std::vector<std::complex<double>> inputs = read_pairs(q.src, q.src_type, true);
  Run(0, 1);
  const std::vector<std::complex<double>> outputs = read_pairs(q.dst, q.dst_type, false);

  double max_error = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto index = static_cast<int64_t>(i);
    const auto position =
        static_cast<double>(GetPosition(index / pair_count / q.heads, index % pair_count));
    const auto expected =
        inputs[i] * std::polar(case_.operation == Operation::kShift ? 1 : plan_.amplitude(),
                               position * plan_.frequencies()[index % pair_count]);
    const double error = GetMaxComponent(outputs[i] - expected) / std::abs(expected);
    if (!(error <= max_error)) max_error = error;  // propagates NaN
  }
  return max_error;
}

}  // namespace simdrope::bench
