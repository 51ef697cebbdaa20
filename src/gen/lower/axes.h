#pragma once

#include "gen/lower/nest.h"

// Changes of axes. Each rewrites `group` and the expressions over it, and keeps the order of their elements.

namespace kprof::gen {

using ExprRefs = std::vector<Expr*>;

/// Cuts an axis in two where it is divided by a factor of its extent, so that indices become sums again.
void split_divided_axes(Lowered& lowered, Exprs& group, const ExprRefs& exprs);

/// Joins neighbours that every index walks as one.
void merge_contiguous_axes(Lowered& lowered, Exprs& group, const ExprRefs& exprs);

/// Joins all, at the cost of divisions. The axis can be made longer than the group was.
void flatten_axes(Lowered& lowered, Exprs& group, const ExprRefs& exprs, std::int64_t extent);

/// The row-major number of a point in these groups, taken as one.
Expr flat_index(std::initializer_list<Exprs> groups);

}  // namespace kprof::gen
