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
  accumulator,  ///< Stands for the reduction in an epilogue. Where a nest has several, `id` tells which.
  held,         ///< A value that a fused loop holds, and passes under this `name`. See held() in build.h.
  reduce,       ///< Folds operand 0 with `combine` over the axes that follow it.
  select,       ///< Only the arm that is taken is evaluated.
  lookup,       ///< Of the constants that follow operand 0, the one at that place.
  cast,
  add,
  subtract,
  multiply,
  divide,
  floor_divide,  ///< By a positive constant, as is `modulo`.
  modulo,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  ///< A count outside 0 to 31 shifts all bits out.
  shift_right,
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
  sin,
  cos,
};

constexpr bool is_binary(Op op) { return op >= Op::add && op <= Op::either; }
constexpr bool is_on_bits(Op op) { return op >= Op::bit_and && op <= Op::shift_right; }
constexpr bool is_comparison(Op op) { return op >= Op::less && op <= Op::not_equal; }
/// From `exp` on they take and give f32.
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
bool uses_any(const Expr& root, const Exprs& axes);

/// Whether one of `list` is built like `e`.
bool is_among(const Exprs& list, const Expr& e);

/// How the language and C++ write an operator or a function, and how tightly an operator binds.
struct Spelling {
  std::string_view in_language;
  std::string_view in_cpp;
  int precedence = 0;  ///< Zero for a function.
};
Spelling spelling_of(Op op);
inline constexpr int tightest = 12;  ///< Above every operator's precedence.

inline std::string bracketed(int precedence, int context, const std::string& text) {
  return precedence < context ? "(" + text + ")" : text;
}

}  // namespace kprof::gen
