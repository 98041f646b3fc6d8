#include "config/rotary_width.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include "config/rules.h"

namespace simdrope::config {
namespace {

constexpr const Key* kWidthKeys[] = {&kRotaryShare, &kRotaryDim, &kMlaRotaryDim};

// In order of precedence.
enum class Scope { kLayer, kBlock, kTopLevel };

struct StatedWidth {
  bool IsFraction() const { return key == &kRotaryShare; }

  Field field;
  const Key* key;
  Scope scope;
  std::string source;  // its name in WidthKeys; empty if it has none
};
using StatedWidths = std::vector<StatedWidth>;

StatedWidth FindInScope(const LayerView& view, const Key* key, const std::string& name,
                        Scope scope) {
  if (scope == Scope::kLayer) return {{view.own_keys(), name}, key, scope, "per_layer." + name};
  if (scope == Scope::kTopLevel) return {view.InFile(name), key, scope, name};
  StatedWidth width = {{view.stated_block(), name}, key, scope, ""};
  if (width.field && name == kRotaryShare.name())
    width.source = view.IsFractionShadowed() ? "shadowed_block" : "block";
  return width;
}

// Every key of the file that states this layer's width, in order of precedence.
StatedWidths ListStatedWidths(const LayerView& view) {
  StatedWidths widths;
  for (const Scope scope : {Scope::kLayer, Scope::kBlock, Scope::kTopLevel}) {
    for (const Key* key : kWidthKeys) {
      const char* own_key = (view.defaults().*key->fallback).key;
      if (scope == Scope::kTopLevel && own_key != nullptr && view.InFile(own_key)) {
        widths.push_back(FindInScope(view, key, own_key, scope));
        continue;
      }
      for (const char* name : key->spellings) {
        if (name == nullptr) break;
        if (StatedWidth width = FindInScope(view, key, name, scope); width.field)
          widths.push_back(std::move(width));
      }
    }
  }
  return widths;
}

bool IsMlaFamily(const LayerView& view) { return view.defaults().qk_nope_head_dim.value != 0; }

const WidthKeys::List& SelectWidthKeys(const LayerView& view) {
  const WidthKeys& keys = view.defaults().width_keys;
  const Field block = view.InFile("rope_scaling").Or(view.InFile("rope_parameters"));
  if (view.stated_block().isNull()) return keys.no_block;
  if (keys.splits_blocks && !IsNested(block.value())) return keys.unsplit_block;
  if (IsProportional(view)) return keys.proportional_block;
  return HasScalingRule(view) ? keys.scaled_block : keys.plain_block;
}

bool HasSource(const LayerView& view, std::string_view source) {
  const WidthKeys::List& sources = SelectWidthKeys(view);
  return std::find(sources.begin(), sources.end(), source) != sources.end();
}

bool IsReadByTransformers(const LayerView& view, const StatedWidth& width) {
  // In MLA, a fraction matters only to the proportional rule, which reads it.
  if (IsMlaFamily(view) && width.IsFraction()) return width.field.key() == kRotaryShare.name();
  const char* own_key = (view.defaults().*width.key->fallback).key;
  if (own_key != nullptr && width.source == own_key) return true;
  return HasSource(view, width.source);
}

int64_t ReadPlainHeadDim(const LayerView& view) {
  if (const Field head_dim = view.Get(kHeadDim); head_dim) return head_dim.Count();
  return view.Get(kHiddenSize).Count() * view.family().hidden_multiple / view.Get(kHeads).Count();
}

double ReadFraction(const LayerView& view, const Field& field) {
  const double fraction = field.Number();
  if (fraction < 0 || fraction > 1 || (fraction == 0 && !IsProportional(view)))
    field.Refuse("it must be above 0 and at most 1");
  return fraction;
}

int64_t ScaleWidth(int64_t head_dim, double fraction) {
  return static_cast<int64_t>(static_cast<double>(head_dim) * fraction);
}

// Null if no width satisfies `predicate`.
template <class Predicate>
const StatedWidth* FindWidth(const StatedWidths& widths, Predicate predicate) {
  const auto found = std::find_if(widths.begin(), widths.end(), predicate);
  return found != widths.end() ? &*found : nullptr;
}

const StatedWidth* FindMlaWidth(const StatedWidths& widths) {
  return FindWidth(widths, [](const StatedWidth& width) { return width.key == &kMlaRotaryDim; });
}

LayerWidth ResolveMlaWidth(const LayerView& view, const StatedWidths& widths) {
  const StatedWidth* stated = FindMlaWidth(widths);
  const Field plain = view.Get(kMlaPlainDim);
  LayerWidth result;
  result.is_mla = true;
  result.rotary_dim = (stated != nullptr ? stated->field : view.Implied(kMlaRotaryDim)).Count();
  result.head_dim = (plain.Number() == 0 ? 0 : plain.Count()) + result.rotary_dim;
  const StatedWidth* fraction = FindWidth(widths, std::mem_fn(&StatedWidth::IsFraction));
  if (fraction != nullptr && IsProportional(view))
    result.proportion = ReadFraction(view, fraction->field);
  return result;
}

// The first of `widths` decides, else the family's default.
LayerWidth ResolvePlainWidth(const LayerView& view, const StatedWidths& widths) {
  const int64_t head_dim = ReadPlainHeadDim(view);
  Field field = widths.empty() ? view.Implied(kRotaryDim) : widths.front().field;
  double fraction = HasSource(view, "no_default") ? 1 : view.Implied(kRotaryShare).NumberOr(1);
  if (const double in_default_block = view.defaults().block.partial_rotary_factor;
      in_default_block != 0 && view.stated_block().isNull())
    fraction = in_default_block;
  if (!widths.empty() && widths.front().IsFraction())
    fraction = ReadFraction(view, std::exchange(field, {}));
  const int64_t width = field ? field.Count() : ScaleWidth(head_dim, fraction);
  if (width > head_dim) {
    throw Refusal("the rotary width, " + std::to_string(width) + ", is more than the head size, " +
                  std::to_string(head_dim));
  }
  if (!IsProportional(view)) return {head_dim, width};
  // Rounded up, because the plan rounds the number of pairs down.
  if (field)
    fraction = std::nextafter(static_cast<double>(width) / static_cast<double>(head_dim), 1.0);
  return {head_dim, head_dim, fraction};
}

// A narrower scope overrides a wider one. Throws if the keys that remain disagree.
void CheckWidthsAgree(const LayerView& view, const StatedWidths& widths) {
  const auto count_elements = [&](const StatedWidth& width) {
    return width.IsFraction() ? ScaleWidth(ReadPlainHeadDim(view), ReadFraction(view, width.field))
                              : width.field.Count();
  };
  for (const StatedWidth& width : widths) {
    const auto overrides_width = [&](const StatedWidth& other) {
      return other.scope < width.scope && other.IsFraction() == width.IsFraction();
    };
    if (std::any_of(widths.begin(), widths.end(), overrides_width)) continue;
    if (const int64_t expected = count_elements(widths.front());
        count_elements(width) != expected) {
      width.field.Refuse(Show(widths.front().field.key()) + " makes the width " +
                         std::to_string(expected) +
                         ". The file does not say which of the two is meant");
    }
  }
}

LayerWidth ReadAsStated(const LayerView& view, const StatedWidths& widths) {
  if (view.Get(kMlaPlainDim)) return ResolveMlaWidth(view, widths);
  CheckWidthsAgree(view, widths);
  return ResolvePlainWidth(view, widths);
}

LayerWidth ReadAsTransformers(const LayerView& view, const StatedWidths& widths) {
  StatedWidths read_widths;
  std::copy_if(widths.begin(), widths.end(), std::back_inserter(read_widths),
               [&](const StatedWidth& width) { return IsReadByTransformers(view, width); });
  return IsMlaFamily(view) ? ResolveMlaWidth(view, read_widths)
                           : ResolvePlainWidth(view, read_widths);
}

std::string DescribeKey(const StatedWidth& width) {
  const char* location = "";
  if (width.scope == Scope::kLayer) location = " in per_layer_config";
  if (width.scope == Scope::kBlock) location = " in rope_parameters or rope_scaling";
  return Show(width.field.key()) + location + " is " + Show(width.field.value());
}

std::string DescribeWidth(const LayerWidth& width) {
  return std::to_string(width.CountRotatedElements()) + " of " + std::to_string(width.head_dim);
}

LayerWidth ReadUnambiguousWidth(const LayerView& view, const StatedWidths& widths) {
  const LayerWidth in_transformers = ReadAsTransformers(view, widths);
  LayerWidth stated;
  try {
    stated = ReadAsStated(view, widths);
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.what() + (". transformers rotates " + DescribeWidth(in_transformers)) +
                      " elements: for that, set rotary_width to \"transformers\" "
                      "(SIMDROPE_WIDTH_FROM_TRANSFORMERS)",
                  refusal.status);
  }
  if (stated.head_dim == in_transformers.head_dim &&
      stated.CountRotatedElements() == in_transformers.CountRotatedElements())
    return stated;
  // The readings can differ only through a stated key.
  const bool differs_in_mla_sizes =
      stated.is_mla && (stated.head_dim != in_transformers.head_dim ||
                        stated.rotary_dim != in_transformers.rotary_dim);
  const StatedWidth* mla_width = differs_in_mla_sizes ? FindMlaWidth(widths) : nullptr;
  std::string cause = DescribeKey(mla_width != nullptr ? *mla_width : widths.at(0));
  if (stated.is_mla != in_transformers.is_mla) cause += ", with " + Show(kMlaPlainDim.name());
  throw Refusal(cause + ", which rotates " + DescribeWidth(stated) +
                " elements. transformers does not support that key there for the model type " +
                Show(view.model_type()) + ", and without it rotates " +
                DescribeWidth(in_transformers) +
                ". Set rotary_width to \"config\" (SIMDROPE_WIDTH_FROM_CONFIG) or \"transformers\" "
                "(SIMDROPE_WIDTH_FROM_TRANSFORMERS), to match the code that runs the model");
}

}  // namespace

int64_t LayerWidth::CountRotatedElements() const {
  return proportion == 1 ? rotary_dim : 2 * ScaleWidth(rotary_dim / 2, proportion);
}

LayerWidth ReadRotaryWidth(const LayerView& view, simdrope_rotary_width reading) {
  const StatedWidths widths = ListStatedWidths(view);
  if (reading == SIMDROPE_WIDTH_FROM_CONFIG) return ReadAsStated(view, widths);
  if (reading == SIMDROPE_WIDTH_FROM_TRANSFORMERS) return ReadAsTransformers(view, widths);
  return ReadUnambiguousWidth(view, widths);
}

int64_t ReadHeadDim(const LayerView& view, simdrope_rotary_width reading) {
  const bool is_mla = reading == SIMDROPE_WIDTH_FROM_TRANSFORMERS
                          ? IsMlaFamily(view)
                          : static_cast<bool>(view.Get(kMlaPlainDim));
  return is_mla ? ReadRotaryWidth(view, reading).head_dim : ReadPlainHeadDim(view);
}

bool IsWidthKey(const std::string& key) {
  return std::any_of(std::begin(kWidthKeys), std::end(kWidthKeys),
                     [&](const Key* width_key) { return width_key->HasSpelling(key); });
}

}  // namespace simdrope::config
