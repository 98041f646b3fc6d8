// Sets fields of a valid call to arbitrary values. A failed or check_only call must write nothing,
// and no call may access memory outside its arrays.
#include <fuzzer/FuzzedDataProvider.h>

#include <cmath>
#include <cstdlib>
#include <utility>

#include "support/arena_call.h"

namespace simdrope::test {
namespace {

constexpr int kPairCount = 4;

// The library cannot know how much memory a caller has. So a call is safe to run only if each array
// either lies in the arena or is too large for any address space.
class BoundsChecker {
 public:
  explicit BoundsChecker(const std::vector<char>& arena) : arena_(arena.data()) {}

  void AddArray(const void* data, simdrope_type type, int64_t width,
                std::initializer_list<std::pair<int64_t, int64_t>> dimensions,
                int64_t element_offset = 0) {
    if (data == nullptr) return;
    const long double element_bytes =
        type == SIMDROPE_I64 || type == SIMDROPE_F64 ? 8
        : type == SIMDROPE_I32                       ? 4
                               : static_cast<long double>(simdrope_bytes_of(type, 32)) / 32;
    long double low = static_cast<long double>(static_cast<const char*>(data) - arena_) +
                      element_bytes * static_cast<long double>(element_offset);
    long double high = low + element_bytes * static_cast<long double>(width);
    for (const auto& [count, stride] : dimensions) {
      const long double extent = count > 1 ? element_bytes * static_cast<long double>(count - 1) *
                                                 static_cast<long double>(stride)
                                           : 0;
      (extent < 0 ? low : high) += extent;
      if (count > ArenaCall::kArenaBytes && stride == 0) is_safe_ = false;  // valid, but slow
    }
    if ((low < 0 || high > ArenaCall::kArenaBytes) && high - low < 0x1p61L) is_safe_ = false;
  }
  bool is_safe() const { return is_safe_; }

 private:
  const char* arena_;
  bool is_safe_ = true;
};

bool IsSafeToRun(ArenaCall& call, ArenaCall::Entry entry) {
  BoundsChecker arrays(call.arena());
  const Positions& positions = call.positions;
  const Slots& slots = call.slots;
  const Table& table = call.table;
  arrays.AddArray(
      positions.values, positions.type, 1,
      {{2, positions.axis_stride},
       {positions.batch, positions.batch_stride},
       {positions.kind == SIMDROPE_IDS ? positions.tokens : 1, positions.token_stride}});
  arrays.AddArray(slots.values, slots.type, 1,
                  {{positions.batch, slots.batch_stride}, {positions.tokens, slots.token_stride}});
  for (const void* data : {call.norm.weights, call.norm.biases})
    arrays.AddArray(data, call.norm.type, std::max(call.norm.count, call.tensors[0].head_dim), {});
  for (const void* data : {table.cos, table.sin}) {
    for (const int64_t element_offset : {int64_t{0}, table.repeat_offset}) {
      const int64_t row_count = entry == ArenaCall::kFillTable ? positions.tokens : table.rows;
      arrays.AddArray(data, table.type, 1,
                      {{positions.batch, table.batch_stride},
                       {row_count, table.row_stride},
                       {kPairCount, table.element_stride}},
                      element_offset);
    }
  }
  for (const Tensor& tensor : call.tensors) {
    const bool cached = tensor.slots != nullptr;
    const bool src_cached = cached && entry == ArenaCall::kShift;
    arrays.AddArray(
        tensor.src, tensor.src_type, tensor.head_dim,
        {{src_cached ? tensor.dst_format.page_count : positions.batch, tensor.src_strides.batch},
         {src_cached ? tensor.dst_format.page_size : positions.tokens, tensor.src_strides.token},
         {tensor.heads, tensor.src_strides.head}});
    const bool strided = tensor.dst_element_stride != 1;
    arrays.AddArray(
        tensor.dst, tensor.dst_type, strided ? 1 : tensor.head_dim,
        {{strided ? tensor.head_dim : 1, tensor.dst_element_stride},
         {cached ? tensor.dst_format.page_count : positions.batch, tensor.dst_strides.batch},
         {cached ? tensor.dst_format.page_size : positions.tokens, tensor.dst_strides.token},
         {tensor.heads, tensor.dst_strides.head}});
  }
  return arrays.is_safe();
}

void FuzzCall(FuzzedDataProvider& input) {
  static const std::vector<const char*> kIsas = AvailableIsas();
  const Axes axes = simdrope_axes_of(SIMDROPE_BLOCKS, 1, kPairCount - 1, 0, 0);
  Settings settings =
      simdrope_settings_of(2 * kPairCount, input.ConsumeBool() ? kHalf : kInterleaved, 100);
  settings.axes = &axes;
  settings.max_length = input.ConsumeIntegral<uint8_t>();
  settings.isa = kIsas[input.ConsumeIntegralInRange<size_t>(0, kIsas.size() - 1)];
  const auto entry =
      static_cast<ArenaCall::Entry>(input.ConsumeIntegralInRange(0, ArenaCall::kEntryCount - 1));
  ArenaCall call(entry);
  if (input.ConsumeBool()) {
    const simdrope_type type = input.PickValueInArray(
        {SIMDROPE_F32, SIMDROPE_BF16, SIMDROPE_Q8_0, SIMDROPE_Q4_0, SIMDROPE_F8_E4M3, SIMDROPE_I8});
    call.SetCacheFormat(type, input.ConsumeBool());
  }
  const std::vector<ArenaCall::Field> fields = call.ListFields();
  while (input.remaining_bytes() != 0) {
    const auto index = input.ConsumeIntegralInRange<size_t>(0, fields.size());
    const int64_t value =
        input.ConsumeBool() ? input.ConsumeIntegral<int8_t>() : input.ConsumeIntegral<int64_t>();
    if (index < fields.size() && input.ConsumeBool()) {
      // A count that several structs repeat passes the checks only if all of its copies change.
      const auto get_member_name = [](const std::string& name) {
        return name.substr(name.rfind('.') + 1);
      };
      for (const ArenaCall::Field& field : fields) {
        if (get_member_name(field.name) == get_member_name(fields[index].name))
          call.Set(field, value);
      }
    } else if (index < fields.size()) {
      call.Set(fields[index], value);
    } else {
      std::memcpy(&call.arena()[4 * input.ConsumeIntegral<uint8_t>()], &value, sizeof value);
    }
  }
  if (!IsSafeToRun(call, entry)) return;
  const std::vector<char> original = call.arena();
  const Status status = call.Run(Plan(settings));
  if ((!status.ok() || call.options.check_only != 0) && call.arena() != original) std::abort();
  if (!status.ok() && *status.message() == '\0') std::abort();
}

}  // namespace
}  // namespace simdrope::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  simdrope::test::FuzzCall(input);
  return 0;
}
