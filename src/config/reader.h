// Answers a caller's questions about a config.
#ifndef SIMDROPE_CONFIG_READER_H_
#define SIMDROPE_CONFIG_READER_H_

#include <memory>
#include <string_view>

#include "config/layer.h"
#include "config/model.h"
#include "config/stack.h"

namespace simdrope::config {

class Reader {
 public:
  // A `pairing` of 0 lets the model type decide.
  Reader(std::string_view text, simdrope_pairing pairing, simdrope_rotary_width rotary_width);

  const std::vector<std::string>& rotating_types() const { return stack_.rotating_types; }
  int64_t CountLayers() const;
  std::unique_ptr<Layer> LayerAt(int64_t index, int64_t length) const;
  // What all layers of a type share; with a null type, all layers that have attention.
  std::unique_ptr<Layer> CommonLayer(const char* type, int64_t length) const;

 private:
  Model model_;
  Stack stack_;
};

}  // namespace simdrope::config

#endif  // SIMDROPE_CONFIG_READER_H_
