#include "support/operand.h"

#include <numeric>

namespace simdrope::test {

Operand::Operand(const Scenario& scenario, const TensorSpec& spec, Random& random)
    : spec_(spec),
      is_shift_(scenario.is_shift),
      is_forward_(scenario.direction == SIMDROPE_FORWARD),
      shape_{scenario.batch_size, scenario.token_count, spec.head_count},
      head_dim_(spec.prefix_size + scenario.settings.rotary_dim + spec.suffix_size),
      in_place_(spec.slots ? scenario.is_shift : spec.in_place && spec.types.src == spec.types.dst),
      dst_(spec.types.dst,
           spec.slots ? BatchShape{spec.slots->page_count, spec.slots->page_size, spec.head_count}
                      : shape_,
           head_dim_, in_place_ && !spec.slots ? spec.src : spec.dst, scenario.guard),
      src_(in_place_ ? dst_
                     : TestTensor(spec.types.src, shape_, head_dim_, spec.src, scenario.guard)) {
  if (spec.slots) {
    slot_values_.emplace(spec.slots->type, spec.slots->values);
    slots_ =
        simdrope_batched_slots(slot_values_->GetAddress(0), spec.slots->type, shape_.batch_size,
                               shape_.token_count, spec.slots->page_count, spec.slots->page_size);
  }
  VisitHeads(shape_, [&](HeadIndex index) {
    const std::optional<int64_t> start = in_place_ ? FindDstStart(index) : src_.GetHeadStart(index);
    for (int64_t i = 0; i < head_dim_; ++i) {
      const uint32_t bits = Encode(spec.types.src, spec.mean + random.DrawUniform(-2, 2));
      if (start) src_.array().SetBits(*start + i, bits);
      inputs_.push_back(Decode(spec.types.src, bits));
    }
    return true;
  });
  src_bytes_ = src_.array().CopyBytes();
  if (spec.norm) MakeNorm(*spec.norm, scenario.guard, random);
}

void Operand::MakeNorm(const NormSpec& spec, Guard guard, Random& random) {
  norm_ = simdrope_rms_norm(
      nullptr, spec.weights.value_or(spec.biases ? SIMDROPE_F32 : simdrope_type{}), spec.epsilon);
  norm_.add_one = spec.add_one ? 1 : 0;
  norm_.kind = spec.kind;
  norm_.after_rotation = spec.after_rotation ? 1 : 0;
  norm_.count =
      head_dim_ * (spec.per_head || spec.kind == SIMDROPE_TOKEN_RMS_NORM ? shape_.head_count : 1);
  const auto make_array = [&](std::optional<GuardedArray>& storage) {
    GuardedArray& values = storage.emplace(norm_.type, norm_.count, guard);
    for (int64_t i = 0; i < norm_.count; ++i) values.Set(i, random.DrawUniform(-2, 2));
    return values.GetAddress(0);
  };
  if (spec.weights) norm_.weights = make_array(weights_);
  if (spec.biases) norm_.biases = make_array(biases_);
}

Tensor Operand::MakeTensor() const {
  Tensor tensor = simdrope_batched(dst_.data(), spec_.types.dst, shape_.batch_size,
                                   shape_.token_count, spec_.head_count, head_dim_);
  if (spec_.slots) tensor = simdrope_into_cache(tensor, dst_.data(), spec_.types.dst, &slots_);
  tensor.rotary_offset = spec_.prefix_size;
  tensor.src = src_.data();
  tensor.src_type = spec_.types.src;
  tensor.src_strides = src_.strides();
  tensor.dst_strides = dst_.strides();
  tensor.norm = spec_.norm ? &norm_ : nullptr;
  tensor.scale = spec_.scale;
  tensor.rotate = spec_.rotate ? 1 : 0;
  tensor.hadamard = spec_.hadamard;
  return tensor;
}

std::optional<int64_t> Operand::FindDstStart(HeadIndex index) const {
  if (!spec_.slots) return dst_.GetHeadStart(index);
  const auto slot = static_cast<int64_t>(
      spec_.slots->values[static_cast<size_t>(index.batch * shape_.token_count + index.token)]);
  if (slot < 0) return std::nullopt;
  return dst_.GetHeadStart({slot / slots_.page_size, slot % slots_.page_size, index.head});
}

void Operand::Normalize(HeadIndex index, std::vector<Element>& head) const {
  const auto compute_mean = [&](auto term) {
    double sum = 0;
    for (const Element& element : head) sum += term(element.value);
    return sum / static_cast<double>(head_dim_);
  };
  const bool subtracts_mean = norm_.kind == SIMDROPE_LAYER_NORM;
  const double mean = subtracts_mean ? compute_mean([](double x) { return x; }) : 0;
  double variance = compute_mean([&](double x) { return (x - mean) * (x - mean); });
  if (norm_.kind == SIMDROPE_TOKEN_RMS_NORM) {
    const int64_t count = shape_.head_count * head_dim_;
    const auto first = inputs_.begin() + (index.batch * shape_.token_count + index.token) * count;
    variance = std::inner_product(first, first + count, first, 0.0) / static_cast<double>(count);
  }
  const double deviation = std::sqrt(variance + norm_.epsilon);
  const double rms = std::sqrt(compute_mean([](double x) { return x * x; }));
  for (int64_t i = 0; i < head_dim_; ++i) {
    const int64_t weight_index = (index.head * head_dim_ + i) % norm_.count;
    const double weight = weights_ ? weights_->Get(weight_index) + norm_.add_one : 1;
    const double bias = biases_ ? biases_->Get(weight_index) : 0;
    auto& [value, magnitude] = head[static_cast<size_t>(i)];
    value = (value - mean) / deviation * weight + bias;
    magnitude = std::fabs(weight) * (subtracts_mean ? magnitude + rms : magnitude) / deviation +
                std::fabs(bias);
  }
}

// Multiplies by the dense matrix, whose entry (i, j) is negative if i and j have an odd number of
// bits in common.
void Operand::MultiplyByHadamard(std::vector<Element>& head) const {
  const auto group_size = static_cast<size_t>(spec_.hadamard);
  const std::vector<Element> original = head;
  for (size_t i = 0; i < head.size(); ++i) {
    head[i].value = 0;
    for (size_t j = i / group_size * group_size; j < (i / group_size + 1) * group_size; ++j)
      head[i].value += __builtin_parityll(i & j & (group_size - 1)) != 0 ? -original[j].value
                                                                         : original[j].value;
    head[i].value /= std::sqrt(group_size);
  }
}

void Operand::Rotate(const Plan& plan, const std::complex<double>* factors,
                     std::vector<Element>& head) const {
  const int64_t pair_count = plan.rotary_dim() / 2;
  for (int64_t pair = 0; pair < pair_count; ++pair) {
    const PairIndex indices = LocatePair(plan.pairing(), pair_count, pair);
    const auto a = static_cast<size_t>(spec_.prefix_size + indices.first);
    const auto b = static_cast<size_t>(spec_.prefix_size + indices.second);
    const std::complex<double> rotated =
        std::complex<double>(head[a].value, head[b].value) * factors[pair];
    const double magnitude = std::sqrt(
        std::norm(std::complex<double>(head[a].magnitude, head[b].magnitude) * factors[pair]));
    head[a] = {rotated.real(), magnitude};
    head[b] = {rotated.imag(), magnitude};
  }
}

double Operand::ComputeErrorBound(bool has_transform) const {
  double bound = kOutputBound;
  if (spec_.norm) {
    bound += ComputeNormBound(head_dim_) + (norm_.after_rotation != 0 ? kNormAfterBound : 0);
  } else if (spec_.scale != 1) {
    bound += kScaleBound;
  }
  return bound + (has_transform ? (is_shift_ ? 2 : 1) * ComputeHadamardBound(spec_.hadamard) : 0);
}

testing::AssertionResult Operand::CheckHead(HeadIndex index, const Plan& plan,
                                            const std::complex<double>* factors, Bits* bits) const {
  const std::optional<int64_t> start = FindDstStart(index);
  if (!start) return testing::AssertionSuccess();
  std::vector<Element> head;
  const double* inputs =
      inputs_.data() +
      ((index.batch * shape_.token_count + index.token) * shape_.head_count + index.head) *
          head_dim_;
  for (int64_t i = 0; i < head_dim_; ++i) head.push_back({inputs[i], std::fabs(inputs[i])});

  const bool is_scaled = spec_.norm || spec_.scale != 1;
  const bool has_norm_after = norm_.after_rotation != 0;
  // A shift by 0 leaves the token unchanged, so it skips the transform too.
  const bool has_transform = spec_.hadamard != 0 && factors != nullptr;
  std::vector<bool> is_copied(head.size(), !is_scaled && !has_transform);
  if (has_transform && (is_shift_ || !is_forward_)) {
    MultiplyByHadamard(head);
    for (Element& element : head) element.magnitude = std::fabs(element.value);
  }
  if (spec_.norm && !has_norm_after) Normalize(index, head);
  if (factors != nullptr && spec_.rotate) {
    Rotate(plan, factors, head);
    std::fill_n(is_copied.begin() + spec_.prefix_size, plan.rotary_dim(), false);
  }
  if (has_norm_after) Normalize(index, head);

  const double bound = ComputeErrorBound(has_transform);
  if (has_transform) {
    if (is_shift_ || is_forward_) MultiplyByHadamard(head);
    double sum_of_squares = 0;
    for (const Element& element : head) sum_of_squares += element.magnitude * element.magnitude;
    for (Element& element : head) element.magnitude = std::sqrt(sum_of_squares);
  }
  const GuardedArray& output = dst_.array();
  for (int64_t i = 0; i < head_dim_; ++i) {
    const double actual = output.Get(*start + i);
    const double exact = head[static_cast<size_t>(i)].value * spec_.scale;
    const double magnitude = head[static_cast<size_t>(i)].magnitude * std::fabs(spec_.scale);
    const bool is_correct =
        is_copied[static_cast<size_t>(i)]
            ? output.GetBits(*start + i) == Encode(output.type(), exact)
            : std::fabs(actual - exact) <=
                  bound * magnitude + ComputeRoundingTolerance(output.type(), actual);
    if (!is_correct)
      return testing::AssertionFailure()
             << "expected " << exact << ", but found " << actual << " in element " << i;
    if (bits != nullptr) bits->push_back(output.GetBits(*start + i));
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Operand::CheckOtherBytes() const {
  const GuardedArray& output = dst_.array();
  std::vector<bool> written(static_cast<size_t>(output.count()));
  VisitHeads(shape_, [&](HeadIndex index) {
    if (const std::optional<int64_t> start = FindDstStart(index))
      std::fill_n(written.begin() + *start, head_dim_, true);
    return true;
  });
  for (int64_t i = 0; i < output.count(); ++i) {
    if (!written[static_cast<size_t>(i)] && !output.IsCanary(i))
      return testing::AssertionFailure() << "the call wrote outside the heads, at dst index " << i;
  }
  if (!in_place_ && src_.array().CopyBytes() != src_bytes_)
    return testing::AssertionFailure() << "the call modified the source";
  return testing::AssertionSuccess();
}

}  // namespace simdrope::test
