// The entry points of the config reader.
#include "simdrope/config.h"

#include <cstdio>
#include <new>
#include <string>

#include "config/reader.h"

struct simdrope_config : simdrope::config::Reader {
  using Reader::Reader;
};

namespace simdrope::config {
namespace {

// Sets *result to what `make` returns, or to zero, and turns what it throws into a status.
template <class Result, class Make>
simdrope_status Answer(Result* result, simdrope_error* error, Make make) {
  const auto fail = [&](simdrope_status status, const char* message) {
    if (error != nullptr) std::snprintf(error->message, sizeof error->message, "%s", message);
    return status;
  };
  if (result == nullptr)
    return fail(SIMDROPE_INVALID_ARGUMENT, "the pointer for the result is null");
  *result = {};
  try {
    *result = make();
    return SIMDROPE_OK;
  } catch (const Refusal& refusal) {
    return fail(refusal.status, refusal.what());
  } catch (const std::bad_alloc&) {
    return fail(SIMDROPE_OUT_OF_MEMORY, "out of memory for a config");
  } catch (const std::exception& other) {
    return fail(SIMDROPE_INVALID_ARGUMENT, other.what());
  }
}

const Reader& Checked(const simdrope_config* config, int64_t length = 0) {
  if (config == nullptr) throw Refusal("config is null");
  if (length < 0) throw Refusal("length is " + std::to_string(length) + ", which is negative");
  return *config;
}

}  // namespace
}  // namespace simdrope::config

using simdrope::config::Answer;
using simdrope::config::Checked;
using simdrope::config::Refusal;

simdrope_status simdrope_config_parse(const char* text, size_t bytes, simdrope_pairing pairing,
                                      simdrope_config** config, simdrope_error* error) {
  return simdrope_config_parse_with_width(text, bytes, pairing, {}, config, error);
}

simdrope_status simdrope_config_parse_with_width(const char* text, size_t bytes,
                                                 simdrope_pairing pairing,
                                                 simdrope_rotary_width rotary_width,
                                                 simdrope_config** config, simdrope_error* error) {
  return Answer(config, error, [&] {
    if (text == nullptr) throw Refusal("text is null");
    if (pairing != 0 && pairing != SIMDROPE_HALF && pairing != SIMDROPE_INTERLEAVED) {
      throw Refusal(
          "pairing is " + std::to_string(pairing) +
          "; it must be SIMDROPE_HALF, SIMDROPE_INTERLEAVED, or 0 for the model type's own");
    }
    if (rotary_width != 0 && rotary_width != SIMDROPE_WIDTH_FROM_CONFIG &&
        rotary_width != SIMDROPE_WIDTH_FROM_TRANSFORMERS) {
      throw Refusal(
          "rotary_width is " + std::to_string(rotary_width) +
          "; it must be SIMDROPE_WIDTH_FROM_CONFIG, SIMDROPE_WIDTH_FROM_TRANSFORMERS or 0");
    }
    return new simdrope_config(std::string_view(text, bytes), pairing, rotary_width);
  });
}

void simdrope_config_destroy(simdrope_config* config) { delete config; }

const char* simdrope_config_layer_type(const simdrope_config* config, size_t index) {
  return config != nullptr && index < config->rotating_types().size()
             ? config->rotating_types()[index].c_str()
             : nullptr;
}

simdrope_status simdrope_layer_create(const simdrope_config* config, const char* layer_type,
                                      int64_t length, simdrope_layer** layer,
                                      simdrope_error* error) {
  return Answer(layer, error,
                [&] { return Checked(config, length).CommonLayer(layer_type, length).release(); });
}

simdrope_status simdrope_layer_create_at(const simdrope_config* config, int64_t index,
                                         int64_t length, simdrope_layer** layer,
                                         simdrope_error* error) {
  return Answer(layer, error,
                [&] { return Checked(config, length).LayerAt(index, length).release(); });
}

simdrope_status simdrope_config_count_layers(const simdrope_config* config, int64_t* count,
                                             simdrope_error* error) {
  return Answer(count, error, [&] { return Checked(config).CountLayers(); });
}

void simdrope_layer_destroy(simdrope_layer* layer) {
  delete static_cast<simdrope::config::Layer*>(layer);
}
