#include "python/operand.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>

namespace simdrope::python {
namespace {

// A field of one of the NamedTuples in _operands.py. Its index is looked up once, by name: reading
// each field as an attribute would add about a tenth to a one-token store.
struct Field {
  Field(const char* class_name, const char* field_name)
      : name(std::string(class_name) + '.' + field_name),
        index(nb::cast<Py_ssize_t>(nb::module_::import_("simdrope._operands")
                                       .attr(class_name)
                                       .attr("_fields")
                                       .attr("index")(field_name))) {}

  std::string name;  // as in "Cache.scale"
  Py_ssize_t index;
};

struct Fields {
  // Made under the GIL, and not as a static's initialiser: see ImportNumpy.
  static const Fields& Get() {
    static const Fields* fields = nullptr;
    if (fields == nullptr) fields = new Fields;
    return *fields;
  }

  Field x{"Operand", "x"}, out{"Operand", "out"}, norm{"Operand", "norm"},
      scale{"Operand", "scale"}, rotate{"Operand", "rotate"}, hadamard{"Operand", "hadamard"};
  Field epsilon{"Norm", "epsilon"}, weights{"Norm", "weights"}, biases{"Norm", "biases"},
      kind{"Norm", "kind"}, add_one{"Norm", "add_one"}, after_rotation{"Norm", "after_rotation"};
  Field data{"Cache", "data"}, slots{"Cache", "slots"}, type{"Cache", "type"},
      cache_scale{"Cache", "scale"}, cache_hadamard{"Cache", "hadamard"};
};

// Whether it is an instance of that class of _operands.py, and not of another with the same name.
// `type` keeps the class between calls, and is never released.
bool IsInstance(nb::handle object, const char* name, nb::handle& type) {
  if (PyTuple_Check(object.ptr()) == 0) return false;
  if (!type) type = nb::object(nb::module_::import_("simdrope._operands").attr(name)).release();
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

bool IsCache(nb::handle object) {
  static nb::handle type;
  return IsInstance(object, "Cache", type);
}

bool IsNorm(nb::handle object) {
  static nb::handle type;
  return IsInstance(object, "Norm", type);
}

// The result is borrowed from `tuple`.
nb::handle GetField(nb::handle tuple, const Field& field) {
  PyObject* value = PyTuple_GetItem(tuple.ptr(), field.index);
  if (value == nullptr) throw nb::python_error();
  return value;
}

template <class T>
T FieldOf(nb::handle tuple, const Field& field) {
  T value;
  if (nb::try_cast(GetField(tuple, field), value)) return value;
  ThrowTypeError(field.name + " cannot be " + nb::repr(GetField(tuple, field)).c_str());
}

// None becomes SIMDROPE_UNSTATED. That is -1, so a negative value must not reach the library.
template <class T>
T ReadOptionalField(nb::handle tuple, const Field& field) {
  if (GetField(tuple, field).is_none()) return SIMDROPE_UNSTATED;
  const T value = FieldOf<T>(tuple, field);
  if (value < 0) {
    ThrowValueError(field.name + " is " + nb::repr(GetField(tuple, field)).c_str() +
                    "; it cannot be negative");
  }
  return value;
}

int64_t CountOf(const Array& parameters) {
  RequireData(parameters);
  int64_t count = 1;
  for (int i = 1; i <= parameters.shape.rank; count *= parameters.shape.size(i++)) {
    if (parameters.shape.size(i) != 1 && parameters.stride(i) != count)
      ThrowValueError(std::string(parameters.name) + " is not contiguous");
  }
  return count;
}

simdrope_strides StridesOf(const Array& array) {
  return {array.stride(4) * array.block(), array.stride(3) * array.block(),
          array.stride(2) * array.block()};
}

// `data` is the array of `cache`, which is a simdrope.Cache.
simdrope_cache_descriptor DescribeCache(nb::handle cache, const Array& data) {
  const Fields& names = Fields::Get();
  const Shape& shape = data.shape;
  simdrope_cache_descriptor descriptor = simdrope_describe_cache(
      data.data, data.type, shape.size(4), shape.size(3), shape.size(2),
      shape.size(1) * data.block(), ReadOptionalField<int>(cache, names.cache_hadamard));
  const simdrope_strides strides = StridesOf(data);
  descriptor.page_stride = strides.batch;
  descriptor.token_stride = strides.token;
  descriptor.head_stride = strides.head;
  if (shape.size(1) != 1) descriptor.element_stride = data.stride(1);
  descriptor.scale = ReadOptionalField<float>(cache, names.cache_scale);
  return descriptor;
}

}  // namespace

void RequireData(const Array& array) {
  if (array.type == SIMDROPE_F32 || array.type == SIMDROPE_F16 || array.type == SIMDROPE_BF16)
    return;
  ThrowTypeError(std::string(array.name) + " must be float32, float16 or bfloat16");
}

bool SameShape(const Array& a, const Array& b) {
  return std::equal(a.shape.sizes, a.shape.sizes + a.shape.rank, b.shape.sizes,
                    b.shape.sizes + b.shape.rank);
}

bool SameStrides(const Array& a, const Array& b) {
  for (int i = 1; i <= a.shape.rank; ++i) {
    if (a.stride(i) != b.stride(i)) return false;
  }
  return true;
}

Operand::Operand(nb::handle x, const char* name, nb::handle out, bool shifts) {
  if (shifts && IsCache(x)) {
    if (!out.is_none()) ThrowValueError("a Cache is shifted in place, and takes no out");
    ReadCache(x, src_, name);
  } else {
    RequireData(src_.emplace(x, name, out.is(x) ? Array::kWrite : Array::kRead));
    if (IsCache(out)) {
      if (shifts) ThrowValueError("a Cache is shifted in place: pass it as k");
      ReadCache(out, dst_, "out");
    } else {
      result_is_new_ = out.is_none();
      result_ = result_is_new_ ? src_->EmptyOfItsKind(src_->shape) : nb::borrow(out);
      if (!out.is(x)) RequireData(dst_.emplace(result_, "out", Array::kWrite));
    }
  }
  Describe();
}

Operand::Operand(nb::handle x, bool heads_first, nb::handle norm, Array::Checked checked) {
  src_.emplace(x, "x", checked);
  if (heads_first) src_->SwapHeadsAndTokens();
  Describe();
  ReadNorm(norm, checked);
}

void Operand::Describe() {
  CheckShapes();
  const Shape& shape = src().shape;
  tensor = simdrope_batched(src().data, src().type, shape.size(4), shape.size(3), shape.size(2),
                            shape.size(1) * src().block());
  tensor.src_strides = StridesOf(src());
  if (!has_cache()) {
    tensor.dst = dst().data;
    tensor.dst_type = dst().type;
    tensor.dst_strides = StridesOf(dst());
    return;
  }
  if (slot_values_) {
    const Array& values = slot_values_->array;
    slots =
        simdrope_make_slots(values.data, values.type, values.shape.size(2), values.shape.size(1));
    slots.token_stride = values.stride(1);
  }
  const simdrope_cache_descriptor cache = DescribeCache(cache_, dst());
  const Slots* cache_slots = slot_values_ ? &slots : nullptr;
  tensor = dst_ ? simdrope_make_store(tensor, &cache, cache_slots)
                : simdrope_make_shift(&cache, cache_slots);
}

Operand::Operand(const nb::tuple& fields)
    : Operand(GetField(fields, Fields::Get().x), "x", GetField(fields, Fields::Get().out)) {
  const Fields& names = Fields::Get();
  tensor.scale = FieldOf<float>(fields, names.scale);
  tensor.rotate = FieldOf<bool>(fields, names.rotate) ? 1 : 0;
  tensor.hadamard = ReadOptionalField<int>(fields, names.hadamard);
  ReadNorm(GetField(fields, names.norm));
}

void Operand::ReadCache(nb::handle cache, std::optional<Array>& array, const char* name) {
  const Fields& names = Fields::Get();
  cache_ = cache;
  result_ = nb::borrow(GetField(cache, names.data));
  array.emplace(result_, name, Array::kCache);
  if (const auto type = FieldOf<std::optional<std::string_view>>(cache, names.type)) {
    array->Hold(static_cast<simdrope_type>(
        SIMDROPE_Q8_0 + IndexOfName("Cache.type", *type, {"q8_0", "q4_0", "fp8", "int8"})));
  } else if (array->type == simdrope_type{}) {
    ThrowTypeError("a Cache of uint8 needs the type that it holds, such as type=\"q8_0\"");
  }
  const nb::handle values = GetField(cache, names.slots);
  if (!values.is_none()) slot_values_.emplace(values, "slots");
}

template <class... How>
void Operand::ReadNorm(nb::handle fields, How... how) {
  if (fields.is_none()) return;
  if (!IsNorm(fields)) ThrowTypeError("Operand.norm must be a simdrope.Norm, or None");
  const Fields& names = Fields::Get();
  norm_ = RmsNorm(FieldOf<double>(fields, names.epsilon));
  norm_.kind = static_cast<simdrope_norm_kind>(
      SIMDROPE_RMS_NORM + IndexOfName("Norm.kind", FieldOf<std::string_view>(fields, names.kind),
                                      {"rms", "token_rms", "layer"}));
  norm_.add_one = FieldOf<bool>(fields, names.add_one) ? 1 : 0;
  norm_.after_rotation = FieldOf<bool>(fields, names.after_rotation) ? 1 : 0;
  if (const nb::handle weights = GetField(fields, names.weights); !weights.is_none()) {
    norm_.count = CountOf(weights_.emplace(weights, "weights", how...));
    norm_.weights = weights_->data;
    norm_.type = weights_->type;
  }
  if (const nb::handle biases = GetField(fields, names.biases); !biases.is_none()) {
    const int64_t count = CountOf(biases_.emplace(biases, "biases", how...));
    if (weights_ && (count != norm_.count || biases_->type != norm_.type))
      ThrowValueError("weights and biases differ in size or in type");
    norm_.count = count;
    norm_.biases = biases_->data;
    norm_.type = biases_->type;
  }
  if (norm_.count == 0) ThrowValueError("the norm's weights or biases are empty");
  tensor.norm = &norm_;
}

void Operand::CheckShapes() const {
  const Shape& from = src().shape;
  if (from.rank < 3)
    ThrowValueError(std::string(src().name) + " has the shape " + from.Text() +
                    ", not [..., tokens, heads, head_dim]");
  Shape to = dst().shape;
  if (dst_ && to.rank != 0) to.sizes[to.rank - 1] *= dst().block();
  if (slot_values_) {
    if (to.rank < 3 || to.rank > 4 || to.size(2) != from.size(2) || to.size(1) != from.size(1)) {
      ThrowValueError("the Cache holds values of the shape " + to.Text() +
                      ", not [pages, page_size, " + std::to_string(from.size(2)) + ", " +
                      std::to_string(from.size(1)) + "] or the same without pages");
    }
    if (slot_values_->array.shape.rank == 0)
      ThrowValueError("slots is one number, not [..., tokens]");
  } else if (!std::equal(from.sizes, from.sizes + from.rank, to.sizes, to.sizes + to.rank)) {
    ThrowValueError("out has the shape " + to.Text() + ", and " + src().name + ' ' + from.Text());
  }
  const bool empty = std::count(from.sizes, from.sizes + from.rank, 0) != 0;
  for (const Array* array : {&src(), &dst()}) {
    const bool is_cache = has_cache() && array == &dst();
    if (array->stride(1) != 1 && array->shape.size(1) != 1 && !empty && !is_cache)
      ThrowValueError(std::string(array->name) + "'s last dimension is not contiguous");
  }
}

bool Operand::InPlace() const {
  return !dst_ ||
         (src().data == dst().data && src().type == dst().type && SameStrides(src(), dst()));
}

nb::object Operand::Finish() const {
  if (!result_is_new_) dst().MarkWritten();
  return result_;
}

}  // namespace simdrope::python
