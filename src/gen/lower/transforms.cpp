#include "gen/lower/transforms.h"

#include "gen/ir/build.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"

namespace kprof::gen {
namespace {

/// A nest has one reduction, so the parts of several products are added up one by one.
Expr total_of_product(const Nest& nest, const Expr& term, int product) {
  Expr total = constant(0, term->type);
  for (std::int64_t part = 0; part < extent_of(nest.part); ++part) {
    const Substitution place{{nest.part[0]->id, index_constant(part)},
                             {nest.columns.back()->id, index_constant(product)}};
    total = binary(Op::add, total, substitute(term, place));
  }
  return total;
}

Nest total_of_parts(Lowered& lowered, const Nest& nest, const Expr& term) {
  if (!nest.sections.empty()) {
    return {.name = nest.name,
            .pattern = Pattern::reduction,
            .rows = nest.rows,
            .columns = nest.columns,
            .depth = nest.part,
            .term = term,
            .sections = nest.sections};
  }
  const Expr epilogue = rewrite(nest.value, [&](const Expr& e) -> Expr {
    if (e->op != Op::accumulator) return nullptr;
    return nest.products == 1 ? reduce(nest.combine, term, nest.part) : total_of_product(nest, term, e->id);
  });
  return classify(lowered, joined({nest.batch, nest.rows, result_columns(nest)}),
                  Store{nest.name, epilogue, nest.buffer, nest.offset});
}

}  // namespace

Nest split_reduction(Lowered& lowered, Nest& nest, std::int64_t part_depth) {
  const std::int64_t parts = ceil_divide(extent_of(nest.depth), part_depth);
  const Type type = nest.sum_type();
  const int partial = lowered.add_scratch("partial", type, parts * nest.outputs());
  nest.part = {lowered.new_axis("part", parts)};
  nest.part_depth = part_depth;
  const Expr place = flat_index(joined({nest.part, nest.batch, nest.rows, nest.columns}));

  Expr term = load(partial, type, {place});
  if (nest.combine == Op::either) term = cast(term, Type::boolean);
  Nest second = total_of_parts(lowered, nest, term);
  nest.sections.clear();
  nest.products = 1;
  nest.name += "_parts";
  nest.value = accumulator(type);
  nest.buffer = partial;
  nest.offset = place;
  return second;
}

Nest repack(Lowered& lowered, Operand& operand, const std::string& name, std::int64_t alignment) {
  const std::int64_t depth = extent_of(operand.depth);
  const Type type = operand.value->type;
  Expr value = operand.value;
  flatten_axes(lowered, operand.depth, {&value}, round_up(depth, alignment));
  value = select(binary(Op::less, operand.depth[0], index_constant(depth)), value, constant(0, type));

  const Exprs axes = joined({operand.batch, operand.rows, operand.depth});
  const int copy = lowered.add_scratch(name, type, extent_of(axes));
  const Expr place = flat_index(axes);
  operand.value = load(copy, type, {place});
  for (Exprs* group : {&operand.batch, &operand.rows})
    merge_contiguous_axes(lowered, *group, {&operand.value});
  return classify(lowered, axes, Store{name, value, copy, place});
}

}  // namespace kprof::gen
