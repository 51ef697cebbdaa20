#include <cmath>
#include <limits>

#include "gen/lower/axes.h"
#include "gen/lower/classify.h"
#include "gen/lower/softmax.h"
#include "gen/lower/transforms.h"

namespace kprof::gen {
namespace {

// The merge spells its parts out wherever the epilogue has a sum, and an expression's size is limited.
constexpr std::int64_t most_spelled_parts = 64;

std::int64_t count_sums(const Expr& e) {
  std::int64_t count = e->op == Op::accumulator || e->op == Op::held ? 1 : 0;
  for (const Expr& operand : e->operands) count += count_sums(operand);
  return count;
}

}  // namespace

bool can_split_attention(const Nest& nest, std::int64_t parts) {
  return nest.attention.statistics.empty() && count_sums(nest.value) * parts <= most_spelled_parts;
}

Nest split_attention(Lowered& lowered, Nest& nest, std::int64_t parts) {
  const Expr part = lowered.new_axis("part", parts);
  const Exprs rows = joined({{part}, nest.batch, nest.rows});
  const auto partial = [&](const std::string& name, const Expr& value, const Exprs& axes) {
    return Store{name, value, lowered.add_scratch(name, Type::f32, extent_of(axes)), flat_index(axes)};
  };
  const Store sums = partial("partial", accumulator(Type::f32), joined({rows, nest.columns}));
  const Store mosts = partial("partial_most", Softmax::most(), rows);
  const Store totals = partial("partial_total", Softmax::total(), rows);

  const auto read = [](const Store& store) { return load(store.buffer, Type::f32, {store.offset}); };
  const auto over_parts = [&](Op combine, const Expr& term) {
    Expr result = substitute(term, {{part->id, index_constant(0)}});
    for (std::int64_t i = 1; i < parts; ++i)
      result = binary(combine, result, substitute(term, {{part->id, index_constant(i)}}));
    return result;
  };
  Expr most = over_parts(Op::maximum, read(mosts));
  // In a row without keys, every part gets the weight 0.
  const Expr finite = binary(Op::maximum, most, constant(std::numeric_limits<float>::lowest(), Type::f32));
  const Expr weight = unary(Op::exp, binary(Op::subtract, read(mosts), finite));
  const Expr epilogue = rewrite(nest.value, [&](const Expr& e) -> Expr {
    if (same(e, Softmax::most())) return most;
    if (e->op != Op::accumulator && !same(e, Softmax::total())) return nullptr;
    return over_parts(Op::add, binary(Op::multiply, weight, read(e->op == Op::accumulator ? sums : totals)));
  });
  Nest merge = classify(lowered, joined({nest.batch, nest.rows, nest.columns}),
                        Store{nest.name, epilogue, nest.buffer, nest.offset});

  nest.name += "_parts";
  nest.part = {part};
  nest.value = sums.value;
  nest.buffer = sums.buffer;
  nest.offset = sums.offset;
  nest.attention.statistics = {mosts, totals};
  return merge;
}

}  // namespace kprof::gen
