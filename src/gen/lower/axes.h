#pragma once

#include "gen/ir/build.h"
#include "gen/lower/nest.h"

// Changes of axes. Each rewrites `group` and the expressions over it, and keeps the order of their elements.

namespace kprof::gen {

/// Cuts an axis in two where it is divided by a factor of its extent, so that indices become sums again.
/// With c in 32, X[100 * (c // 16) + c % 16] becomes X[100 * c1 + c0], with c1 in 2 and c0 in 16.
void split_divided_axes(Lowered& lowered, Exprs& group, const ExprRefs& exprs);

/// Cuts an axis in two where a condition turns at a factor of its extent, so that it is the same along each
/// piece. With c in 64, c < 32 becomes c1 < 1, with c1 in 2 and c0 in 32.
void split_at_conditions(Lowered& lowered, Exprs& group, const ExprRefs& exprs);

/// Joins neighbours that every index walks as one. With i in 4 and j in 6, X[6 * i + j] becomes X[ij], with
/// ij in 24. A read of b[j] beside it would keep the two apart. An axis that varies stays by itself.
void merge_contiguous_axes(Lowered& lowered, Exprs& group, const ExprRefs& exprs);

/// Joins all, at the cost of divisions. The axis can be made longer than the group was.
/// With i in 4 and j in 6, X[10 * i + j] becomes X[10 * (ij // 6) + ij % 6].
void flatten_axes(Lowered& lowered, Exprs& group, const ExprRefs& exprs, std::int64_t extent);

Exprs joined(std::initializer_list<Exprs> groups);
/// The row-major number of a point.
Expr flat_index(const Exprs& axes);
/// The point with that number.
Substitution unflattened(const Expr& number, const Exprs& axes);

/// With 6 * (x // 6) + x % 6, and the like, as x again.
Expr recombined(const Expr& root);

}  // namespace kprof::gen
