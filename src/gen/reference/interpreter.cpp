#include "gen/reference/interpreter.h"

#include <cmath>

#include "core/error.h"
#include "gen/ir/build.h"

namespace kprof::gen {
namespace {

int fp8_factors(const Node& term) {
  if (is_fp8(term.type)) return 1;
  if (term.op == Op::multiply) return fp8_factors(*term.operands[0]) + fp8_factors(*term.operands[1]);
  return term.op == Op::cast || term.op == Op::divide ? fp8_factors(*term.operands[0]) : 0;
}

}  // namespace

Interpreter::Interpreter(const Program& program, std::span<const Array> inputs)
    : program_(program), remembered_(program.tensors.size()), axes_(program.axis_count) {
  const Array* next = inputs.data();
  for (const Tensor& tensor : program.tensors) {
    data_.push_back(tensor.role == Role::input ? next++ : nullptr);
    bool is_costly = has_op(tensor.value, Op::reduce);
    for (const Expr& read : find_all(tensor.value, Op::load)) is_costly |= !data_[read->id];
    is_costly_.push_back(is_costly);
  }
}

Bounded Interpreter::element(int tensor, std::int64_t offset) {
  if (const Array* data = data_[tensor]) {
    const Bounded held{data->get(offset)};
    return data->type == Type::tf32 ? stored_as(Type::tf32, held) : held;
  }
  constexpr std::size_t max_remembered = 1 << 20;
  auto& remembered = remembered_[tensor];
  if (is_costly_[tensor]) {
    if (const auto found = remembered.find(offset); found != remembered.end()) return found->second;
  }

  const Tensor& definition = program_.tensors[tensor];
  std::int64_t rest = offset;
  for (std::size_t i = definition.shape.size(); i-- > 0; rest /= definition.shape[i]) {
    const std::int64_t index = rest % definition.shape[i] - definition.origin[i];
    const Expr& axis = definition.axes[i];
    if (index < 0 || index >= extent_of(axis)) return element(definition.alias, offset);
    if (!is_constant(axis)) axes_[axis->id] = index;
  }
  const Node& value = *definition.value;
  const bool is_rounded_stage =
      definition.role == Role::stage && value.op == Op::cast && is_float(value.type);
  const Bounded result =
      is_rounded_stage ? staged_as(value.type, evaluate(*value.operands[0])) : evaluate(value);
  if (remembered.size() == max_remembered) remembered.clear();
  if (is_costly_[tensor]) remembered.emplace(offset, result);
  return result;
}

Bounded Interpreter::evaluate(const Node& node) {
  ++steps_;
  const auto operand = [&](std::size_t i) { return evaluate(*node.operands[i]); };
  switch (node.op) {
    case Op::constant: return is_float(node.type) ? stored_constant(node.value) : Bounded{node.value};
    case Op::axis: return {static_cast<double>(axes_[node.id])};
    case Op::affine: {
      Bounded sum{node.value};
      for (std::size_t i = 0; i < node.factors.size(); ++i) {
        const Bounded term = operand(i);
        sum = {sum.value + static_cast<double>(node.factors[i]) * term.value,
               term.error > 0 ? INFINITY : sum.error};
      }
      return sum;
    }
    case Op::checked: {
      const Bounded index = operand(0);
      const auto whole = static_cast<std::int64_t>(index.value);
      if (!node.range.contains({whole, whole})) throw Error("{}", program_.guards[node.id].failure(whole));
      return index;
    }
    case Op::load: return load(node);
    case Op::reduce: return reduce(node);
    case Op::select: return select(node);
    case Op::lookup: {
      const Bounded place = operand(0);
      const Bounded item = operand(1 + static_cast<std::size_t>(place.value));
      return place.error == 0 ? item : Bounded{item.value, INFINITY};
    }
    case Op::cast: return cast_to(node.type, node.operands[0]->type, operand(0));
    default: {
      const Bounded a = operand(0);
      const bool is_decided = a.error == 0 && (node.op == (a.value != 0 ? Op::either : Op::both));
      if (is_decided) return a;
      return computed(node.op, arithmetic_type(node.operands[0]->type), a,
                      node.operands.size() > 1 ? operand(1) : Bounded());
    }
  }
}

Bounded Interpreter::load(const Node& node) {
  const Shape& shape = program_.tensors[node.id].shape;
  std::int64_t offset = 0;
  bool is_certain = true;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const Bounded index = evaluate(*node.operands[i]);
    if (index.value < 0 || index.value >= static_cast<double>(shape[i]))
      throw std::logic_error("an index that was proved to be in range is not");
    offset = offset * shape[i] + static_cast<std::int64_t>(index.value);
    is_certain &= index.error == 0;
  }
  const Bounded result = element(node.id, offset);
  return is_certain ? result : Bounded{result.value, INFINITY};
}

Bounded Interpreter::reduce(const Node& node) {
  const auto axes = std::span(node.operands).subspan(1);
  for (const Expr& axis : axes) axes_[axis->id] = 0;
  const auto advance = [&] {
    for (std::size_t i = axes.size(); i-- > 0;) {
      if (++axes_[axes[i]->id] < extent_of(axes[i])) return true;
      axes_[axes[i]->id] = 0;
    }
    return false;
  };
  const bool is_float_sum = node.combine == Op::add && node.type == Type::f32;
  FloatSum sum(fp8_factors(*node.operands[0]) >= 2);
  Bounded result{identity_of(node.combine, node.type)->value};
  for (bool has_more = true; has_more; has_more = advance()) {
    const Bounded term = evaluate(*node.operands[0]);
    if (is_float_sum) {
      sum.add(term);
    } else {
      result = computed(node.combine, node.type, result, term);
    }
  }
  return is_float_sum ? sum.total() : result;
}

/// Where rounding can tip the condition, a kernel may take either arm.
Bounded Interpreter::select(const Node& node) {
  const Bounded condition = evaluate(*node.operands[0]);
  const Bounded taken = evaluate(*node.operands[condition.value != 0 ? 1 : 2]);
  return condition.error == 0 ? taken : Bounded{taken.value, INFINITY};
}

}  // namespace kprof::gen
