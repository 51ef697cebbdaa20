#include "bench/effort.h"

#include <algorithm>

#include "gen/ir/linear.h"
#include "gen/lower/axes.h"
#include "gen/lower/lower.h"

namespace kprof::bench {
namespace {

using gen::Expr;
using gen::Exprs;
using gen::Op;

/// The factors that change along the sum. A mask that gives 0 is looked through.
void gather_factors(const Expr& term, const Exprs& depth, Exprs& factors) {
  if (term->op == Op::multiply) {
    for (const Expr& operand : term->operands) gather_factors(operand, depth, factors);
  } else if (term->op == Op::cast || (term->op == Op::divide && !uses(term->operands[1], depth.back()))) {
    gather_factors(term->operands[0], depth, factors);
  } else if (term->op == Op::select && is_constant(term->operands[2], 0)) {
    gather_factors(term->operands[1], depth, factors);
  } else if (std::ranges::any_of(depth, [&](const Expr& axis) { return uses(term, axis); })) {
    factors.push_back(term);
  }
}

/// For each tensor, whether it follows from constant inputs alone.
std::vector<bool> constancy_of(const gen::Program& program) {
  std::vector<bool> is_constant;
  for (const gen::Tensor& tensor : program.tensors) {
    const auto reads_constant = [&](const Expr& load) -> bool { return is_constant[load->id]; };
    is_constant.push_back(tensor.role == gen::Role::input
                              ? tensor.is_constant()
                              : std::ranges::all_of(find_all(tensor.value, Op::load), reads_constant));
  }
  return is_constant;
}

std::optional<Product> product_of(const gen::Tensor& tensor, const Expr& sum,
                                  const std::vector<bool>& constancy) {
  const Exprs depth = axes_of(sum);
  if (sum->combine != Op::add || depth.empty()) return std::nullopt;
  Exprs factors;
  gather_factors(sum->operands[0], depth, factors);
  if (factors.size() < 2 || same(factors.front(), factors.back())) return std::nullopt;
  const auto is_constant = [&](const Expr& factor) {
    return std::ranges::all_of(find_all(factor, Op::load),
                               [&](const Expr& load) -> bool { return constancy[load->id]; });
  };
  std::ranges::stable_partition(factors, std::not_fn(is_constant));
  const std::span b = std::span(factors).subspan(1);
  Product product{.k = gen::extent_of(depth), .is_b_constant = std::ranges::all_of(b, is_constant)};
  for (const Expr& axis : tensor.axes) {
    const bool is_of_b = std::ranges::any_of(b, [&](const Expr& factor) { return uses(factor, axis); });
    const bool is_of_a = uses(factors[0], axis);
    std::int64_t& alone = is_of_a ? product.m : product.n;
    if (is_of_a || is_of_b) (is_of_a && is_of_b ? product.batch : alone) *= extent_of(axis);
  }
  const Exprs loads = find_all(b[0], Op::load);
  product.is_b_transposed =
      !loads.empty() && !loads[0]->operands.empty() && uses(loads[0]->operands.back(), depth.back());
  return product;
}

/// Those of the keys outside each row's range. None if the ranges are data.
double masked_flops(const gen::Nest& nest) {
  const gen::Attention& attention = nest.attention;
  const Expr seen = binary(Op::subtract, attention.end_key, attention.first_key);
  if (has_op(seen, Op::load)) return 0;
  const Exprs axes = find_all(seen, Op::axis);
  const std::int64_t rows = gen::extent_of(axes);
  std::int64_t pairs = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    const Expr here = substitute(seen, unflattened(gen::index_constant(row), axes));
    pairs += gen::extent_of(nest.depth) - std::max<std::int64_t>(integer_of(here), 0);
  }
  return 2 * nest.work() / static_cast<double>(rows * gen::extent_of(nest.depth)) *
         static_cast<double>(pairs);
}

double extent(const Exprs& axes) {
  double product = 1;
  for (const Expr& axis : axes) product *= static_cast<double>(extent_of(axis));
  return product;
}

}  // namespace

std::vector<Product> products_of(const gen::Program& program) {
  const std::vector<bool> constancy = constancy_of(program);
  std::vector<Product> products;
  for (const gen::Tensor& tensor : program.tensors) {
    for (const Expr& reduction : find_all(tensor.value, Op::reduce)) {
      if (const auto product = product_of(tensor, reduction, constancy)) products.push_back(*product);
    }
  }
  return products;
}

Effort effort_of(const gen::Program& program) {
  Effort effort;
  for (const Product& each : products_of(program))
    effort.flops += 2 * static_cast<double>(each.batch * each.m * each.n) * static_cast<double>(each.k);
  const gen::Lowered lowered = gen::lower(program, false);
  for (const gen::Nest& nest : lowered.nests) {
    if (nest.pattern == gen::Pattern::attention) effort.flops -= masked_flops(nest);
  }

  std::vector<double> reads(program.tensors.size());
  for (const gen::Tensor& tensor : program.tensors) {
    if (tensor.role == gen::Role::output) effort.bytes += extent(tensor.axes) * size_of(tensor.type);
    if (extent(tensor.axes) == 0) continue;
    for (const Expr& load : find_all(tensor.value, Op::load))
      reads[load->id] += extent(find_all(load, Op::axis));
  }
  for (const int id : program.ids_of(gen::Role::input)) {
    const gen::Tensor& input = program.tensors[id];
    effort.bytes += std::min(reads[id], static_cast<double>(input.elements())) * size_of(input.type);
  }
  return effort;
}

}  // namespace kprof::bench
