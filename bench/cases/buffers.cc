#include "cases/buffers.h"

#include <hwy/base.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <new>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "cases/case.h"

namespace simdrope::bench {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr const char* kCacheBytesName = "bytes";

template <class T>
void FillRandom(char* data, size_t byte_count) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  const size_t pattern_bytes = std::min(byte_count, 4 * kPageBytes);
  std::generate_n(reinterpret_cast<T*>(data), pattern_bytes / sizeof(T),
                  [&] { return hwy::ConvertScalarTo<T>(uniform(random)); });
  for (size_t offset = pattern_bytes; offset < byte_count; offset += pattern_bytes) {
    std::memcpy(data + offset, data, std::min(pattern_bytes, byte_count - offset));
  }
}

struct FreeDeleter {
  void operator()(char* data) const { std::free(data); }
};

const char* GetTypeName(simdrope_type type) {
  if (IsCacheType(type)) return kCacheBytesName;
  return (type == SIMDROPE_F32 ? kF32 : type == SIMDROPE_F16 ? kF16 : kBF16).name;
}

void* (*get_buffer)(const char*, size_t) = GetLocalBuffer;

}  // namespace

void* GetLocalBuffer(const char* name, size_t byte_count) noexcept {
  static std::map<std::pair<std::string, size_t>, std::unique_ptr<char, FreeDeleter>> buffers;
  auto& buffer = buffers[{name, byte_count}];
  if (buffer) return buffer.get();
  buffer.reset(static_cast<char*>(std::aligned_alloc(kPageBytes, byte_count)));
  if (!buffer) return nullptr;
  const std::string_view type = std::strchr(name, ' ') + 1;
  if (type == kF32.name) FillRandom<float>(buffer.get(), byte_count);
  if (type == kF16.name) FillRandom<hwy::float16_t>(buffer.get(), byte_count);
  if (type == kBF16.name) FillRandom<hwy::bfloat16_t>(buffer.get(), byte_count);
  if (type == kCacheBytesName) std::memset(buffer.get(), 0, byte_count);
  return buffer.get();
}

void SetBufferProvider(void* (*provider)(const char* name, size_t byte_count)) {
  get_buffer = provider;
}

char* GetSharedBuffer(BufferRole role, simdrope_type type, int64_t element_count) {
  // Sizes are powers of two, so all buffers of one name total less than twice the largest.
  size_t byte_count = kPageBytes;
  while (byte_count < static_cast<size_t>(CountBytes(type, element_count))) byte_count *= 2;
  // The key is a string, because enum values may differ between revisions that share buffers.
  const char* roles[] = {"source ", "destination ", "table "};
  const std::string name = std::string(roles[static_cast<int>(role)]) + GetTypeName(type);
  void* buffer = get_buffer(name.c_str(), byte_count);
  if (buffer == nullptr) throw std::bad_alloc();
  return static_cast<char*>(buffer);
}

double ReadElement(const void* data, simdrope_type type, int64_t index) {
  if (type == SIMDROPE_F16) return hwy::F32FromF16(static_cast<const hwy::float16_t*>(data)[index]);
  if (type == SIMDROPE_F32) return static_cast<const float*>(data)[index];
  return hwy::F32FromBF16(static_cast<const hwy::bfloat16_t*>(data)[index]);
}

}  // namespace simdrope::bench
