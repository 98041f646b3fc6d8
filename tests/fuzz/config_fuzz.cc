// Any input must give either an error message, or a valid plan whose rotary slice fits in the head.
#include <array>
#include <cstdlib>
#include <cstring>

#include "simdrope/config.hpp"

namespace {

// A message with one of these prefixes comes from JsonCpp, so the reader missed a type check.
void CheckMessage(const simdrope::Status& status) {
  const char* message = status.message();
  if (*message == '\0' || std::strncmp(message, "in Json::", 9) == 0 ||
      std::strncmp(message, "Value is not", 12) == 0)
    std::abort();
}

void CheckLayer(const simdrope::Layer& layer) {
  if (!layer.status().ok()) return CheckMessage(layer.status());
  if (layer->rotates == 0) return;
  const simdrope::Plan plan(layer);
  if (!plan.status().ok() || layer->heads < 1 || layer->kv_heads < 1 || layer->rotary_offset < 0 ||
      layer->rotary_offset + plan.rotary_dim() > layer->head_dim ||
      !(layer->softmax_multiplier < 1e300)) {
    std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const simdrope::Config config(
      {reinterpret_cast<const char*>(data), size},
      std::array{simdrope::Pairing{}, simdrope::kHalf, simdrope::kInterleaved}[size % 3],
      std::array{simdrope::RotaryWidth{}, simdrope::kWidthFromConfig,
                 simdrope::kWidthFromTransformers}[size / 3 % 3]);
  CheckLayer(simdrope::Layer(config, nullptr, static_cast<int64_t>(size % 2 * size * size)));
  for (const std::string& type : config.LayerTypes())
    CheckLayer(simdrope::Layer(config, type.c_str(), 5000));
  int64_t layer_count = 0;
  if (const simdrope::Status status = config.CountLayers(layer_count); !status.ok())
    CheckMessage(status);
  for (int64_t index = 0; index < layer_count; index += 1 + layer_count / 8) {
    const simdrope::Layer layer = simdrope::Layer::At(config, index, 5000);
    CheckLayer(layer);
    if (layer->same_plan_as < 0 || layer->same_plan_as > index) std::abort();
  }
  return 0;
}
