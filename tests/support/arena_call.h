// A call whose arrays are all in one small arena, and whose fields can be set to arbitrary values.
#ifndef SIMDROPE_TESTS_SUPPORT_ARENA_CALL_H_
#define SIMDROPE_TESTS_SUPPORT_ARENA_CALL_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "simdrope/simdrope.hpp"

namespace simdrope::test {

class ArenaCall {
 public:
  enum Entry { kApply, kApplyTable, kShift, kFillTable, kEntryCount };
  static constexpr int64_t kArenaBytes = 1 << 13;

  // Makes a valid call. The first 1024 bytes of the arena hold the positions and slots, and the
  // other bytes are nonzero.
  explicit ArenaCall(Entry entry) : entry_(entry), arena_(kArenaBytes) {
    for (size_t i = 1024; i < arena_.size(); ++i) arena_[i] = static_cast<char>(0x30 + i % 13);
    char* base = arena_.data();
    positions = simdrope_coordinates(base, SIMDROPE_I64, 2, 3);
    positions.axis_stride = 0;
    const int32_t slot_values[] = {6, 0, -1, 3, 7, 2};
    std::memcpy(base + 512, slot_values, sizeof slot_values);
    slots = simdrope_batched_slots(base + 512, SIMDROPE_I32, 2, 3, 2, 4);
    norm = simdrope_layer_norm(base + 1024, base + 1536, SIMDROPE_F16, 20, 1e-6);
    table = simdrope_table_doubled(base + 2048, base + 2560, SIMDROPE_BF16, 3, 4);
    table.batch_stride = 24;
    tensors[1] = simdrope_packed(base + 3072, SIMDROPE_F32, 2, 3, 3, 10, 1, 2);
    tensors[0] = simdrope_into(tensors[1], base + 4096, SIMDROPE_F32);
    tensors[1] = simdrope_into_cache(tensors[1], base + 6144, SIMDROPE_F16, &slots);
    options = Part(0, 1);
    if (entry == kApplyTable) options.table = &table;
    if (entry != kShift) {
      tensors[0].norm = &norm;
      return;
    }
    base[0] = 5;
    tensors[1] = simdrope_cache(base + 6144, SIMDROPE_F16, &slots, 2, 10);
  }

  // Gives the cache another valid format, with heads of 32. It is transposed if the type allows.
  void SetCacheFormat(simdrope_type type, bool transposed) {
    char* base = arena_.data();
    transposed = transposed && type != SIMDROPE_Q8_0 && type != SIMDROPE_Q4_0;
    const Tensor source = simdrope_batched(base + 5120, SIMDROPE_F16, 2, 3, 2, 32);
    tensors[1] = entry_ == kShift
                     ? (transposed ? simdrope_transposed_cache : simdrope_cache)(base + 6144, type,
                                                                                 &slots, 2, 32)
                     : (transposed ? simdrope_into_transposed_cache : simdrope_into_cache)(
                           source, base + 6144, type, &slots);
    tensors[0].hadamard = 0;
    tensors[1].hadamard = 32;
    if (type == SIMDROPE_I8) tensors[1].dst_format.scale = 0.25F;
  }

  ArenaCall(const ArenaCall&) = delete;
  ArenaCall& operator=(const ArenaCall&) = delete;

  struct Field {
    std::string name;
    void* address;
    size_t byte_count;
    bool is_arena_pointer;  // points into the arena
  };

  // Returns every field except the pointers to other structs.
  std::vector<Field> ListFields() {
    std::vector<Field> fields;
    const auto add_field = [&](const char* name, auto& field) {
      fields.push_back({name, static_cast<void*>(&field), sizeof field,
                        std::is_pointer_v<std::decay_t<decltype(field)>>});
    };
#define SIMDROPE_ADD_FIELD(field) add_field(#field, field)
    for (Tensor& tensor : tensors) {
      SIMDROPE_ADD_FIELD(tensor.size), SIMDROPE_ADD_FIELD(tensor.heads),
          SIMDROPE_ADD_FIELD(tensor.head_dim), SIMDROPE_ADD_FIELD(tensor.rotary_offset);
      SIMDROPE_ADD_FIELD(tensor.src), SIMDROPE_ADD_FIELD(tensor.dst),
          SIMDROPE_ADD_FIELD(tensor.src_type), SIMDROPE_ADD_FIELD(tensor.dst_type);
      SIMDROPE_ADD_FIELD(tensor.scale), SIMDROPE_ADD_FIELD(tensor.rotate),
          SIMDROPE_ADD_FIELD(tensor.hadamard);
      SIMDROPE_ADD_FIELD(tensor.cache_scale), SIMDROPE_ADD_FIELD(tensor.dst_element_stride);
      SIMDROPE_ADD_FIELD(tensor.batch), SIMDROPE_ADD_FIELD(tensor.tokens),
          SIMDROPE_ADD_FIELD(tensor.first_head), SIMDROPE_ADD_FIELD(tensor.all_heads);
      simdrope_dst_format& format = tensor.dst_format;
      SIMDROPE_ADD_FIELD(format.page_count), SIMDROPE_ADD_FIELD(format.page_size);
      SIMDROPE_ADD_FIELD(format.head_count), SIMDROPE_ADD_FIELD(format.head_dim);
      SIMDROPE_ADD_FIELD(format.scale), SIMDROPE_ADD_FIELD(format.hadamard);
      for (simdrope_strides* strides : {&tensor.src_strides, &tensor.dst_strides}) {
        SIMDROPE_ADD_FIELD(strides->batch), SIMDROPE_ADD_FIELD(strides->token),
            SIMDROPE_ADD_FIELD(strides->head);
      }
    }
    SIMDROPE_ADD_FIELD(positions.size), SIMDROPE_ADD_FIELD(positions.batch),
        SIMDROPE_ADD_FIELD(positions.tokens), SIMDROPE_ADD_FIELD(positions.kind);
    SIMDROPE_ADD_FIELD(positions.type), SIMDROPE_ADD_FIELD(positions.start),
        SIMDROPE_ADD_FIELD(positions.values);
    SIMDROPE_ADD_FIELD(positions.batch_stride), SIMDROPE_ADD_FIELD(positions.token_stride),
        SIMDROPE_ADD_FIELD(positions.axis_stride);
    SIMDROPE_ADD_FIELD(options.size), SIMDROPE_ADD_FIELD(options.part),
        SIMDROPE_ADD_FIELD(options.parts), SIMDROPE_ADD_FIELD(options.direction),
        SIMDROPE_ADD_FIELD(options.check_only), SIMDROPE_ADD_FIELD(options.keep_in_cache);
    SIMDROPE_ADD_FIELD(table.size), SIMDROPE_ADD_FIELD(table.cos), SIMDROPE_ADD_FIELD(table.sin),
        SIMDROPE_ADD_FIELD(table.type), SIMDROPE_ADD_FIELD(table.rows),
        SIMDROPE_ADD_FIELD(table.pairs);
    SIMDROPE_ADD_FIELD(table.batch_stride), SIMDROPE_ADD_FIELD(table.row_stride),
        SIMDROPE_ADD_FIELD(table.element_stride), SIMDROPE_ADD_FIELD(table.repeat_offset);
    SIMDROPE_ADD_FIELD(norm.size), SIMDROPE_ADD_FIELD(norm.epsilon),
        SIMDROPE_ADD_FIELD(norm.weights), SIMDROPE_ADD_FIELD(norm.type),
        SIMDROPE_ADD_FIELD(norm.add_one);
    SIMDROPE_ADD_FIELD(norm.biases), SIMDROPE_ADD_FIELD(norm.count), SIMDROPE_ADD_FIELD(norm.kind),
        SIMDROPE_ADD_FIELD(norm.after_rotation);
    SIMDROPE_ADD_FIELD(slots.size), SIMDROPE_ADD_FIELD(slots.values),
        SIMDROPE_ADD_FIELD(slots.type), SIMDROPE_ADD_FIELD(slots.batch_stride);
    SIMDROPE_ADD_FIELD(slots.token_stride), SIMDROPE_ADD_FIELD(slots.batch),
        SIMDROPE_ADD_FIELD(slots.tokens);
#undef SIMDROPE_ADD_FIELD
    return fields;
  }

  // For a pointer field, a negative `value` gives null, and any other is an offset into the arena.
  void Set(const Field& field, int64_t value) {
    const char* pointer = value < 0 ? nullptr : arena_.data() + value % kArenaBytes;
    std::memcpy(field.address, field.is_arena_pointer ? static_cast<const void*>(&pointer) : &value,
                field.byte_count);
  }

  Status Run(const Plan& plan) const {
    if (entry_ == kFillTable) return plan.FillTable(table, positions, options);
    return entry_ == kShift ? plan.Shift(tensors, 2, positions, options)
                            : plan.Apply(tensors, 2, positions, options);
  }

  std::vector<char>& arena() { return arena_; }

  Tensor tensors[2];
  Positions positions;
  Options options;
  Table table;
  Norm norm;
  Slots slots;

 private:
  Entry entry_;
  std::vector<char> arena_;
};

}  // namespace simdrope::test

#endif  // SIMDROPE_TESTS_SUPPORT_ARENA_CALL_H_
