#include <cmath>
#include <ranges>

#include "core/error.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"
#include "gen/lower/fusion.h"
#include "gen/lower/softmax.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t largest_head = 1024;  // a tile of results must stay at hand

Expr sum_of_products_in(const Step& step) {
  const Exprs sums = step.fused ? Exprs() : find_all(step.value, Op::reduce);
  const bool is_one = !sums.empty() && sums[0]->combine == Op::add && sums[0]->type == Type::f32 &&
                      (sums[0]->operands[0]->op == Op::multiply || sums[0]->operands[0]->op == Op::divide ||
                       sums[0]->operands[0]->op == Op::select);
  return is_one ? sums[0] : nullptr;
}

bool is_multiple_of_exp(const Expr& e) {
  if (e->op == Op::exp) return true;
  const bool passes_on = e->op == Op::cast || e->op == Op::select || e->op == Op::multiply;
  return passes_on ? std::ranges::any_of(e->operands, is_multiple_of_exp)
                   : e->op == Op::divide && is_multiple_of_exp(e->operands[0]);
}

/// The steps of a would-be attention.
struct Chain {
  std::size_t first = 0, last = 0;  ///< The places of the two products.
  Steps between;  ///< The first product, and all that follows from it but not from the last.
  Steps after;    ///< The last product, and what follows from it.

  Chain(const Steps& steps, std::size_t scores, std::size_t result)
      : first(scores), last(result), between{steps[scores]} {
    for (std::size_t i = first + 1; i < steps.size(); ++i) {
      if (i == last || reads_any(steps[i], after)) {
        after.push_back(steps[i]);
      } else if (reads_any(steps[i], between)) {
        between.push_back(steps[i]);
      }
    }
  }

  /// Whether the last product weighs by exps of the scores, which something else adds up along their rows.
  bool has_softmax(std::int64_t keys) const {
    const auto adds_exps = [&](const Step& step) {
      const Exprs sums = step.fused ? Exprs() : find_all(step.value, Op::reduce);
      if (sums.empty() || sums[0]->combine != Op::add) return false;
      Expr term = sums[0]->operands[0];
      for (const Step& earlier : between | std::views::reverse) {
        const bool is_scores = &earlier == between.data();
        if (is_scores && reads_of(term, earlier.buffer).empty()) return false;
        if (is_scores || (!earlier.fused && !has_op(earlier.value, Op::reduce)))
          term = with_inlined(term, earlier);
      }
      return is_multiple_of_exp(term);
    };
    return std::ranges::any_of(between,
                               [&](const Step& step) {
                                 return extent_of(step.axes) * keys == extent_of(between[0].axes) &&
                                        adds_exps(step);
                               }) &&
           adds_exps(after[0]);
  }

  /// With all that lies between the products in place of its loads, down to but not including step `until`.
  Expr expanded(Expr value, std::size_t until = 0) const {
    for (std::size_t i = between.size(); i-- > until;) value = with_inlined(value, between[i]);
    return value;
  }
};

/// What lies between the products and is needed outside. It must be a value for each row of scores.
std::vector<Store> statistics_of(const Chain& chain, const Softmax& softmax, const Lowered& lowered) {
  const Step& scores = chain.between[0];
  const Expr& key = softmax.key();
  const auto at_key = filtered(reads_of(chain.expanded(chain.after[0].value, 1), scores.buffer),
                               [&](const Expr& read) { return uses(read, key); });
  const Expr row = floor_divide(at_key.at(0)->operands[0], extent_of(key));
  // The loop's own maximum passes over NaN.
  const Expr total = Softmax::total();
  const Expr is_plain = binary(Op::either, binary(Op::equal, total, total),
                               binary(Op::equal, Softmax::most(), constant(INFINITY, Type::f32)));

  std::vector<Store> statistics;
  for (const Step& step : chain.between) {
    const auto later = std::ranges::find_if(chain.after.begin() + 1, chain.after.end(),
                                            [&](const Step& reader) { return reads(reader, step.buffer); });
    if (!step.must_be_stored && later == chain.after.end()) continue;
    const bool is_in_place = lowered.buffers[step.buffer].use == Buffer::Use::in_place;
    if (extent_of(step.axes) * extent_of(key) != extent_of(scores.axes) || uses(row, key) || is_in_place) {
      throw step.must_be_stored ? Obstacle("{} must be stored", step.name)
                                : Obstacle("{} also reads {}", later->name, step.name);
    }
    const Substitution place = unflattened(row, step.axes);
    const Expr value = softmax.streamed(chain.expanded(recombined(substitute(step.value, place))));
    statistics.push_back({step.name,
                          replaced(value, Softmax::most(), select(is_plain, Softmax::most(), total)),
                          step.buffer, recombined(substitute(step.offset, place))});
  }
  return statistics;
}

/// Takes the first product and the masks out of the score. A mask that is a range of keys goes for good.
Attention take_score_apart(const Softmax& softmax, const Lowered& lowered) {
  const Expr& key = softmax.key();
  const Exprs products = find_all(softmax.score().whole(), Op::reduce);
  if (products.size() > 1) throw Obstacle("its scores have a second reduction in them");
  const auto sides = sides_of(products[0]->operands[0], key);
  if (!sides || products[0]->combine != Op::add || products[0]->type != Type::f32)
    throw Obstacle("its scores are no product of floats, of which one side has the keys");

  KeyRange keys = all_keys(key);
  Masked rest{softmax.score().value};
  for (const Expr& condition : softmax.score().conditions) {
    const bool can_move = is_safe_anywhere(condition, lowered) && !has_op(condition, Op::reduce);
    const KeyRange own = keys_where(condition, key);
    if (can_move) keys = intersection(keys, own);
    if (!can_move || !own.is_exact) rest.conditions.push_back(condition);
  }
  const Expr score = is_safe_anywhere(rest.whole(), lowered) ? rest.whole() : softmax.score().whole();
  const Exprs depth = axes_of(products[0]);
  return {.q = {.value = sides->first, .depth = depth},
          .k = {.value = sides->second, .rows = {key}, .depth = depth},
          .v = {.value = softmax.v(), .depth = {key}},
          .score = replaced(score, products[0], accumulator(Type::f32)),
          .first_key = keys.first,
          .end_key = keys.end,
          .weight_type = softmax.weight_type()};
}

/// Columns leave the weights as they are, and rows the keys and values. So query heads that share those are
/// rows.
void group_axes(Lowered& lowered, Exprs axes, Nest& nest) {
  Attention& attention = nest.attention;
  split_divided_axes(lowered, axes, exprs_of(nest));
  Expr innermost_query;
  for (const Expr& axis : axes) {
    const bool moves_weights =
        std::ranges::any_of(Exprs{attention.q.value, attention.score, attention.first_key, attention.end_key},
                            [&](const Expr& e) { return uses(e, axis); });
    const bool moves_values = uses(attention.v.value, axis);
    if (uses(attention.k.value, axis) || (moves_values && (moves_weights || lowered.varies(axis)))) {
      nest.batch.push_back(axis);
    } else {
      (moves_values ? nest.columns : nest.rows).push_back(axis);
    }
    if (moves_weights) innermost_query = axis;
  }
  if (innermost_query && uses(attention.v.value, innermost_query) &&
      !uses(attention.k.value, innermost_query))
    throw Obstacle("its values differ from query to query, as by dropout or under a mask of their own");
  for (Exprs* group : {&nest.batch, &nest.rows, &nest.columns})
    merge_contiguous_axes(lowered, *group, exprs_of(nest));
  attention.q.batch = attention.k.batch = attention.v.batch = nest.batch;
  attention.q.rows = nest.rows;
  attention.v.rows = nest.columns;
  if (std::max(extent_of(nest.columns), extent_of(attention.q.depth)) > largest_head)
    throw Obstacle("a head has over {} elements", largest_head);
}

void check_movable(const Nest& nest, const Steps& steps, const Chain& chain, const Lowered& lowered) {
  const Attention& attention = nest.attention;

  for (const Expr& e : exprs_of(nest)) {
    const auto is_read = [&](const Step& step) { return !reads_of(e, step.buffer).empty(); };
    const bool is_epilogue = e == nest.value;
    const auto moved_past =
        std::span(steps).subspan(chain.first, chain.last + (is_epilogue ? 0 : 1) - chain.first);
    if (is_overtaken(e, moved_past, lowered) ||
        std::ranges::any_of(std::span(steps).subspan(chain.last + 1), is_read))
      throw Obstacle("something that it reads is written between its steps");
  }
  for (const Store& statistic : attention.statistics) {
    const std::int64_t covered = extent_of(find_all(statistic.offset, Op::axis));
    if (covered != lowered.buffers[statistic.buffer].elements ||
        covered != extent_of(nest.batch) * extent_of(nest.rows))
      throw Obstacle("the rows of {} are not those of {}", statistic.name, nest.name);
  }
}

/// Its value will be computed at those places for every key.
void check_reads_of(const Step& stage, const Steps& steps, const Lowered& lowered) {
  for (const Step& reader : steps) {
    for (const Expr& read : reads_of(reader.value, stage.buffer)) {
      if (!is_safe_anywhere(read, lowered))
        throw Obstacle("{} is read at indices that can be out of range", stage.name);
    }
  }
}

Nest attention_of(Lowered& lowered, const Steps& steps, const Chain& chain) try {
  const Step& result = steps[chain.last];
  if (std::ranges::any_of(chain.between, [](const Step& step) { return step.fused.has_value(); }))
    throw Obstacle("another attention lies within it");
  for (const Step& step : chain.between) check_reads_of(step, steps, lowered);
  const Softmax softmax(chain.expanded(sum_of_products_in(result)), lowered);
  Nest nest{.name = result.name,
            .pattern = Pattern::attention,
            .depth = {softmax.key()},
            .term = cast(softmax.v(), Type::f32),
            .value = softmax.streamed(chain.expanded(result.value)),
            .buffer = result.buffer,
            .offset = result.offset,
            .attention = take_score_apart(softmax, lowered)};
  nest.attention.statistics = statistics_of(chain, softmax, lowered);
  group_axes(lowered, result.axes, nest);
  check_movable(nest, steps, chain, lowered);
  return nest;
} catch (const Error& error) {
  throw Obstacle("{}", error.what());
}

std::string describe(const Nest& nest, const std::string& names, const Steps& steps) {
  const Attention& attention = nest.attention;
  const bool skips =
      !is_constant(attention.first_key, 0) || !same(attention.end_key, all_keys(nest.depth[0]).end);
  const bool has_other_mask = !masks_of(attention.score).conditions.empty();
  std::string note = fmt::format("{} are one streaming attention, which never stores the scores.", names);
  if (skips) note += " It skips the blocks of keys that its mask removes.";
  if (has_other_mask)
    note += fmt::format(" {} mask is no range of keys, so it is tested key by key.",
                        skips ? "Part of its" : "Its");
  for (const Step& step : steps) {
    const auto is_by_key = [&](const Expr& read) {
      return uses(read, nest.depth[0]) && uses_any(read, nest.rows);
    };
    if (std::ranges::any_of(reads_of(attention.score, step.buffer), is_by_key))
      note += fmt::format(" But {}, which goes into them, is stored.", step.name);
  }
  return note;
}

/// Returns whether the steps changed.
bool try_chain(Lowered& lowered, Steps& steps, const Chain& chain) {
  Steps members = chain.between;
  members.push_back(steps[chain.last]);
  try {
    const Nest& nest = steps[chain.last].fused.emplace(attention_of(lowered, steps, chain));
    lowered.notes.push_back(describe(nest, names_of(members), steps));
  } catch (const Obstacle& obstacle) {
    lowered.notes.push_back(
        fmt::format("{} are not fused as an attention, since {}.", names_of(members), obstacle.what()));
    return false;
  }
  std::erase_if(steps, [&](const Step& step) {
    return std::ranges::count(chain.between, step.buffer, &Step::buffer) > 0;
  });
  return true;
}

/// The last product before it is tried first, since earlier ones may only make its operands.
bool fuse_into(Lowered& lowered, Steps& steps, std::size_t last) {
  const Expr sum = sum_of_products_in(steps[last]);
  for (std::size_t first = last; sum && first-- > 0;) {
    if (!sum_of_products_in(steps[first])) continue;
    const Chain chain(steps, first, last);
    const bool is_a_product = extent_of(steps[first].axes) % extent_of(axes_of(sum)) == 0;
    if (is_a_product && chain.has_softmax(extent_of(axes_of(sum)))) return try_chain(lowered, steps, chain);
  }
  return false;
}

}  // namespace

void fuse_attention(Lowered& lowered, Steps& steps) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const int buffer = steps[i].buffer;
    if (fuse_into(lowered, steps, i)) i = std::ranges::find(steps, buffer, &Step::buffer) - steps.begin();
  }
}

}  // namespace kprof::gen
