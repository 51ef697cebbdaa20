#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/lists.h"
#include "gen/ir/type.h"

namespace kprof::gen {

enum class Op : std::uint8_t {
  constant,     ///< `value`
  axis,         ///< Runs over `range`, which starts at 0. It has an `id` and a `name`.
  affine,       ///< `value` + the sum of `factors` times `operands`, on indices
  load,         ///< From tensor `id`. The operands are its indices, or after lowering one flat offset.
  checked,      ///< The operand if it lies in `range`. Otherwise it reports guard `id`, and gives 0.
  accumulator,  ///< Stands for the reduction in an epilogue.
  reduce,       ///< Folds operand 0 with `combine` over the axes that follow it.
  select,       ///< Only the arm that is taken is evaluated.
  cast,
  add,
  subtract,
  multiply,
  divide,
  floor_divide,  ///< By a positive constant, as is `modulo`.
  modulo,
  minimum,  ///< These two pass NaN on.
  maximum,
  less,
  less_equal,
  equal,
  not_equal,
  both,  ///< These two stop at an operand that decides.
  either,
  opposite,
  negate,
  abs,
  exp,
  log,
  sqrt,
  tanh,
  erf,
};

constexpr bool is_comparison(Op op) { return op >= Op::less && op <= Op::not_equal; }
/// From `exp` on they take and give f32, and rise.
constexpr bool is_real_function(Op op) { return op >= Op::exp; }

/// Both ends are included.
struct Interval {
  std::int64_t low = 0;
  std::int64_t high = 0;

  bool contains(Interval other) const { return low <= other.low && other.high <= high; }
};

struct Node;

/// Immutable, and shared between the expressions that use it.
using Expr = std::shared_ptr<const Node>;
using Exprs = std::vector<Expr>;

struct Node {
  Op op = Op::constant;
  Type type = Type::index;  ///< For a value that comes from memory or a cast, the narrow type that holds it.
  Exprs operands;
  std::vector<std::int64_t> factors;
  double value = 0;
  int id = 0;
  Op combine = Op::add;
  Interval range;  ///< Of an index: every value that it can take, whatever the conditions around it.
  std::string name;

  std::size_t hash = 0;
  std::size_t size = 1;  ///< Its nodes, counted as a tree.
  std::size_t depth = 1;
};

/// Indices stay within this, so that a double holds them exactly.
inline constexpr std::int64_t max_index = std::int64_t{1} << 50;

/// Completes a node as it stands. Throws Error if it is too large. See build.h for makers that simplify.
Expr make(Node node);

inline bool is_constant(const Expr& e) { return e->op == Op::constant; }
inline bool is_constant(const Expr& e, double value) { return is_constant(e) && e->value == value; }
inline std::int64_t integer_of(const Expr& constant) { return static_cast<std::int64_t>(constant->value); }
inline std::int64_t extent_of(const Expr& axis) { return axis->range.high + 1; }
std::int64_t extent_of(std::span<const Expr> axes);
inline Exprs axes_of(const Expr& reduction) {
  return {reduction->operands.begin() + 1, reduction->operands.end()};
}

/// Whether the two are built alike.
bool same(const Expr& a, const Expr& b);

/// The distinct nodes with this op, outer ones first. A null root has none.
Exprs find_all(const Expr& root, Op op);
inline bool has_op(const Expr& root, Op op) { return !find_all(root, op).empty(); }

bool uses(const Expr& root, const Expr& axis);

/// How the language and C++ write an operator or a function, and how tightly an operator binds.
struct Spelling {
  std::string_view in_language;
  std::string_view in_cpp;
  int precedence = 0;  ///< Zero for a function.
};
Spelling spelling_of(Op op);

inline std::string bracketed(int precedence, int context, const std::string& text) {
  return precedence < context ? "(" + text + ")" : text;
}

}  // namespace kprof::gen
