#include "gen/lower/classify.h"

#include <algorithm>
#include <utility>

#include "gen/ir/build.h"
#include "gen/ir/factors.h"
#include "gen/lower/axes.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t least_useful_run = 8;

void separate_reduction(Nest& nest) {
  nest.value = rewrite(nest.value, [&](const Expr& e) -> Expr {
    if (e->op != Op::reduce) return nullptr;
    nest.term = e->operands[0];
    nest.combine = e->combine;
    nest.depth = axes_of(e);
    return accumulator(e->type);
  });
}

/// Two operands of fp8 with their scales, in any order. A scale goes with `b` if it has an axis that only `b`
/// has.
std::optional<std::pair<Expr, Expr>> scaled_sides_of(const Expr& term, const Exprs& axes) {
  Factors a = factors_of(term);
  Factors codes = filtered(a, [](const Factor& factor) { return is_fp8(unwidened(factor.value)->type); });
  const Factors b_codes = take_factors(codes, [&](const Expr& factor) { return uses(factor, axes.back()); });
  if (a.size() == 2 || codes.size() != 1 || b_codes.size() != 1) return std::nullopt;
  const Exprs columns = filtered(
      axes, [&](const Expr& axis) { return uses(b_codes[0].value, axis) && !uses(codes[0].value, axis); });
  const Factors b = take_factors(a, [&](const Expr& factor) { return uses_any(factor, columns); });
  return std::pair(product_of(a), product_of(b));
}

/// Axes go by who uses them: `a` alone, `b` alone, or both. `b` is the side that has the output's last axis.
bool try_contraction(Lowered& lowered, const Exprs& axes, Nest& nest) {
  if (nest.combine != Op::add || axes.empty() || lowered.varies(axes.back())) return false;
  auto sides = scaled_sides_of(nest.term, axes);
  if (!sides) sides = sides_of(nest.term, axes.back());
  if (!sides) return false;
  auto [a, b] = *sides;

  Nest result = nest;
  for (const Expr& axis : axes) {
    Exprs& group_of_b = uses(a, axis) || lowered.varies(axis) ? result.batch : result.columns;
    (uses(b, axis) ? group_of_b : result.rows).push_back(axis);
  }
  const bool has_weights = has_op(b, Op::load) && lowered.is_constant(b);
  if (result.rows.empty() && !has_weights) return false;

  for (Exprs* group : {&result.batch, &result.rows, &result.columns})
    merge_contiguous_axes(lowered, *group, {&a, &b, &result.term, &result.value, &result.offset});
  result.pattern = Pattern::contraction;
  result.a = {a, result.batch, result.rows, result.depth};
  result.b = {b, result.batch, result.columns, result.depth};
  for (Operand* side : {&result.a, &result.b}) {
    for (Exprs* group : {&side->batch, &side->rows, &side->depth})
      merge_contiguous_axes(lowered, *group, {&side->value});
  }
  nest = std::move(result);
  return true;
}

/// Whether some load runs along `axis`, and jumps with each column.
bool is_read_across(const Nest& nest, const Expr& axis) {
  return std::ranges::any_of(find_all(nest.value, Op::load), [&](const Expr& read) {
    return reads_along(read, {axis}) && uses(read, nest.columns[0]);
  });
}

void try_transpose(Nest& nest) {
  if (reads_along(nest.value, nest.columns) || extent_of(nest.columns) < least_useful_run) return;
  const auto source = std::ranges::find_if(nest.rows, [&](const Expr& axis) {
    return extent_of(axis) >= least_useful_run && is_read_across(nest, axis);
  });
  if (source == nest.rows.end()) return;
  Exprs turned{*source};
  nest.rows.erase(source);
  nest.batch = std::exchange(nest.rows, std::move(turned));
  nest.pattern = Pattern::transpose;
}

/// Pairs, as of complex numbers, are too short for runs of their own.
void join_pairs(Lowered& lowered, Exprs& axes, Nest& nest) {
  if (axes.size() < 2 || extent_of(axes.back()) != 2 || lowered.varies(axes.end()[-2])) return;
  Exprs last(axes.end() - 2, axes.end());
  const auto is_whole = [&](const Expr& offset) {
    return stride_along(offset, last[0]) == 2 && stride_along(offset, last[1]) == 1;
  };
  const auto reads_whole = [&](const Expr& read) { return is_whole(read->operands[0]); };
  if (!is_whole(nest.offset) || std::ranges::none_of(find_all(nest.value, Op::load), reads_whole)) return;
  flatten_axes(lowered, last, {&nest.value, &nest.offset}, extent_of(last));
  axes.pop_back();
  axes.back() = last[0];
}

}  // namespace

Nest classify(Lowered& lowered, Exprs axes, Nest nest) {
  std::erase_if(axes, [](const Expr& axis) { return is_constant(axis); });
  std::ranges::stable_partition(axes, [&](const Expr& axis) { return lowered.varies(axis); });
  separate_reduction(nest);
  ExprRefs exprs{&nest.value, &nest.offset};
  if (nest.term) exprs.push_back(&nest.term);
  if (!nest.term) split_at_conditions(lowered, axes, exprs);
  for (Exprs* group : {&axes, &nest.depth}) {
    split_divided_axes(lowered, *group, exprs);
    merge_contiguous_axes(lowered, *group, exprs);
  }
  if (!nest.term) join_pairs(lowered, axes, nest);
  if (nest.term && try_contraction(lowered, axes, nest)) return nest;

  nest.rows = axes;
  if (!axes.empty() && !lowered.varies(axes.back())) {
    nest.columns = {axes.back()};
    nest.rows.pop_back();
  }
  if (nest.term) {
    nest.pattern = Pattern::reduction;
  } else {
    try_transpose(nest);
  }
  return nest;
}

Nest classify(Lowered& lowered, Exprs axes, const Store& store) {
  return classify(
      lowered, std::move(axes),
      Nest{.name = store.name, .value = store.value, .buffer = store.buffer, .offset = store.offset});
}

std::optional<std::pair<Expr, Expr>> sides_of(const Expr& term, const Expr& axis) {
  if (term->op == Op::multiply) {
    const Exprs& sides = term->operands;
    const bool is_second = uses(sides[1], axis);
    if (uses(sides[0], axis) != is_second)
      return std::pair(sides[is_second ? 0 : 1], sides[is_second ? 1 : 0]);
  }
  Factors others = factors_of(term);
  const Factors own = take_factors(others, [&](const Expr& factor) { return uses(factor, axis); });
  const auto has_a_load = [](const Factor& factor) { return has_op(factor.value, Op::load); };
  if (own.empty() || std::ranges::none_of(others, has_a_load)) return std::nullopt;
  return std::pair(product_of(others), product_of(own));
}

std::optional<PlainRead> plain_read(const Expr& value) {
  if (value->op == Op::load) return PlainRead{value, constant(1, Type::boolean)};
  if (value->op != Op::select || !same(value->operands[2], constant(0, value->type))) return std::nullopt;
  std::optional<PlainRead> read = plain_read(value->operands[1]);
  if (read) read->inside = binary(Op::both, value->operands[0], read->inside);
  return read;
}

bool reads_along(const Expr& value, const Exprs& group) {
  return !group.empty() && std::ranges::any_of(find_all(value, Op::load), [&](const Expr& read) {
    return stride_along(read->operands[0], group.back()) == 1;
  });
}

bool runs_along_depth(const Nest& nest) {
  if (!nest.term) return false;
  return nest.columns.empty() ||
         (reads_along(nest.term, nest.depth) && extent_of(nest.depth.back()) >= 2 * least_useful_run);
}

}  // namespace kprof::gen
