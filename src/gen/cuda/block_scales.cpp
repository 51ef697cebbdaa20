#include "gen/cuda/block_scales.h"

#include "gen/cuda/hardware.h"
#include "gen/ir/factors.h"
#include "gen/lower/axes.h"

namespace kprof::gen::cuda {
namespace {

constexpr int least_columns = 8, most_columns = 256;

/// Whether `value` is the same within each `block` points of a group.
bool is_blockwise(const Lowered& lowered, const Expr& value, const Exprs& group, std::int64_t block) {
  const Expr blocks = axis("block", lowered.axis_count, ceil_divide(extent_of(group), block));
  const Expr within = axis("within", lowered.axis_count + 1, block);
  return !uses(substitute(value, unflattened(flat_index({blocks, within}), group)), within);
}

std::optional<ScaledOperand> taken_apart(const Lowered& lowered, const Operand& operand) {
  Factors others = factors_of(operand.value);
  const Factors codes =
      take_factors(others, [](const Expr& factor) { return is_fp8(unwidened(factor)->type); });
  if (codes.size() != 1 || codes[0].divides) return std::nullopt;
  ScaledOperand parts{operand, operand};
  parts.codes.value = unwidened(codes[0].value);
  parts.scale.value = cast(product_of(others), Type::f32);
  return is_blockwise(lowered, parts.scale.value, operand.depth, line_bytes) ? std::optional(parts)
                                                                             : std::nullopt;
}

}  // namespace

std::optional<BlockScales> block_scales_of(const Lowered& lowered, const Nest& nest) {
  const auto a = taken_apart(lowered, nest.a);
  const auto b = taken_apart(lowered, nest.b);
  if (!a || !b || a->codes.value->type != b->codes.value->type) return std::nullopt;
  for (int columns = most_columns; columns >= least_columns; columns /= 2) {
    if (is_blockwise(lowered, b->scale.value, nest.b.rows, columns)) return BlockScales{*a, *b, columns};
  }
  return std::nullopt;
}

Operand scaled_by(Operand codes, const Operand& scale) {
  if (is_constant(scale.value, 1)) return codes;
  Expr factor = scale.value;
  for (const auto group : {&Operand::batch, &Operand::rows, &Operand::depth})
    factor = substitute(factor, unflattened(flat_index(codes.*group), scale.*group));
  codes.value = binary(Op::multiply, codes.value, factor);
  return codes;
}

}  // namespace kprof::gen::cuda
