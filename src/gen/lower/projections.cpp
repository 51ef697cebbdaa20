#include "gen/ir/factors.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"
#include "gen/lower/fusion.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t longest_run = 16;  // no run of sums may reach from one section into the next

/// Whether one way of decoding serves both.
bool are_alike(const Expr& a, const Expr& b) {
  return a->op == b->op && a->type == b->type &&
         (a->op == Op::load || a->type == Type::index ||
          (is_constant(a) ? a->value == b->value : std::ranges::equal(a->operands, b->operands, are_alike)));
}

/// A product whose second side is weights, which only its columns pick.
struct Projection {
  Step step;
  Expr sum;
  Exprs rows, columns;
  Expr input, weights;

  /// In terms of another's rows and depth. Returns whether they then have the same input.
  bool align_with(const Projection& other) {
    if (extent_of(rows) != extent_of(other.rows) ||
        extent_of(axes_of(sum)) != extent_of(axes_of(other.sum)) || sum->type != other.sum->type)
      return false;
    step.value = replaced(step.value, sum, accumulator(sum->type));
    Substitution values = unflattened(flat_index(other.rows), rows);
    values.merge(unflattened(flat_index(axes_of(other.sum)), axes_of(sum)));
    for (Expr* e : {&step.value, &step.offset, &input, &weights}) *e = recombined(substitute(*e, values));
    return same(input, other.input) && are_alike(weights, other.weights);
  }
};

std::optional<Projection> projection_in(const Step& step, const Lowered& lowered) {
  const Exprs sums = step.fused ? Exprs() : find_all(step.value, Op::reduce);
  if (sums.empty() || sums[0]->combine != Op::add || step.axes.empty()) return std::nullopt;
  const auto sides = sides_of(sums[0]->operands[0], step.axes.back());
  if (!sides || lowered.buffers[step.buffer].use == Buffer::Use::in_place) return std::nullopt;
  Projection projection{.step = step, .sum = sums[0], .input = sides->first, .weights = sides->second};
  for (const Expr& axis : step.axes) {
    if (uses(projection.weights, axis) && (uses(projection.input, axis) || lowered.varies(axis)))
      return std::nullopt;
    (uses(projection.weights, axis) ? projection.columns : projection.rows).push_back(axis);
  }
  return projection;
}

Nest side_by_side(Lowered& lowered, const std::vector<Projection>& projections) {
  const Projection& first = projections.front();
  Nest nest{.name = projections.back().step.name,
            .pattern = Pattern::contraction,
            .rows = first.rows,
            .depth = axes_of(first.sum)};
  std::int64_t width = 0;
  for (const Projection& each : projections) {
    nest.sections.push_back({each.step, each.columns, width});
    width += round_up(extent_of(each.columns), longest_run);
  }
  const Expr column = lowered.new_axis("column", width);
  nest.columns = {column};

  // The columns between two sections repeat the last of the first, and are never stored.
  Expr weights;
  for (std::size_t i = projections.size(); i-- > 0;) {
    const Section& section = nest.sections[i];
    const std::int64_t count = extent_of(section.columns);
    Expr place = binary(Op::subtract, column, index_constant(section.first));
    if (count % longest_run != 0) place = binary(Op::minimum, place, index_constant(count - 1));
    const Expr own = recombined(substitute(projections[i].weights, unflattened(place, section.columns)));
    const Expr end = index_constant(section.first + round_up(count, longest_run));
    weights = weights ? select_inside(binary(Op::less, column, end), own, weights) : own;
  }
  nest.term = binary(Op::multiply, first.input, weights);
  nest.a = {first.input, {}, nest.rows, nest.depth};
  nest.b = {weights, {}, nest.columns, nest.depth};
  for (Exprs* group : {&nest.a.rows, &nest.a.depth}) merge_contiguous_axes(lowered, *group, {&nest.a.value});
  merge_contiguous_axes(lowered, nest.b.depth, {&nest.b.value});
  return nest;
}

}  // namespace

void fuse_projections(Lowered& lowered, Steps& steps) {
  for (auto first = steps.begin(); first != steps.end(); ++first) {
    const auto model = projection_in(*first, lowered);
    std::vector<Projection> projections;
    auto end = first;
    for (; model && end != steps.end() && !reads_any(*end, {first, end}); ++end) {
      auto next = projection_in(*end, lowered);
      if (!next || !next->align_with(*model)) break;
      projections.push_back(*next);
    }
    if (projections.size() < 2) continue;
    const std::string names = names_of({first, end});
    if (!std::ranges::all_of(projections,
                             [&](const Projection& each) { return lowered.is_constant(each.weights); })) {
      lowered.notes.push_back(
          fmt::format("The products of {} are not fused, since their weights are not all @constant.", names));
      first = end - 1;
      continue;
    }
    lowered.notes.push_back(fmt::format("{} are one kernel: their {} products share an operand and a loop.",
                                        names, projections.size()));
    first->fused = side_by_side(lowered, projections);
    first = steps.erase(first + 1, end) - 1;
  }
}

}  // namespace kprof::gen
