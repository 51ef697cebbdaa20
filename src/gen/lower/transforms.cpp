#include "gen/lower/transforms.h"

#include "gen/ir/build.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"

namespace kprof::gen {

Nest split_reduction(Lowered& lowered, Nest& nest, std::int64_t part_depth) {
  const std::int64_t parts = ceil_divide(extent_of(nest.depth), part_depth);
  const Type type = nest.sum_type();
  const int partial = lowered.add_scratch("partial", type, parts * nest.outputs());
  nest.part = {lowered.new_axis("part", parts)};
  nest.part_depth = part_depth;
  const Expr place = flat_index(joined({nest.part, nest.batch, nest.rows, nest.columns}));

  Expr term = load(partial, type, {place});
  if (nest.combine == Op::either) term = cast(term, Type::boolean);
  const Expr total = reduce(nest.combine, term, nest.part);
  const Expr epilogue =
      rewrite(nest.value, [&](const Expr& e) { return e->op == Op::accumulator ? total : nullptr; });
  Nest second =
      classify(lowered, joined({nest.batch, nest.rows, nest.columns}),
               {.name = nest.name, .value = epilogue, .buffer = nest.buffer, .offset = nest.offset});
  nest.name += "_parts";
  nest.value = make({.op = Op::accumulator, .type = type});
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
  return classify(lowered, axes, {.name = name, .value = value, .buffer = copy, .offset = place});
}

}  // namespace kprof::gen
