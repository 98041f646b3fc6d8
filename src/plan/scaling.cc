#include "plan/scaling.h"

#include <algorithm>
#include <cmath>

namespace simdrope {
namespace {

constexpr double kTwoPi = 6.283185307179586;

// Records the first field that fails its requirement.
class FieldValidator {
 public:
  void Require(bool condition, const char* name, double value, const char* requirement) {
    if (!condition && invalid_field_.name == nullptr) invalid_field_ = {name, value, requirement};
  }
  void RequirePositive(const char* name, double value) {
    Require(std::isfinite(value) && value > 0, name, value, "finite and positive");
  }
  void RequireNonNegative(const char* name, double value) {
    Require(std::isfinite(value) && value >= 0, name, value, "finite and not negative");
  }
  void RequireLength(const char* name, int64_t value) {
    Require(value > 0, name, static_cast<double>(value), "set for this rule, and positive");
  }
  void RequireFactors(const char* name, const double* factors, size_t count) {
    Require(factors != nullptr, name, 0, "set for this rule");
    for (size_t i = 0; factors != nullptr && i < count; ++i) RequirePositive(name, factors[i]);
  }
  InvalidField invalid_field() const { return invalid_field_; }

 private:
  InvalidField invalid_field_ = {};
};

// Multiplies the base by base_factor^(d / (d - 2)), which divides the lowest frequency by
// `base_factor`.
double ApplyNtk(const FrequencyIndex& frequency_index, double frequency, double base_factor) {
  return frequency_index.index == 0
             ? frequency
             : frequency *
                   std::pow(base_factor, -frequency_index.index / (frequency_index.count - 1));
}

// Interpolates linearly between `frequency`, at fraction 0, and frequency / factor, at fraction 1.
double InterpolateFrequency(double frequency, double factor, double fraction) {
  fraction = std::clamp(fraction, 0.0, 1.0);
  return frequency * (1 - fraction) + frequency / factor * fraction;
}

double ApplyYarn(const simdrope_scaling& scaling, const FrequencyIndex& frequency_index,
                 double frequency) {
  // The index of the pair that completes this many revolutions over the original length.
  const auto compute_pair_index = [&](double revolutions) {
    return frequency_index.count *
           std::log(static_cast<double>(scaling.original_length) / (revolutions * kTwoPi)) /
           std::log(frequency_index.base);
  };
  double low = compute_pair_index(scaling.beta_fast);
  double high = compute_pair_index(scaling.beta_slow);
  low = std::max(scaling.truncate != 0 ? std::floor(low) : low, 0.0);
  high = std::min(scaling.truncate != 0 ? std::ceil(high) : high, 2 * frequency_index.count - 1);
  return InterpolateFrequency(frequency, scaling.factor,
                              (frequency_index.index - low) / (high == low ? 0.001 : high - low));
}

double ComputeYarnAmplitude(double factor, double weight) {
  return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor);
}

}  // namespace

InvalidField FindInvalidField(const simdrope_scaling& scaling, double base, size_t pair_count) {
  FieldValidator validator;
  validator.RequirePositive("scaling.factor", scaling.factor);
  switch (scaling.rule) {
    case SIMDROPE_LINEAR:
    case SIMDROPE_NTK:
      break;
    case SIMDROPE_DYNAMIC_NTK:
      validator.RequireLength("scaling.original_length", scaling.original_length);
      validator.RequireLength("scaling.length", scaling.length);
      break;
    case SIMDROPE_YARN:
      validator.Require(std::isfinite(base) && base > 1, "base", base,
                        "finite and above 1 for YaRN");
      validator.RequireLength("scaling.original_length", scaling.original_length);
      validator.RequirePositive("scaling.beta_slow", scaling.beta_slow);
      validator.Require(std::isfinite(scaling.beta_fast) && scaling.beta_fast >= scaling.beta_slow,
                        "scaling.beta_fast", scaling.beta_fast, "finite and at least beta_slow");
      validator.RequireNonNegative("scaling.attention_factor", scaling.attention_factor);
      validator.RequireNonNegative("scaling.mscale", scaling.mscale);
      validator.RequireNonNegative("scaling.mscale_all_dim", scaling.mscale_all_dim);
      break;
    case SIMDROPE_LONGROPE:
      validator.RequireLength("scaling.original_length", scaling.original_length);
      validator.RequireLength("scaling.length", scaling.length);
      validator.RequireNonNegative("scaling.attention_factor", scaling.attention_factor);
      validator.RequireFactors("scaling.short_factors", scaling.short_factors, pair_count);
      validator.RequireFactors("scaling.long_factors", scaling.long_factors, pair_count);
      break;
    case SIMDROPE_LLAMA3:
      validator.RequireLength("scaling.original_length", scaling.original_length);
      validator.RequirePositive("scaling.low_freq_factor", scaling.low_freq_factor);
      validator.Require(std::isfinite(scaling.high_freq_factor) &&
                            scaling.high_freq_factor >= scaling.low_freq_factor,
                        "scaling.high_freq_factor", scaling.high_freq_factor,
                        "finite and at least low_freq_factor");
      break;
    case SIMDROPE_PROPORTIONAL:
      validator.Require(scaling.proportion >= 0 && scaling.proportion <= 1, "scaling.proportion",
                        scaling.proportion, "from 0 to 1");
      break;
  }
  return validator.invalid_field();
}

double ScaleFrequency(const simdrope_scaling& scaling, const FrequencyIndex& frequency_index,
                      double frequency) {
  const auto original_length = static_cast<double>(scaling.original_length);
  const auto length = static_cast<double>(scaling.length);
  switch (scaling.rule) {
    case SIMDROPE_LINEAR:
      break;
    case SIMDROPE_NTK:
      return ApplyNtk(frequency_index, frequency, scaling.factor);
    case SIMDROPE_DYNAMIC_NTK:
      return ApplyNtk(frequency_index, frequency,
                      1 + scaling.factor * std::max(length / original_length - 1, 0.0));
    case SIMDROPE_YARN:
      return ApplyYarn(scaling, frequency_index, frequency);
    case SIMDROPE_LONGROPE:
      return frequency / (length > original_length ? scaling.long_factors
                                                   : scaling.short_factors)[frequency_index.pair];
    case SIMDROPE_LLAMA3: {
      const double revolutions = original_length * std::fabs(frequency) / kTwoPi;
      if (revolutions >= scaling.high_freq_factor) return frequency;
      // Llama 4's two factors are equal: the fraction is then infinite, and is clamped.
      return InterpolateFrequency(frequency, scaling.factor,
                                  (scaling.high_freq_factor - revolutions) /
                                      (scaling.high_freq_factor - scaling.low_freq_factor));
    }
    case SIMDROPE_PROPORTIONAL:
      if (frequency_index.index >= std::floor(scaling.proportion * frequency_index.count)) return 0;
      break;
  }
  return frequency / scaling.factor;
}

double ComputeAmplitude(const simdrope_scaling& scaling) {
  if (scaling.rule != SIMDROPE_YARN && scaling.rule != SIMDROPE_LONGROPE) return 1;
  if (scaling.attention_factor != 0) return scaling.attention_factor;
  if (scaling.rule == SIMDROPE_LONGROPE) {
    if (scaling.factor <= 1) return 1;
    return std::sqrt(1 + std::log(scaling.factor) /
                             std::log(static_cast<double>(scaling.original_length)));
  }
  if (scaling.mscale == 0 || scaling.mscale_all_dim == 0)
    return ComputeYarnAmplitude(scaling.factor, 1);
  return ComputeYarnAmplitude(scaling.factor, scaling.mscale) /
         ComputeYarnAmplitude(scaling.factor, scaling.mscale_all_dim);
}

int64_t ComputeMaxLength(const simdrope_scaling& scaling) {
  if (scaling.rule == SIMDROPE_DYNAMIC_NTK)
    return std::max(scaling.length, scaling.original_length);
  const bool is_short =
      scaling.rule == SIMDROPE_LONGROPE && scaling.length <= scaling.original_length;
  return is_short ? scaling.original_length : 0;
}

}  // namespace simdrope
