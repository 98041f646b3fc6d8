#ifndef SIMDROPE_CONFIG_MODEL_H_
#define SIMDROPE_CONFIG_MODEL_H_

#include <string>

#include "config/families.h"
#include "config/fields.h"
#include "simdrope/config.h"

namespace simdrope::config {

// The language model of a config.json.
struct Model {
  // Refuses a model without RoPE.
  explicit Model(Json::Value root);

  bool IsKnown() const { return family.pairing != simdrope_pairing{}; }

  std::string type;
  Json::Value file;
  Family family;
  simdrope_pairing pairing = {};
  simdrope_rotary_width width_reading = {};
  Json::Value outer_keys;  // those about RoPE that stand above the language model's part
};

// For a model type that lacks RoPE in transformers: a key which shows that the checkpoint's own
// code has it. Absent if there is none.
Field FindRopeEvidence(const Model& model);

// Whether a rope_parameters or rope_scaling object holds a block for each type of layer.
bool IsNested(const Json::Value& block);

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_MODEL_H_
