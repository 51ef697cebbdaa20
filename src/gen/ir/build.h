#pragma once

#include <map>

#include "gen/ir/expr.h"

// Makers of expressions. They fold constants, keep indices in one form and bring operands to a common type.
// Operands of the wrong type throw Error.

namespace kprof::gen {

Expr constant(double value, Type type);

/// An axis of extent 1 is the constant 0.
Expr axis(std::string name, int id, std::int64_t extent);

Expr load(int tensor, Type type, Exprs indices);
Expr checked(const Expr& index, std::int64_t extent, int guard);
Expr cast(const Expr& value, Type type);
Expr unary(Op op, const Expr& operand);
Expr binary(Op op, const Expr& left, const Expr& right);
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);

/// `items[index]`. The items are constants, and the index is in range.
Expr lookup(const Expr& index, Exprs items);

/// Stands for a nest's reduction, or the one with this number.
Expr accumulator(Type type, int number = 0);

/// Stands for a value that the loop of a fused nest holds. Generated code calls it `name`, or `name[lane]` if
/// it differs between the lanes of a run.
Expr held(std::string name, Type type, bool has_lanes);
inline bool has_lanes(const Expr& held) { return held->value != 0; }

/// `combine` is add, minimum, maximum or either.
Expr reduce(Op combine, const Expr& term, Exprs axes);

/// The result of a reduction over nothing.
Expr identity_of(Op combine, Type type);

/// What an op gives for these operands, in f64. For a unary op `b` is ignored.
double apply(Op op, Type type, double a, double b);

/// What a cast from `from` to `to` makes of a value.
double apply_cast(double value, Type from, Type to);

/// The same op on other operands.
Expr with_operands(const Node& node, Exprs operands);

/// Rebuilds `root`. Where `replace` gives an expression, that takes the node's place and is not entered.
Expr rewrite(const Expr& root, const std::function<Expr(const Expr&)>& replace);

/// With `to` wherever a part is built like `from`.
Expr replaced(const Expr& root, const Expr& from, const Expr& to);

/// From an axis's id to its value.
using Substitution = std::map<int, Expr>;
Expr substitute(const Expr& root, const Substitution& values);

}  // namespace kprof::gen
