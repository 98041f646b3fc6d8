#include "python/cache_argument.h"

#include <string>
#include <string_view>

#include "python/option_names.h"

namespace simdrope::python {
namespace {

// Views a uint8 array as elements of `type`. In q8_0 and q4_0, each element is a whole block.
void ReinterpretBytes(ArrayView& view, simdrope_type type) {
  view.type = type;
  if (view.block_size() == 1) return;
  const int64_t block_bytes = simdrope_bytes_of(type, view.block_size());
  Shape& shape = view.shape;
  bool has_whole_blocks =
      shape.rank != 0 && view.stride(1) == 1 && shape.size(1) % block_bytes == 0;
  for (int i = 0; i + 1 < shape.rank; ++i)
    has_whole_blocks &= shape.sizes[i] == 1 || view.strides[i] % block_bytes == 0;
  if (!has_whole_blocks) {
    ThrowValueError(QuoteName(view.name) + " must consist of whole blocks of " +
                    std::to_string(block_bytes) +
                    " bytes, contiguous along its last dimension, but has shape " + shape.Format() +
                    " and strides " + view.FormatStrides());
  }
  for (int i = 0; i + 1 < shape.rank; ++i) view.strides[i] /= block_bytes;
  shape.sizes[shape.rank - 1] /= block_bytes;
  view.element_bytes = block_bytes;
}

}  // namespace

CacheArgument::CacheArgument(nb::handle cache, const char* parameter_name, Array::Usage usage)
    : cache_(cache),
      data_(GetField(cache, GetSingleton<CacheFields>().data), parameter_name, usage) {
  const auto& fields = GetSingleton<CacheFields>();
  const bool is_uint8 = data_.type == simdrope_type{};
  if (const auto type_name = ReadField<std::optional<std::string_view>>(cache, fields.type)) {
    const auto type = static_cast<simdrope_type>(
        SIMDROPE_Q8_0 +
        ParseOptionIndex("Cache.type", *type_name, {"q8_0", "q4_0", "fp8", "int8"}));
    if (is_uint8) {
      ReinterpretBytes(data_, type);
    } else if (type != data_.type) {
      ThrowTypeError("`Cache.data` must be uint8 if `Cache.type` is \"" + std::string(*type_name) +
                     "\", but has dtype " + data_.FormatDtype());
    }
  } else if (is_uint8) {
    ThrowTypeError(
        "`Cache.type` must name the stored type, such as \"q8_0\", if `Cache.data` is uint8, but "
        "is None");
  }
  const nb::handle slots = GetField(cache, fields.slots);
  if (!slots.is_none()) slot_values_.emplace(slots, "slots");
}

simdrope_cache_descriptor DescribeCacheArray(const ArrayView& data) {
  const Shape& shape = data.shape;
  simdrope_cache_descriptor descriptor =
      simdrope_describe_cache(data.data, data.type, shape.size(4), shape.size(3), shape.size(2),
                              shape.size(1) * data.block_size(), 0);
  const simdrope_strides strides = data.GetValueStrides();
  descriptor.page_stride = strides.batch;
  descriptor.token_stride = strides.token;
  descriptor.head_stride = strides.head;
  if (shape.size(1) != 1) descriptor.element_stride = data.stride(1);
  return descriptor;
}

simdrope_cache_descriptor CacheArgument::MakeDescriptor() const {
  const auto& fields = GetSingleton<CacheFields>();
  simdrope_cache_descriptor descriptor = DescribeCacheArray(data_);
  descriptor.hadamard = ReadOptionalField<int>(cache_, fields.hadamard);
  descriptor.scale = ReadOptionalField<float>(cache_, fields.scale);
  return descriptor;
}

}  // namespace simdrope::python
