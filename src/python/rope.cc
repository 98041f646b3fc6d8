#include "python/rope.h"

#include <cstdlib>
#include <map>
#include <tuple>

#include "python/call.h"

namespace simdrope::python {
namespace {

Plan PlanOf(Settings settings, const Name& isa) {
  settings.isa = isa ? isa->c_str() : nullptr;
  Plan plan(settings);
  Check(plan.status());
  return plan;
}

Options OptionsFor(std::string_view direction) {
  Options options;
  options.direction = static_cast<Direction>(
      kForward + IndexOfName("direction", direction, {"forward", "inverse", "transpose"}));
  return options;
}

// Says where the rotary slice starts. MLA's keys are often that slice alone.
void FitTo(const Rope& rope, Operand& operand) {
  Tensor& tensor = operand.tensor;
  if (tensor.rotate == 0 || (rope.rotary_offset != 0 && tensor.head_dim == rope.plan.rotary_dim()))
    return;
  tensor.rotary_offset = rope.rotary_offset;
  if (tensor.head_dim == rope.head_dim) return;
  ThrowValueError(std::string(operand.src().name) + " has the shape " + operand.src().shape.Text() +
                  ", not [..., tokens, heads, " + std::to_string(rope.head_dim) + "]");
}

// A Python integer, or any object that converts to one exactly, such as a 0-d integer tensor.
bool TryReadInteger(nb::handle object, int64_t& value) {
  if (nb::try_cast(object, value, /*convert=*/false)) return true;
  const nb::object integer = nb::steal(PyNumber_Index(object.ptr()));
  if (!integer.is_valid()) PyErr_Clear();
  return integer.is_valid() && nb::try_cast(integer, value);
}

int64_t ReadOffset(nb::handle offset) {
  int64_t value = 0;
  if (TryReadInteger(offset, value)) return value;
  ThrowTypeError(std::string("offset is ") + nb::repr(offset).c_str() +
                 ", not an integer in int64's range. For fractional positions, or different ones "
                 "in each sequence, pass positions");
}

void SetTokens(Call& call, int64_t offset, nb::handle positions, std::optional<IndexArray>& ids) {
  call.SetStart(SIMDROPE_START, offset);
  if (positions.is_none()) return;
  if (offset != 0) ThrowValueError("give offset or positions, not both");
  call.SetPositions(ids.emplace(positions, "positions").array);
}

struct TableArrays {
  template <class... How>
  TableArrays(nb::handle cos_object, nb::handle sin_object, std::optional<int64_t> rotary_dim,
              simdrope_pairing pairing, TableLayoutName layout, How... how)
      : cos(cos_object, "cos", how...), sin(sin_object, "sin", how...) {
    if (cos.shape.rank < 2)
      ThrowValueError("cos has the shape " + cos.shape.Text() + ", not [..., rows, pairs]");
    RequireTable(cos, sin);
    columns = SelectColumns(cos, sin, rotary_dim, pairing, layout);
  }

  // The call's positions must have been set.
  void AttachTo(Call& call) const {
    CheckDoubledRows(cos, sin, columns, call.GetRowSelection());
    call.SetTable(cos, sin, columns);
  }

  Array cos, sin;
  TableColumns columns;
};

// The operands of an apply_all.
class OperandList {
 public:
  explicit OperandList(const std::vector<nb::tuple>& operands) : count_(operands.size()) {
    if (count_ == 0 || count_ > SIMDROPE_MAX_TENSORS)
      ThrowValueError("there are " + std::to_string(count_) + " operands; a call takes 1 to " +
                      std::to_string(SIMDROPE_MAX_TENSORS));
    for (size_t i = 0; i < count_; ++i) operands_[i] = &storage_[i].emplace(operands[i]);
  }

  Operand* const* begin() const { return operands_; }
  Operand* const* end() const { return operands_ + count_; }
  const Shape& GetFirstShape() const { return operands_[0]->src().shape; }

  // Returns each operand's result.
  nb::list Apply(Call& call, ThreadCount threads, const Options& options) const {
    for (const Operand* operand : *this) call.Add(*operand);
    call.Run(simdrope_apply, threads, options);
    nb::list results;
    for (const Operand* operand : *this) results.append(operand->Finish());
    return results;
  }

 private:
  size_t count_;
  std::optional<Operand> storage_[SIMDROPE_MAX_TENSORS];
  Operand* operands_[SIMDROPE_MAX_TENSORS] = {};
};

}  // namespace

simdrope_pairing PairingNamed(const std::string& name) {
  return IndexOfName("pairing", name, {"half", "interleaved"}) == 0 ? kHalf : kInterleaved;
}

const char* NameOf(simdrope_pairing pairing) { return pairing == kHalf ? "half" : "interleaved"; }

Rope::Rope(Settings settings, const Name& isa, int64_t head_size, int64_t slice_offset)
    : plan(PlanOf(settings, isa)),
      requested_isa(isa),
      head_dim(head_size),
      rotary_offset(slice_offset) {
  if (rotary_offset >= 0 && head_dim >= plan.rotary_dim() &&
      rotary_offset <= head_dim - plan.rotary_dim())
    return;
  ThrowValueError("head_dim " + std::to_string(head_dim) + " does not hold rotary_dim " +
                  std::to_string(plan.rotary_dim()) + " at rotary_offset " +
                  std::to_string(rotary_offset));
}

nb::object Rope::Apply(nb::handle x, nb::handle offset, nb::handle positions, nb::handle out,
                       ThreadCount threads, std::string_view direction) const {
  Operand operand(x, "x", out);
  FitTo(*this, operand);
  Call call(plan.get(), operand.src().shape, 3);
  std::optional<IndexArray> ids;
  SetTokens(call, ReadOffset(offset), positions, ids);
  call.Add(operand);
  call.Run(simdrope_apply, threads, OptionsFor(direction));
  return operand.Finish();
}

nb::list Rope::ApplyAll(const std::vector<nb::tuple>& operands, nb::handle offset,
                        nb::handle positions, nb::handle cos, nb::handle sin,
                        TableLayoutName table_layout, ThreadCount threads,
                        std::string_view direction, bool keep_in_cache) const {
  OperandList list(operands);
  for (Operand* operand : list) FitTo(*this, *operand);
  Call call(plan.get(), list.GetFirstShape(), 3);
  std::optional<IndexArray> ids;
  SetTokens(call, ReadOffset(offset), positions, ids);
  std::optional<TableArrays> table;
  if (!cos.is_none() || !sin.is_none()) {
    table.emplace(cos, sin, plan.rotary_dim(), plan.pairing(), table_layout).AttachTo(call);
  } else if (table_layout) {
    ThrowValueError("table_layout is given, but table is None");
  }
  Options options = OptionsFor(direction);
  options.keep_in_cache = keep_in_cache ? 1 : 0;
  return list.Apply(call, threads, options);
}

void Rope::ApplyInLayer(nb::handle q, nb::handle k, nb::handle cos, nb::handle sin,
                        TableLayoutName table_layout, bool heads_first, nb::handle q_norm,
                        nb::handle k_norm) const {
  const Operand query(q, heads_first, q_norm, Array::Checked());
  const Operand key(k, heads_first, k_norm, Array::Checked());
  const TableArrays table(cos, sin, plan.rotary_dim(), plan.pairing(), table_layout,
                          Array::Checked());
  Call call(plan.get(), query.src().shape, 3);
  table.AttachTo(call);
  call.Add(query);
  call.Add(key);
  call.Run(simdrope_apply, std::nullopt);
}

nb::object Rope::Shift(nb::handle k, nb::handle delta, nb::handle out, ThreadCount threads,
                       std::optional<int> hadamard) const {
  if (hadamard && *hadamard < 0)
    ThrowValueError("hadamard is " + std::to_string(*hadamard) + "; it cannot be negative");
  Operand operand(k, "k", out, /*shifts=*/true);
  FitTo(*this, operand);
  operand.tensor.hadamard = hadamard.value_or(SIMDROPE_UNSTATED);
  const bool by_slot = operand.ShiftsBySlot();
  Call call(plan.get(), (by_slot ? *operand.slot_values() : operand.src()).shape, by_slot ? 1 : 3);
  std::optional<IndexArray> deltas;
  int64_t constant = 0;
  if (nb::try_cast(delta, constant, false) ||
      (nb::cast<int>(nb::getattr(delta, "ndim", nb::int_(1))) == 0 &&
       TryReadInteger(delta, constant))) {
    call.SetStart(SIMDROPE_CONSTANT, constant);
  } else {
    call.SetPositions(deltas.emplace(delta, "delta").array, /*tokens_may_share=*/true);
  }
  call.Add(operand);
  call.Run(simdrope_shift, threads);
  return operand.Finish();
}

nb::tuple Rope::MakeTable(nb::handle positions, const std::string& dtype) const {
  IndexOfName("dtype", dtype, {"float32", "float16", "bfloat16"});
  const IndexArray ids(positions, "positions");
  const Shape& given = ids.array.shape;
  if (given.rank == 0 || given.rank == Shape::kMaxRank)
    ThrowValueError("positions must have from 1 to 11 dimensions, as range(n) does");
  Shape shape;
  for (int i = plan.axis_count() > 1 && given.rank > 1 ? 1 : 0; i < given.rank; ++i)
    shape.sizes[shape.rank++] = given.sizes[i];
  shape.sizes[shape.rank++] = plan.rotary_dim() / 2;
  const nb::object cos = ids.array.EmptyOfItsKind(shape, dtype.c_str());
  const nb::object sin = ids.array.EmptyOfItsKind(shape, dtype.c_str());
  Call call(plan.get(), shape, 2);
  call.SetPositions(ids.array);
  const Array cos_array(cos, "cos");
  const Array sin_array(sin, "sin");
  call.SetTable(cos_array, sin_array, {shape.size(1), 1});
  call.Run(nullptr, 1);
  return nb::make_tuple(cos, sin);
}

nb::list ApplyWithoutRotation(const std::vector<nb::tuple>& operands, ThreadCount threads,
                              const Name& isa, bool keep_in_cache) {
  OperandList list(operands);
  size_t index = 0;
  for (const Operand* operand : list) {
    if (operand->tensor.rotate != 0) {
      ThrowValueError("operands[" + std::to_string(index) +
                      "] rotates, but simdrope.apply_all has no Rope. Write Operand(..., "
                      "rotate=False), or call Rope.apply_all");
    }
    ++index;
  }
  Call call(nullptr, list.GetFirstShape(), 3);
  Options options;
  options.isa = isa ? isa->c_str() : nullptr;
  options.keep_in_cache = keep_in_cache ? 1 : 0;
  return list.Apply(call, threads, options);
}

nb::object ApplyTable(nb::handle x, nb::handle cos, nb::handle sin, nb::handle positions,
                      const std::string& pairing_name, std::optional<int64_t> rotary_dim,
                      TableLayoutName table_layout, int64_t rotary_offset, nb::handle out,
                      ThreadCount threads, const Name& isa, std::string_view direction) {
  Operand operand(x, "x", out);
  operand.tensor.rotary_offset = rotary_offset;
  const simdrope_pairing pairing = PairingNamed(pairing_name);
  const TableArrays table(cos, sin, rotary_dim, pairing, table_layout);
  const int64_t width = 2 * table.columns.pairs;
  if (width > operand.tensor.head_dim) {
    ThrowValueError("x has the shape " + operand.src().shape.Text() + " and cos " +
                    table.cos.shape.Text() +
                    ", not [..., tokens, heads, head_dim] and [..., rows, pairs]. For doubled "
                    "rows, pass rotary_dim");
  }
  // Making a plan would take longer than a small call. The GIL guards the map, and none leaves it.
  static auto& plans = *new std::map<std::tuple<int64_t, simdrope_pairing, std::string>, Plan>;
  const char* chosen = isa ? isa->c_str() : std::getenv("SIMDROPE_ISA");
  const auto key = std::tuple(width, pairing, std::string(chosen != nullptr ? chosen : ""));
  auto found = plans.find(key);
  if (found == plans.end())
    found = plans.emplace(key, PlanOf(simdrope_settings_of(width, pairing, 1), isa)).first;

  Call call(found->second.get(), operand.src().shape, 3);
  std::optional<IndexArray> ids;
  SetTokens(call, 0, positions, ids);
  table.AttachTo(call);
  call.Add(operand);
  call.Run(simdrope_apply, threads, OptionsFor(direction));
  return operand.Finish();
}

}  // namespace simdrope::python
