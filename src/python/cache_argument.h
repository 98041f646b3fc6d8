// Converts a simdrope.Cache to the library's cache descriptor and slots.
#ifndef SIMDROPE_PYTHON_CACHE_ARGUMENT_H_
#define SIMDROPE_PYTHON_CACHE_ARGUMENT_H_

#include <optional>

#include "python/array.h"
#include "python/named_tuple.h"
#include "simdrope/simdrope.hpp"

namespace simdrope::python {

struct CacheFields {
  nb::handle tuple_class = ImportTupleClass("Cache");
  TupleField data{"Cache", "data"}, slots{"Cache", "slots"}, type{"Cache", "type"},
      scale{"Cache", "scale"}, hadamard{"Cache", "hadamard"};
};

inline bool IsCache(nb::handle object) { return IsTupleInstance<CacheFields>(object); }

// Describes the last four dimensions of `data` as [pages, page_size, heads, head_dim]. The caller
// checks the rank.
simdrope_cache_descriptor DescribeCacheArray(const ArrayView& data);

class CacheArgument {
 public:
  // `cache` must satisfy IsCache and outlive this. `usage` is kReadCache or kWriteCache.
  CacheArgument(nb::handle cache, const char* parameter_name, Array::Usage usage);

  // Cache.data, viewed as elements of the type that it stores.
  const Array& data() const { return data_; }
  // Null if Cache.slots is None.
  const Array* slot_values() const { return slot_values_ ? &slot_values_->array : nullptr; }

  // DescribeCacheArray of data(), with the Cache's scale and Hadamard transform.
  simdrope_cache_descriptor MakeDescriptor() const;

 private:
  nb::handle cache_;
  Array data_;
  std::optional<IndexArray> slot_values_;
};

// Describes the last two dimensions of `slot_values` as [batch, tokens].
inline simdrope_slots MakeSlots(const ArrayView& slot_values) {
  simdrope_slots slots = simdrope_make_slots(slot_values.data, slot_values.type,
                                             slot_values.shape.size(2), slot_values.shape.size(1));
  slots.batch_stride = slot_values.stride(2);
  slots.token_stride = slot_values.stride(1);
  return slots;
}

}  // namespace simdrope::python

#endif  // SIMDROPE_PYTHON_CACHE_ARGUMENT_H_
