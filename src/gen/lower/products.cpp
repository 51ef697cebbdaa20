#include <bit>

#include "gen/ir/factors.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"
#include "gen/lower/fusion.h"

namespace kprof::gen {
namespace {

constexpr std::size_t most_products = 4;  // the shortest run of sums that any main loop finishes

/// The sides of a sum of products, over the depth of `first`.
struct Product {
  Expr sum;
  std::pair<Expr, Expr> sides;
};

std::optional<Product> product_in(const Expr& sum, const Expr& first, const Exprs& axes) {
  const Exprs depth = axes_of(first);
  if (sum->combine != Op::add || sum->type != first->type || extent_of(axes_of(sum)) != extent_of(depth))
    return std::nullopt;
  const Expr term = recombined(substitute(sum->operands[0], unflattened(flat_index(depth), axes_of(sum))));
  const auto sides = axes.empty() ? std::nullopt : sides_of(term, axes.back());
  return sides ? std::optional(Product{sum, *sides}) : std::nullopt;
}

/// Empty unless `value` has several reductions, which are all products with one side in common. That side
/// comes first.
std::vector<Product> sharing_products(const Expr& value, const Exprs& axes) {
  const Exprs sums = find_all(value, Op::reduce);
  std::vector<Product> products;
  for (const Expr& sum : sums) {
    const auto product = product_in(sum, sums[0], axes);
    if (!product) return {};
    products.push_back(*product);
  }
  for (int turn = 0; turn < 2 && products.size() > 1; ++turn) {
    const auto shares = [&](const Product& each) { return same(each.sides.first, products[0].sides.first); };
    if (std::ranges::all_of(products, shares)) return products;
    for (Product& each : products) std::swap(each.sides.first, each.sides.second);
  }
  return {};
}

Nest interleave(Lowered& lowered, const Step& step, const std::vector<Product>& products) {
  if (products.size() > most_products) throw Obstacle("a loop takes at most {} products", most_products);
  const auto count = static_cast<int>(std::bit_ceil(products.size()));
  const Expr which = lowered.new_axis("product", count);
  Expr value = step.value;
  Expr others;
  for (auto i = static_cast<int>(products.size()); i-- > 0;) {
    const auto& [sum, sides] = products[i];
    value = replaced(value, sum, accumulator(sum->type, i));
    others = others ? select_inside(binary(Op::equal, which, index_constant(i)), sides.second, others)
                    : sides.second;
  }
  Nest nest = classify(lowered, joined({step.axes, {which}}),
                       Nest{.name = step.name,
                            .depth = axes_of(products[0].sum),
                            .term = binary(Op::multiply, products[0].sides.first, others),
                            .value = value,
                            .buffer = step.buffer,
                            .offset = step.offset});
  if (nest.pattern != Pattern::contraction)
    throw Obstacle("with one row, a loop gains only if the weights are @constant");
  nest.products = count;
  return nest;
}

/// Whether `stage` is a reduction that `reader` takes element by element, perhaps from several parts of it.
bool feeds(const Step& stage, const Step& reader, const Lowered& lowered) {
  const Exprs loads = reads_of(reader.value, stage.buffer);
  const auto differs_everywhere = [&](const Expr& read) {
    return std::ranges::all_of(reader.axes, [&](const Expr& axis) { return uses(read, axis); }) &&
           is_safe_anywhere(read, lowered);
  };
  return !stage.fused && has_op(stage.value, Op::reduce) &&
         extent_of(stage.axes) == std::ssize(loads) * extent_of(reader.axes) &&
         std::ranges::all_of(loads, differs_everywhere);
}

void check_private(const Lowered& lowered, const Steps& steps, std::size_t stage, std::size_t reader) {
  const Step& own = steps[stage];
  if (own.must_be_stored) throw Obstacle("{} must be stored", own.name);
  for (const Step& other : steps) {
    if (&other != &steps[reader] && reads(other, own.buffer))
      throw Obstacle("{} also reads {}", other.name, own.name);
  }
  if (is_overtaken(own.value, std::span(steps).subspan(stage, reader + 1 - stage), lowered))
    throw Obstacle("an input of {} is overwritten first", own.name);
}

/// Returns the step's new place.
std::size_t fuse_into(Lowered& lowered, Steps& steps, std::size_t place) {
  Step whole = steps[place];
  std::vector<std::size_t> stages;
  Steps members;
  for (std::size_t i = 0; i < place; ++i) {
    const bool is_a_stage = lowered.buffers[steps[i].buffer].use != Buffer::Use::in_place;
    if (!is_a_stage || !feeds(steps[i], steps[place], lowered)) continue;
    whole.value = with_inlined(whole.value, steps[i]);
    stages.push_back(i);
    members.push_back(steps[i]);
  }
  members.push_back(whole);
  const std::vector<Product> products = sharing_products(whole.value, whole.axes);
  if (products.empty()) return place;
  try {
    for (const std::size_t stage : stages) check_private(lowered, steps, stage, place);
    steps[place].fused = interleave(lowered, whole, products);
  } catch (const Obstacle& obstacle) {
    lowered.notes.push_back(
        fmt::format("The products of {} are not fused, since {}.", names_of(members), obstacle.what()));
    return place;
  }
  lowered.notes.push_back(fmt::format("{} are one kernel: their {} products share an operand and a loop.",
                                      names_of(members), products.size()));
  for (std::size_t i = stages.size(); i-- > 0;)
    steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(stages[i]));
  return place - stages.size();
}

}  // namespace

void fuse_products(Lowered& lowered, Steps& steps) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].fused) i = fuse_into(lowered, steps, i);
  }
}

}  // namespace kprof::gen
