#include "plan/frequencies.h"

#include <cmath>

#include "plan/axes.h"
#include "plan/scaling.h"

namespace simdrope {

ScaledFrequencies ComputeScaledFrequencies(const simdrope_settings& settings) {
  const auto pair_count = static_cast<size_t>(settings.rotary_dim / 2);
  ScaledFrequencies scaled = {std::vector<double>(pair_count),
                              AssignPairsToAxes(settings.axes, pair_count), settings.amplitude,
                              settings.max_length};
  const bool axial = settings.axes != nullptr && settings.axes->layout == SIMDROPE_AXIAL;
  for (size_t pair = 0, section = 0; pair < pair_count; ++section) {
    const size_t section_pair_count =
        axial ? static_cast<size_t>(settings.axes->sections[section]) : pair_count;
    for (size_t i = 0; i < section_pair_count; ++i, ++pair) {
      const FrequencyIndex frequency_index = {
          pair, static_cast<double>(i), static_cast<double>(section_pair_count), settings.base};
      const double unscaled =
          settings.frequencies != nullptr
              ? settings.frequencies[pair]
              : std::pow(frequency_index.base, -frequency_index.index / frequency_index.count);
      scaled.frequencies[pair] = settings.scaling != nullptr
                                     ? ScaleFrequency(*settings.scaling, frequency_index, unscaled)
                                     : unscaled;
    }
  }
  if (settings.scaling == nullptr) return scaled;
  scaled.amplitude *= ComputeAmplitude(*settings.scaling);
  const int64_t limit = ComputeMaxLength(*settings.scaling);
  if (limit != 0 && (scaled.max_length == 0 || limit < scaled.max_length))
    scaled.max_length = limit;
  return scaled;
}

}  // namespace simdrope
