#ifndef SIMDROPE_CONFIG_LAYER_VIEW_H_
#define SIMDROPE_CONFIG_LAYER_VIEW_H_

#include <string>

#include "config/keys.h"
#include "config/model.h"
#include "config/stack.h"

namespace simdrope::config {

// A model's keys as one kind of layer sees them: the file's, else the family's defaults.
class LayerView {
 public:
  LayerView(const Model& model, const LayerKind& kind);

  // A key that stands beside the block: the file's value, the family's, and the first of the two.
  Field Stated(const Key& key) const;
  Field Implied(const Key& key) const;
  Field Get(const Key& key) const;

  Field InFile(const std::string& key) const { return {model_.file, key}; }

  // A key of the layer's rope_parameters or rope_scaling.
  Field InBlock(const std::string& key) const { return {block_, key}; }
  const Json::Value& block() const { return block_; }
  // The part of it that the file states; null if there is none.
  const Json::Value& stated_block() const { return stated_block_; }
  // Whether rope_scaling replaces rope_parameters in transformers, and has no
  // partial_rotary_factor.
  bool IsFractionShadowed() const;
  const Json::Value& own_keys() const { return kind_.own_keys; }

  double ReadBase() const;

  const std::string& model_type() const { return model_.type; }
  const Family& family() const { return model_.family; }
  const LayerDefaults& defaults() const { return defaults_; }

 private:
  Json::Value StatedBlock(const char* key) const;
  void ReadBlock();

  const Model& model_;
  const LayerKind& kind_;
  const LayerDefaults& defaults_;
  Json::Value block_;
  Json::Value stated_block_;
};

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_LAYER_VIEW_H_
