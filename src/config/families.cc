#include "config/families.h"

#include <algorithm>
#include <iterator>

namespace simdrope::config {
namespace {

struct FamilyRow {
  std::string_view model_type;
  void (*initialize)(Family& family);
};

#include "config/families.inc"

}  // namespace

LayerDefaults& Family::AddType(LayerType name) {
  return types.emplace_back(TypeDefaults{*this, name});
}

const LayerDefaults& Family::GetDefaults(const std::string& type) const {
  for (const TypeDefaults& defaults : types) {
    if (type == defaults.name) return defaults;
  }
  return *this;
}

Family FindFamily(std::string_view model_type) {
  Family family;
  for (const FamilyRow& row : kFamilies) {
    if (row.model_type == model_type) row.initialize(family);
  }
  return family;
}

bool IsKnownToLackRope(std::string_view model_type) {
  return std::find(std::begin(kModelTypesWithoutRope), std::end(kModelTypesWithoutRope),
                   model_type) != std::end(kModelTypesWithoutRope);
}

}  // namespace simdrope::config
