// Attention's kernels in plain C++, with one lane. They multiply only with the cache itself.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include "attention/kernel_table.h"
#include "common/scalar/cache_codecs.h"
#include "common/scalar/elements.h"

namespace simdrope::attention {
namespace {

// Each decoder converts the first `element_count` elements of a row to fp32.
using Decoder = void(const char* row, size_t element_count, float* floats);

template <class T>
void DecodeElements(const char* row, size_t element_count, float* floats) {
  for (size_t i = 0; i < element_count; ++i)
    floats[i] = scalar::ReadElement(reinterpret_cast<const T*>(row)[i]);
}

template <CacheType kType>
void DecodeQuantized(const char* row, size_t element_count, float* floats) {
  if constexpr (HasBlocks(kType)) {
    for (size_t block = 0; block < element_count / kBlockElements; ++block)
      scalar::DecodeBlock<kType>(row + block * GetBlockBytes(kType),
                                 floats + block * kBlockElements);
  } else {
    for (size_t i = 0; i < element_count; ++i) floats[i] = scalar::DecodeByte<kType>(row[i]);
  }
}

// Calls visit(row, score, cache_row) for each key and each query row.
template <class Visit>
void ForEachScore(const DirectProduct& product, Decoder& decode, Visit visit) {
  float cache_row[SIMDROPE_MAX_ATTENTION_HEAD_DIM];
  for (size_t key = 0; key < product.cache.key_count; ++key) {
    for (size_t head = 0; head < product.head_count; ++head) {
      decode(product.cache.rows[key] + static_cast<ptrdiff_t>(head) * product.head_stride_bytes,
             product.cache.element_count, cache_row);
      for (size_t row = head * product.row_count; row < (head + 1) * product.row_count; ++row)
        visit(row, product.scores[row * kTileKeyCount + key], cache_row);
    }
  }
}

template <Decoder& kDecode>
void MultiplyKeys(const DirectProduct& product) {
  ForEachScore(product, kDecode, [&](size_t row, float& score, const float* key) {
    const float* query =
        static_cast<const float*>(product.queries.words) + row * product.queries.stride;
    score = 0;
    for (size_t i = 0; i < product.cache.element_count; ++i) score += query[i] * key[i];
  });
}

template <Decoder& kDecode>
void MultiplyValues(const DirectProduct& product) {
  ForEachScore(product, kDecode, [&](size_t row, float weight, const float* value) {
    float* output = product.outputs + row * product.output_stride;
    for (size_t i = 0; i < product.cache.element_count; ++i) output[i] += weight * value[i];
  });
}

template <Decoder& kDecode>
constexpr DirectKernels kDirectKernels = {MultiplyKeys<kDecode>, MultiplyValues<kDecode>};

// T is uint8_t for a boolean mask.
template <class T>
MaskSummary LoadMask(const void* mask, size_t key_count, float* biases, float* is_visible) {
  MaskSummary summary = {false, false};
  for (size_t key = 0; key < key_count; ++key) {
    const T value = static_cast<const T*>(mask)[key];
    if constexpr (std::is_same_v<T, uint8_t>) {
      biases[key] = value != 0 ? 0 : -INFINITY;
    } else {
      biases[key] = scalar::ReadElement(value);
    }
    summary.has_bias |= biases[key] != 0;
    if (biases[key] == -INFINITY) continue;
    summary.has_visible_key = true;
    if (is_visible != nullptr) is_visible[key] = 1;
  }
  return summary;
}

void Blend(float* dst, float dst_factor, const float* src, float src_factor, size_t element_count) {
  for (size_t i = 0; i < element_count; ++i)
    dst[i] = dst[i] * dst_factor + (src != nullptr ? src[i] * src_factor : 0);
}

bool AreFinite(const float* values, size_t element_count) {
  return std::all_of(values, values + element_count,
                     [](float value) { return std::isfinite(value); });
}

float AdjustScore(const SoftmaxRow& row, size_t key) {
  if (key < row.first_visible || key >= row.visible_end) return -INFINITY;
  const float bias = row.biases != nullptr ? row.biases[key] : 0;
  if (bias == -INFINITY) return bias;
  const float score =
      row.softcap != 0 ? row.softcap * std::tanh(row.scores[key] / row.softcap) : row.scores[key];
  return score - row.alibi_slope * std::fabs(static_cast<float>(key) - row.query_index) +
         bias * row.bias_scale;
}

float ComputeExp(float x) { return x < kMinExponent ? 0 : std::exp(x); }

void UpdateSoftmax(const SoftmaxRow& row) {
  float maximum = *row.maximum;
  for (size_t key = 0; key < row.key_count; ++key) {
    row.scores[key] = AdjustScore(row, key);
    maximum = std::max(maximum, row.scores[key]);
  }
  float tile_sum = 0;
  for (size_t key = 0; key < row.key_count; ++key) {
    row.scores[key] = ComputeExp(row.scores[key] - maximum);
    tile_sum += row.scores[key];
  }
  const float factor = ComputeExp(*row.maximum - maximum);
  Blend(row.output, factor, nullptr, 0, row.element_count);
  *row.sum = *row.sum * factor + tile_sum;
  *row.maximum = maximum;
}

size_t GetLaneCount() { return 1; }

}  // namespace

constexpr KernelTable kReferenceKernelTable = {
    GetLaneCount,
    {},
    {{kDirectKernels<DecodeElements<float>>, kDirectKernels<DecodeElements<scalar::F16>>,
      kDirectKernels<DecodeElements<scalar::BF16>>, kDirectKernels<DecodeQuantized<CacheType::kQ8>>,
      kDirectKernels<DecodeQuantized<CacheType::kQ4>>,
      kDirectKernels<DecodeQuantized<CacheType::kF8>>,
      kDirectKernels<DecodeQuantized<CacheType::kI8>>},
     nullptr,
     nullptr,
     nullptr},
    {},
    {LoadMask<float>, LoadMask<scalar::F16>, LoadMask<scalar::BF16>, LoadMask<uint8_t>},
    UpdateSoftmax,
    Blend,
    AreFinite};

}  // namespace simdrope::attention
