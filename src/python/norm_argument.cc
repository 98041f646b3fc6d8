#include "python/norm_argument.h"

#include <string>
#include <string_view>

#include "python/named_tuple.h"
#include "python/option_names.h"

namespace simdrope::python {
namespace {

struct NormFields {
  nb::handle tuple_class = ImportTupleClass("Norm");
  TupleField epsilon{"Norm", "epsilon"}, weights{"Norm", "weights"}, biases{"Norm", "biases"},
      kind{"Norm", "kind"}, add_one{"Norm", "add_one"}, after_rotation{"Norm", "after_rotation"};
};

// Raises unless `parameters` is contiguous and has a float type.
int64_t CountParameters(const Array& parameters) {
  RequireFloatType(parameters);
  int64_t count = 1;
  for (int i = 1; i <= parameters.shape.rank; count *= parameters.shape.size(i++)) {
    if (parameters.shape.size(i) != 1 && parameters.stride(i) != count) {
      ThrowValueError(QuoteName(parameters.name) + " must be contiguous, but has shape " +
                      parameters.shape.Format() + " and element strides " +
                      parameters.FormatStrides());
    }
  }
  return count;
}

}  // namespace

NormArgument::NormArgument(nb::handle norm, bool is_prevalidated) {
  if (!IsTupleInstance<NormFields>(norm)) {
    ThrowTypeError(std::string("`Operand.norm` must be a simdrope.Norm or None, but has type ") +
                   nb::inst_name(norm).c_str());
  }
  const auto& fields = GetSingleton<NormFields>();
  norm_ = RmsNorm(ReadField<double>(norm, fields.epsilon));
  norm_.kind = static_cast<simdrope_norm_kind>(
      SIMDROPE_RMS_NORM + ParseOptionIndex("Norm.kind",
                                           ReadField<std::string_view>(norm, fields.kind),
                                           {"rms", "token_rms", "layer"}));
  norm_.add_one = ReadField<bool>(norm, fields.add_one) ? 1 : 0;
  norm_.after_rotation = ReadField<bool>(norm, fields.after_rotation) ? 1 : 0;
  const auto read_array = [&](std::optional<Array>& storage, nb::handle object,
                              const char* name) -> const Array& {
    return is_prevalidated ? storage.emplace(object, name, Array::Prevalidated())
                           : storage.emplace(object, name);
  };
  if (const nb::handle object = GetField(norm, fields.weights); !object.is_none()) {
    const Array& array = read_array(weights_, object, "weights");
    norm_.count = CountParameters(array);
    norm_.weights = array.data;
    norm_.type = array.type;
  }
  if (const nb::handle object = GetField(norm, fields.biases); !object.is_none()) {
    const Array& array = read_array(biases_, object, "biases");
    const int64_t bias_count = CountParameters(array);
    if (weights_ && (bias_count != norm_.count || array.type != norm_.type)) {
      ThrowValueError("`weights` and `biases` must have the same size and dtype, but have " +
                      std::to_string(norm_.count) + ' ' + weights_->FormatDtype() + " and " +
                      std::to_string(bias_count) + ' ' + array.FormatDtype() + " elements");
    }
    norm_.count = bias_count;
    norm_.biases = array.data;
    norm_.type = array.type;
  }
  if (norm_.count == 0)
    ThrowValueError(QuoteName(weights_ ? "weights" : "biases") +
                    " must not be empty, but has 0 elements");
}

}  // namespace simdrope::python
