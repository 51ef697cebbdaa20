#include "gen/syntax/evaluator.h"

#include <algorithm>
#include <cmath>

#include "gen/ir/bounds.h"
#include "gen/ir/build.h"
#include "gen/syntax/parameters.h"

namespace kprof::gen {
namespace {

using Kind = Syntax::Kind;

constexpr int max_depth = 600;
constexpr int max_steps = 1'000'000;

/// A flag may stand for a condition.
Expr as_condition(const Value& value) {
  const Expr& e = as_scalar(value);
  return is_constant(e) ? cast(e, Type::boolean) : e;
}

/// An item that is only known when the kernel runs.
Expr table_item(const Exprs& list, const Expr& place) {
  if (is_float(place->type) || place->type == Type::boolean)
    throw Error("the index of a list is {}, and not a whole number", name_of(place->type));
  if (!std::ranges::all_of(list, [](const Expr& item) { return is_constant(item); }))
    throw Error("a list whose index depends on an axis or data can hold only constants");
  const Interval bounds = bounds_of(place);
  if (!Interval{0, std::ssize(list) - 1}.contains(bounds)) {
    throw Error("a list of {} is read at an index that can be {}; limit it with & or %", list.size(),
                bounds.low < 0 ? bounds.low : bounds.high);
  }
  return lookup(cast(place, Type::i32), list);
}

/// NumPy's rule: the last indices count, and an axis of size 1 ignores its index.
Exprs broadcast_indices(Exprs indices, const Tensor& tensor) {
  const Shape extents = transformed(indices, [](const Expr& index) { return extent_of(index); });
  if (broadcast(extents, tensor.shape) != extents) {
    throw Error("{} is {}, which does not broadcast to {}", tensor.name, shape_text(tensor.shape),
                shape_text(extents));
  }
  indices.erase(indices.begin(), indices.end() - std::ssize(tensor.shape));
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (tensor.shape[i] == 1) indices[i] = index_constant(0);
  }
  return indices;
}

}  // namespace

Value Evaluator::evaluate(const Syntax& syntax) {
  return located(syntax.at, [&] {
    if (++steps_ > max_steps) throw Error("the op takes over {} steps to expand", max_steps);
    if (++scope_.depth > max_depth) throw Error("this never ends: a function or a default uses itself");
    Value value = dispatch(syntax);
    --scope_.depth;
    return value;
  });
}

Value Evaluator::evaluate_in(Scope scope, const Syntax& syntax) {
  std::swap(scope_, scope);
  Value value = evaluate(syntax);
  scope_ = std::move(scope);
  return value;
}

Value Evaluator::evaluate_if(const Expr& condition, bool holds, const Syntax& syntax) {
  if (is_constant(condition)) return evaluate(syntax);
  Scope scope = scope_;
  scope.facts = scope.facts.assuming(condition, holds);
  scope.is_in_branch = true;
  return evaluate_in(std::move(scope), syntax);
}

Exprs Evaluator::evaluate_list(std::span<const Syntax> items) {
  Exprs list;
  for (const Syntax& item : items) {
    append(list, located(item.at, [&] { return as_list(evaluate(item)); }));
    if (list.size() > max_items)
      throw SourceError(item.at, fmt::format("a list has over {} items", max_items));
  }
  return list;
}

Expr Evaluator::evaluate_over(std::span<const Syntax> axes, const Syntax& body, std::vector<Range>& ranges) {
  Scope scope = scope_;
  for (const Syntax& each : axes) {
    if (std::ranges::count(axes, each.word, &Syntax::word) > 1)
      throw SourceError(each.at, fmt::format("two axes are called {}", each.word));
    located(each.at, [&] { bind_axis(each, scope, ranges); });
    if (ranges.size() > max_items)
      throw SourceError(each.at, fmt::format("there are over {} axes", max_items));
  }
  return located(body.at, [&] { return as_scalar(evaluate_in(std::move(scope), body)); });
}

/// A list of extents makes a list of axes. Its tile goes to the innermost first.
void Evaluator::bind_axis(const Syntax& syntax, Scope& scope, std::vector<Range>& ranges) {
  const Value end = evaluate_in(scope, syntax.parts[1]);
  const std::int64_t origin = syntax.parts[0] ? as_integer(evaluate_in(scope, syntax.parts[0])) : 0;
  const Shape extents = syntax.parts[0] ? Shape{as_integer(end) - origin} : as_shape(end);
  if (syntax.parts[0] && extents[0] < 0)
    throw Error("the range {}..{} runs backwards", origin, as_integer(end));
  std::int64_t tile = syntax.parts[2] ? as_integer(evaluate(syntax.parts[2])) : 0;
  if (syntax.parts[2] && tile < 1) throw Error("a tile must be positive");

  Exprs indices;
  for (const std::int64_t extent : extents) {
    ranges.push_back({axis(std::string(syntax.word), program_.axis_count++, extent), origin});
    indices.push_back(Linear(ranges.back().axis).add(Linear(origin)).expr());
    scope.is_never_run |= extent == 0;
  }
  for (auto range = ranges.rbegin(); range != ranges.rbegin() + std::ssize(extents) && tile > 0; ++range) {
    if (is_constant(range->axis) || extent_of(range->axis) == 0) continue;
    program_.tile_hints[range->axis->id] = std::min(tile, extent_of(range->axis));
    tile /= extent_of(range->axis);
  }
  scope.locals[syntax.word] = std::holds_alternative<Exprs>(end) ? Value(indices) : Value(indices[0]);
}

Value Evaluator::dispatch(const Syntax& syntax) {
  switch (syntax.kind) {
    case Kind::number:
      if (Expr number = parse_literal(syntax.word)) return number;
      throw Error("{} is no number", syntax.word);
    case Kind::text: return std::string(syntax.word);
    case Kind::name: return name(syntax.word);
    case Kind::list: return evaluate_list(syntax.parts);
    case Kind::call: return call(syntax);
    case Kind::index: return index(syntax);
    case Kind::slice: return slice(syntax);
    case Kind::operation: return operation(syntax);
    case Kind::chain: return chain(syntax);
    case Kind::conditional: return conditional(syntax);
    case Kind::reduction: return reduction(syntax);
    default: throw std::logic_error("no expression was parsed here");
  }
}

Value Evaluator::name(std::string_view word) {
  if (const auto local = scope_.locals.find(word); local != scope_.locals.end()) return local->second;
  if (const auto found = globals.find(word); found != globals.end()) {
    auto& [statement, value, is_given] = found->second;
    if (statement->keyword == "def") throw Error("{0} is a function; call it as {0}(...)", word);
    if (!value && !statement->value) throw UsageError("{} needs a value for {}", program_.name, word);
    if (!value) {
      const std::string text = to_text(evaluate_in({.depth = scope_.depth}, statement->value), false);
      value = parse_parameter(*statement, text);
    }
    return *value;
  }
  if (word == "inf") return constant(INFINITY, Type::f32);
  if (const auto type = parse_type(word); type && name_of(*type) == word) return *type;
  throw Error("{} is not defined", word);
}

Value Evaluator::operation(const Syntax& syntax) {
  const Value left = evaluate(syntax.parts[0]);
  if (syntax.word == "not") return unary(Op::opposite, as_condition(left));
  if (syntax.word == "~") return binary(Op::bit_xor, as_scalar(left), index_constant(-1));
  if (syntax.parts.size() == 1) return unary(Op::negate, as_scalar(left));
  if (syntax.word != "and" && syntax.word != "or")
    return operate(syntax.word, left, evaluate(syntax.parts[1]));

  const bool goes_on_if = syntax.word == "and";
  Expr first = as_condition(left);
  if (is_constant(first, goes_on_if ? 0 : 1)) return first;
  return operate(syntax.word, first, as_condition(evaluate_if(first, goes_on_if, syntax.parts[1])));
}

Value Evaluator::chain(const Syntax& syntax) {
  Expr all = constant(1, Type::boolean);
  Value left = evaluate(syntax.parts[0]);
  for (const Syntax& link : std::span(syntax.parts).subspan(1)) {
    Value right = evaluate(link.parts[0]);
    all = binary(Op::both, all, located(link.at, [&] { return operate(link.word, left, right); }));
    left = std::move(right);
  }
  return all;
}

Value Evaluator::conditional(const Syntax& syntax) {
  const Expr condition = as_condition(evaluate(syntax.parts[1]));
  if (is_constant(condition)) return evaluate(syntax.parts[condition->value != 0 ? 0 : 2]);
  const Expr if_true = as_scalar(evaluate_if(condition, true, syntax.parts[0]));
  return select(condition, if_true, as_scalar(evaluate_if(condition, false, syntax.parts[2])));
}

Value Evaluator::call(const Syntax& syntax) {
  const auto arguments = transformed(syntax.parts, [&](const Syntax& part) { return evaluate(part); });

  const auto found = globals.find(syntax.word);
  if (found != globals.end() && found->second.statement->keyword == "def") {
    const Statement& function = *found->second.statement;
    expect_arguments(syntax.word, arguments, function.items.size());
    Scope scope = scope_;
    scope.locals.clear();
    for (std::size_t i = 0; i < arguments.size(); ++i) scope.locals[function.items[i].word] = arguments[i];
    if (!function.at.source->is_built_in) return evaluate_in(std::move(scope), function.value);
    try {
      return evaluate_in(std::move(scope), function.value);
    } catch (const SourceError& error) {
      throw Error("{}", error.what());  // at the call, in the text that the user has
    }
  }
  if (std::optional<Value> result = call_built_in(syntax.word, arguments)) return *result;
  if (found == globals.end() && !scope_.locals.contains(syntax.word) && !parse_type(syntax.word))
    throw Error("there is no function {}", syntax.word);
  expect_arguments(syntax.word, arguments, 1);
  return cast(as_scalar(arguments[0]), as_type(name(syntax.word)));
}

Value Evaluator::reduction(const Syntax& syntax) {
  const Op combine = find_reduction(syntax.word);
  if (scope_.is_in_branch) throw Error("a reduction cannot be under a condition; give it a stage of its own");
  std::vector<Range> ranges;
  const Expr term = evaluate_over(std::span(syntax.parts).subspan(1), syntax.parts[0], ranges);
  return reduce(combine, term, transformed(ranges, &Range::axis));
}

Value Evaluator::slice(const Syntax& syntax) {
  const Exprs list = as_list(evaluate(syntax.parts[0]));
  const auto place = [&](const Syntax& part, std::int64_t otherwise) {
    const std::int64_t given = part ? as_integer(evaluate(part)) : otherwise;
    return list.begin() +
           std::clamp<std::int64_t>(given < 0 ? given + std::ssize(list) : given, 0, std::ssize(list));
  };
  const auto first = place(syntax.parts[1], 0);
  return Exprs(first, std::max(first, place(syntax.parts[2], std::ssize(list))));
}

Value Evaluator::index(const Syntax& syntax) {
  const Value base = evaluate(syntax.parts[0]);
  Exprs indices = evaluate_list(std::span(syntax.parts).subspan(1));
  if (const auto* list = std::get_if<Exprs>(&base); list && indices.size() == 1) {
    if (!is_constant(indices[0])) return table_item(*list, indices[0]);
    const std::int64_t place = as_integer(indices[0]);
    if (place < -std::ssize(*list) || place >= std::ssize(*list))
      throw Error("a list of {} has no item {}", list->size(), place);
    return (*list)[place < 0 ? place + std::ssize(*list) : place];
  }
  const auto* named = std::get_if<TensorName>(&base);
  if (!named) throw Error("only a tensor takes indices, and a list takes one");

  const Tensor& tensor = program_.tensors[named->id];
  for (Expr& each : indices) {
    if (each->type == Type::boolean || is_float(each->type))
      throw Error("an index of {} is {}, and not a whole number", tensor.name, name_of(each->type));
    each = cast(each, Type::index);
  }
  if (named->broadcasts) indices = broadcast_indices(std::move(indices), tensor);
  if (indices.size() != tensor.shape.size()) {
    throw Error("{} is {}, so it takes {} indices and not {}", tensor.name, shape_text(tensor.shape),
                tensor.shape.size(), indices.size());
  }
  for (std::size_t i = 0; i < indices.size(); ++i) indices[i] = in_range(indices[i], tensor, i);
  return load(named->id, tensor.type, std::move(indices));
}

Expr Evaluator::in_range(const Expr& index, const Tensor& tensor, std::size_t dimension) {
  const Guard guard{tensor.name, dimension, tensor.shape[dimension]};
  const Interval range = scope_.facts.range_of(index);
  if (scope_.is_never_run || range.low > range.high || Interval{0, guard.extent - 1}.contains(range))
    return index;

  if (tensor.elements() == 0) throw Error("{} is empty, so every index is out of range", tensor.name);
  const auto is_axis = [](const Linear::Term& term) { return term.atom->op == Op::axis; };
  if (scope_.facts.is_unconditional() && std::ranges::all_of(Linear(index).terms, is_axis))
    throw Error("{}", guard.failure(range.low < 0 ? range.low : range.high));
  program_.guards.push_back(guard);
  return checked(index, guard.extent, static_cast<int>(program_.guards.size()) - 1);
}

}  // namespace kprof::gen
