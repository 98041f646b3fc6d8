// Checks a layer: its shape, its caches, its arrays and their overlap.
#include <cmath>

#include "attention/checks.h"
#include "common/cache_checks.h"
#include "common/enum_checks.h"

namespace simdrope::attention {
namespace {

bool CheckEqual(const char* name, int64_t actual, const char* other_name, int64_t expected,
                ErrorContext& error_context) {
  return actual == expected || SIMDROPE_INVALID_ARGUMENT_ERROR(
                                   error_context, "layer.%s is %" PRId64 ", but %s is %" PRId64,
                                   name, actual, other_name, expected);
}

bool CheckPreparedShape(const simdrope_attention& layer, const Workspace& workspace,
                        ErrorContext& error_context) {
  const LayerShape& shape = workspace.shape;
  const auto check = [&](const char* name, int64_t actual, int64_t prepared) {
    return actual == prepared ||
           SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           "layer.%s is %" PRId64
                                           ", but the workspace was prepared for %" PRId64
                                           ". Prepare it for each shape of layer",
                                           name, actual, prepared);
  };
  const bool has_page_table =
      workspace.key_lookup == KeyLookup::kPageTable && workspace.extents.max_key_count != 0;
  return check("query.head_count", layer.query.head_count, shape.head_count) &&
         check("keys.head_count", layer.keys.head_count, shape.kv_head_count) &&
         check("keys.head_dim", layer.keys.head_dim, shape.head_dim) &&
         check("values.head_dim", layer.values.head_dim, shape.value_head_dim) &&
         (!has_page_table ||
          (check("keys.page_size", layer.keys.page_size, workspace.keys_per_entry) &&
           check("values.page_size", layer.values.page_size, workspace.keys_per_entry)));
}

bool CheckCacheFormat(const simdrope_cache_descriptor& cache, ErrorContext& error_context) {
  if (!CheckTensorType(".type", cache.type, error_context) ||
      !CheckHadamardSize(".hadamard", cache.hadamard, cache.head_dim, error_context) ||
      !CheckScaleValue(".scale", cache.scale, cache.type, error_context)) {
    return false;
  }
  if (cache.type == SIMDROPE_I8 && cache.scale == SIMDROPE_UNSTATED)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        ".scale is not stated, and SIMDROPE_I8 has no default. Set it to the store's scale");
  if (IsCacheType(cache.type) && cache.hadamard == SIMDROPE_UNSTATED &&
      cache.head_dim % kMinHadamardSize == 0)
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context, ".hadamard is not stated. Set it to the store's value, 0 for none");
  if (!HasBlocks(cache.type)) return true;
  if (cache.element_stride != 1) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           ".element_stride is %" PRId64
                                           ", which would split the blocks of %s; it must be 1",
                                           cache.element_stride, EnumName(cache.type).c_str());
  }
  return CheckBlockMultiple("head_dim", cache.head_dim, cache.type, error_context) &&
         CheckBlockMultiple("head_stride", cache.head_stride, cache.type, error_context) &&
         CheckBlockMultiple("token_stride", cache.token_stride, cache.type, error_context) &&
         CheckBlockMultiple("page_stride", cache.page_stride, cache.type, error_context);
}

bool CheckCacheSize(const simdrope_cache_descriptor& cache, const Workspace& workspace,
                    ErrorContext& error_context) {
  const BatchExtents& extents = workspace.extents;
  if (extents.max_key_count == 0) return true;
  const auto check_minimum = [&](const char* name, int64_t count, int64_t minimum,
                                 const char* reason) {
    return count >= minimum || SIMDROPE_INVALID_ARGUMENT_ERROR(
                                   error_context, ".%s is %" PRId64 ", but %s needs %" PRId64, name,
                                   count, reason, minimum);
  };
  if (workspace.key_lookup == KeyLookup::kPageTable)
    return check_minimum("page_count", cache.page_count, extents.max_entry + 1, "batch.page_table");
  if (workspace.key_lookup == KeyLookup::kSlots)
    return check_minimum("page_count * page_size", CountCacheRows(cache), extents.max_entry + 1,
                         "batch.key_slots");
  return check_minimum("page_count", cache.page_count, extents.sequence_count,
                       "a batch with no page table, which has a page for each sequence,") &&
         check_minimum("page_size", cache.page_size, extents.max_key_count,
                       "the longest sequence, which has no page table,");
}

bool CheckCache(const char* name, const simdrope_cache_descriptor& cache,
                const Workspace& workspace, ErrorContext& error_context) {
  return (CheckCacheFormat(cache, error_context) &&
          CheckCacheSize(cache, workspace, error_context)) ||
         SIMDROPE_PREPEND_ERROR(error_context, "%s", name);
}

bool CheckTokenCounts(const simdrope_attention& layer, const Workspace& workspace,
                      ErrorContext& error_context) {
  const BatchExtents& extents = workspace.extents;
  const simdrope_head_array& query = layer.query;
  if (query.sequence_count == 1 && extents.sequence_count != 1) {
    if (!CheckEqual("query.token_count", query.token_count, "the sum of the batch's query counts",
                    extents.token_count, error_context))
      return false;
    const simdrope_mask& mask = workspace.mask;
    if (mask.sequence_count == 1 && mask.token_count == extents.token_count &&
        mask.token_count > extents.max_query_count) {
      return SIMDROPE_INVALID_ARGUMENT_ERROR(
          error_context,
          "batch.mask.token_count is %" PRId64
          ", the total of all sequences, but each sequence's tokens start at row 0 of a mask. "
          "Give the mask a sequence dimension, with %" PRId64 " tokens",
          mask.token_count, extents.max_query_count);
    }
  } else if (!CheckEqual("query.sequence_count", query.sequence_count, "batch.sequence_count",
                         extents.sequence_count, error_context)) {
    return false;
  } else if (extents.sequence_count != 0 &&
             (extents.is_ragged ? query.token_count < extents.max_query_count
                                : query.token_count != extents.max_query_count)) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                           "layer.query.token_count is %" PRId64
                                           ", but a sequence has %" PRId64 " queries",
                                           query.token_count, extents.max_query_count);
  }
  const simdrope_head_array& output = layer.output;
  return CheckEqual("output.sequence_count", output.sequence_count, "query.sequence_count",
                    query.sequence_count, error_context) &&
         CheckEqual("output.token_count", output.token_count, "query.token_count",
                    query.token_count, error_context) &&
         CheckEqual("output.head_count", output.head_count, "query.head_count", query.head_count,
                    error_context) &&
         CheckEqual("output.head_dim", output.head_dim, "values.head_dim", layer.values.head_dim,
                    error_context);
}

bool CheckScalars(const simdrope_attention& layer, ErrorContext& error_context) {
  if (!std::isfinite(layer.scale))
    return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context, "layer.scale is %g; it must be finite",
                                           double{layer.scale});
  return layer.softcap == 0 || (layer.softcap >= 1e-30F && layer.softcap <= 1e30F) ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(
             error_context, "layer.softcap is %g; it must be from 1e-30 to 1e30, or 0 for none",
             double{layer.softcap});
}

bool CheckPlan(const simdrope_attention& layer, ErrorContext& error_context) {
  if (layer.plan == nullptr) {
    return SIMDROPE_INVALID_ARGUMENT_ERROR(
        error_context,
        "layer.plan is null, but the batch has segments. Set it to the plan that rotated the keys. "
        "A layer without RoPE needs a batch without segments");
  }
  const int64_t rotary_dim = simdrope_plan_rotary_dim(layer.plan);
  return (layer.rotary_offset >= 0 && layer.rotary_offset <= layer.keys.head_dim - rotary_dim) ||
         SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                         "layer.rotary_offset is %" PRId64
                                         " and the plan's rotary_dim is %" PRId64
                                         ", which is outside keys.head_dim (%" PRId64 ")",
                                         layer.rotary_offset, rotary_dim, layer.keys.head_dim);
}

StridedArray MakeStridedArray(const simdrope_head_array& array) {
  return {array.data,
          GetValueBytes(array.type),
          array.head_dim,
          {{array.head_count, array.head_stride},
           {array.token_count, array.token_stride},
           {array.sequence_count, array.sequence_stride}}};
}

StridedArray MakeStridedArray(const simdrope_cache_descriptor& cache) {
  const auto count_values = [&](int64_t element_count) {
    return HasBlocks(cache.type) ? element_count / int64_t{kBlockElements} : element_count;
  };
  return {cache.data,
          GetValueBytes(cache.type),
          count_values(cache.head_dim),
          {{cache.head_count, count_values(cache.head_stride)},
           {cache.page_size, count_values(cache.token_stride)},
           {cache.page_count, count_values(cache.page_stride)}},
          cache.element_stride};
}

bool IsInPlace(const simdrope_head_array& query, const simdrope_head_array& output) {
  return query.data == output.data && query.type == output.type &&
         query.head_dim == output.head_dim &&
         (query.sequence_count == 1 || query.sequence_stride == output.sequence_stride) &&
         (query.token_count == 1 || query.token_stride == output.token_stride) &&
         (query.head_count == 1 || query.head_stride == output.head_stride);
}

// Checks each array's address range, and that it shares no byte with an array that is written.
// Arrays that are written must be added first.
class ArrayChecker {
 public:
  explicit ArrayChecker(ErrorContext& error_context) : error_context_(error_context) {}

  bool AddRead(const char* name, const StridedArray& array) {
    ArrayBounds bounds = {};
    return Check(name, array, bounds);
  }

  bool AddWritten(const char* name, const StridedArray& array) {
    ArrayBounds bounds = {};
    if (!Check(name, array, bounds)) return false;
    written_[written_count_++] = {name, array, bounds};
    const Overlap overlap = FindOverlap(array, bounds);
    return overlap == Overlap::kNone ||
           SIMDROPE_INVALID_ARGUMENT_ERROR(error_context_, "%s %s itself", name,
                                           DescribeOverlap(overlap));
  }

 private:
  struct WrittenArray {
    const char* name;
    StridedArray array;
    Extent extent;
  };

  bool Check(const char* name, const StridedArray& array, ArrayBounds& bounds) const {
    if (!CheckArray(name, array, bounds, error_context_)) return false;
    for (const WrittenArray* written = written_; written != written_ + written_count_; ++written) {
      if (AreDisjoint(written->extent, bounds)) continue;
      const Overlap overlap = SearchOverlap(MakeRegion(written->array), MakeRegion(array));
      if (overlap != Overlap::kNone)
        return SIMDROPE_INVALID_ARGUMENT_ERROR(error_context_, "%s %s %s", written->name,
                                               DescribeOverlap(overlap), name);
    }
    return true;
  }

  ErrorContext& error_context_;
  WrittenArray written_[3];  // the workspace, the output and the log-sum-exp
  size_t written_count_ = 0;
};

bool CheckArrays(const simdrope_attention& layer, const Workspace& workspace,
                 ErrorContext& error_context) {
  ArrayChecker checker(error_context);
  if (!checker.AddWritten(
          "the workspace",
          MakeDenseArray(&workspace, 1, static_cast<int64_t>(workspace.byte_count))) ||
      !checker.AddWritten("layer.output.data", MakeStridedArray(layer.output))) {
    return false;
  }
  // The output does not overlap itself, so these products cannot overflow.
  const int64_t token_count = layer.query.sequence_count * layer.query.token_count;
  const int64_t head_count = layer.query.head_count;
  const auto add_floats = [&](const char* name, const float* data, int64_t count) {
    return data == nullptr || checker.AddRead(name, MakeDenseArray(data, sizeof(float), count));
  };
  return (layer.log_sum_exp == nullptr ||
          checker.AddWritten("layer.log_sum_exp", MakeDenseArray(layer.log_sum_exp, sizeof(float),
                                                                 token_count * head_count))) &&
         (IsInPlace(layer.query, layer.output) ||
          checker.AddRead("layer.query.data", MakeStridedArray(layer.query))) &&
         add_floats("layer.token_scales", layer.token_scales, token_count) &&
         add_floats("layer.mask_scales", layer.mask_scales, head_count) &&
         add_floats("layer.sinks", layer.sinks, head_count) &&
         add_floats("layer.alibi_slopes", layer.alibi_slopes, head_count) &&
         (workspace.extents.max_key_count == 0 ||
          (checker.AddRead("layer.keys.data", MakeStridedArray(layer.keys)) &&
           checker.AddRead("layer.values.data", MakeStridedArray(layer.values)) &&
           (workspace.mask.data == nullptr ||
            checker.AddRead("batch.mask.data", attention::MakeStridedArray(workspace.mask)))));
}

}  // namespace

bool CheckLayerShape(const simdrope_attention* layer, ErrorContext& error_context) {
  if (!CheckStruct(layer, "layer", "simdrope_make_attention", error_context) ||
      !CheckStruct(&layer->query, "layer.query", "simdrope_describe_heads", error_context) ||
      !CheckStruct(&layer->keys, "layer.keys", "simdrope_describe_cache", error_context) ||
      !CheckStruct(&layer->values, "layer.values", "simdrope_describe_cache", error_context)) {
    return false;
  }
  const LayerShape shape = GetLayerShape(*layer);
  return CheckCount("layer.query.head_count", shape.head_count, 1, SIMDROPE_MAX_ATTENTION_HEADS,
                    error_context) &&
         CheckCount("layer.keys.head_count", shape.kv_head_count, 1, SIMDROPE_MAX_ATTENTION_HEADS,
                    error_context) &&
         CheckCount("layer.keys.head_dim", shape.head_dim, 1, SIMDROPE_MAX_ATTENTION_HEAD_DIM,
                    error_context) &&
         CheckCount("layer.values.head_dim", shape.value_head_dim, 1,
                    SIMDROPE_MAX_ATTENTION_HEAD_DIM, error_context) &&
         CheckCount("layer.keys.page_count", layer->keys.page_count, 0, INT64_MAX, error_context) &&
         CheckCount("layer.keys.page_size", layer->keys.page_size, 0, INT64_MAX, error_context) &&
         CheckCount("layer.values.page_count", layer->values.page_count, 0, INT64_MAX,
                    error_context) &&
         CheckCount("layer.values.page_size", layer->values.page_size, 0, INT64_MAX,
                    error_context) &&
         CheckEqual("query.head_dim", layer->query.head_dim, "keys.head_dim", shape.head_dim,
                    error_context) &&
         CheckEqual("values.head_count", layer->values.head_count, "keys.head_count",
                    shape.kv_head_count, error_context) &&
         (shape.head_count % shape.kv_head_count == 0 ||
          SIMDROPE_INVALID_ARGUMENT_ERROR(error_context,
                                          "layer.query.head_count is %" PRId64
                                          ", which is not a multiple of keys.head_count (%" PRId64
                                          ")",
                                          shape.head_count, shape.kv_head_count));
}

bool CheckLayer(const simdrope_attention* layer, const Workspace& workspace,
                ErrorContext& error_context) {
  return CheckLayerShape(layer, error_context) &&
         CheckPreparedShape(*layer, workspace, error_context) &&
         CheckStruct(&layer->output, "layer.output", "simdrope_describe_heads", error_context) &&
         CheckElementType("layer.query.type", layer->query.type, error_context) &&
         CheckElementType("layer.output.type", layer->output.type, error_context) &&
         CheckTokenCounts(*layer, workspace, error_context) &&
         CheckScalars(*layer, error_context) &&
         (!workspace.needs_plan || CheckPlan(*layer, error_context)) &&
         CheckCache("layer.keys", layer->keys, workspace, error_context) &&
         CheckCache("layer.values", layer->values, workspace, error_context) &&
         (workspace.extents.token_count == 0 || CheckArrays(*layer, workspace, error_context));
}

}  // namespace simdrope::attention
