#pragma once

#include <optional>

#include "gen/ir/linear.h"
#include "gen/lower/nest.h"

namespace kprof::gen {

/// Gives a nest that has only its name, value, buffer and offset its pattern and its groups of `axes`. For
/// example:
///
///     Y[i, j] = X[i, j] + b[j]                  map          rows i, columns j
///     Y[n, i, j] = X[n, j, i]                   transpose    batch n, rows i, columns j
///     Y[i] = sum(X[i, r])                       reduction    columns i, depth r
///     Y[n, i, j] = sum(A[n, i, r] * B[n, r, j]) contraction  batch n, rows i, columns j, depth r
///
/// In a contraction both sides use the batch axes, only `a` the rows, and only `b` the columns. So a
/// convolution is one too: its positions are rows, its filters columns, and its taps and channels the depth.
Nest classify(Lowered& lowered, Exprs axes, Nest nest);
Nest classify(Lowered& lowered, Exprs axes, const Store& store);

/// A product as two sides, of which only the second uses `axis`. Its factors are regrouped if need be.
std::optional<std::pair<Expr, Expr>> sides_of(const Expr& term, const Expr& axis);

/// A value that is just an element of a buffer, or 0 where `inside` fails.
struct PlainRead {
  Expr load;
  Expr inside;

  const Expr& offset() const { return load->operands[0]; }
};
std::optional<PlainRead> plain_read(const Expr& value);

/// Whether some load in `value` goes to the next element with each step of the group's last axis.
bool reads_along(const Expr& value, const Exprs& group);

/// Whether an operand's neighbours in memory differ in depth, and not in row.
inline bool is_depth_major(const Operand& operand) {
  return reads_along(operand.value, operand.depth) || !reads_along(operand.value, operand.rows);
}

/// Whether it is a reduction that is best done with neighbouring terms side by side, and not results.
bool runs_along_depth(const Nest& nest);

}  // namespace kprof::gen
