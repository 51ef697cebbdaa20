#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gen/ir/expr.h"

namespace kprof::gen {

/// Memory that kernels use. All but scratch is passed by the caller, in this order.
struct Buffer {
  enum class Use : std::uint8_t { input, in_place, output, fault, scratch };
  std::string name;
  Use use = Use::input;
  Type type = Type::f32;
  std::int64_t elements = 0;
  bool is_constant = false;  ///< The same in every run: a constant input, or what is prepared from those.
  bool has_rows = false;     ///< An argument whose rows vary. See Program::capacity.

  std::int64_t bytes() const { return elements * size_of(type); }
};

enum class Pattern : std::uint8_t {
  map,          ///< No reduction. `columns` is the output's last axis.
  transpose,    ///< A map that reads along `rows`, which is one axis, and writes along `columns`.
  reduction,    ///< Any that is no contraction.
  contraction,  ///< The sum of a[batch, rows, depth] * b[batch, columns, depth].
  rows,         ///< Several `passes` along each of its `rows`.
  attention,    ///< A contraction whose `a` is a softmax of scores. Its `depth` is one axis, the keys.
};
inline constexpr std::array pattern_names{"map",         "transpose", "reduction",
                                          "contraction", "rows",      "attention"};

/// A side of a contraction. For `b`, `rows` are the result's columns.
struct Operand {
  Expr value;
  Exprs batch, rows, depth;
};

/// `buffer[offset] = value`
struct Store {
  std::string name;
  Expr value;
  int buffer = -1;
  Expr offset;
};

/// The result that a contraction's columns make from `first` on.
struct Section : Store {
  Exprs columns;
  std::int64_t first = 0;
};

/// One walk along a row. It stores a value for each column, or else it gives a scalar, which later passes
/// read as `held(scalar_name())`. A scalar that nothing else reads has no buffer.
struct Pass : Store {
  Exprs columns;  ///< Passes of the same extents have the same axes.
  Expr term;      ///< What is combined over the columns, if anything, for the `accumulator`.
  Op combine = Op::add;

  bool gives_scalar() const { return term || columns.empty(); }
  std::string scalar_name() const { return "scalars." + name + "_value"; }
};

/// The loop of an attention keeps for each row the `most` of its scores, the `total` of exp(score - most),
/// and for each column the sum of exp(score - most) * v. The epilogue has that sum as its `accumulator`, and
/// holds the other two. In a row without keys they are -inf, 0 and 0.
struct Attention {
  Operand q, k;  ///< The `rows` of `k` are the keys.
  Operand v;     ///< Its `rows` are the result's columns, and its `depth` the keys.
  Expr score;    ///< Of the `accumulator`, which is the sum of q * k.
  /// A row sees the keys from the first up to the end, both within 0 and the number of keys. The loop must
  /// leave out all others, whatever their `score`.
  Expr first_key, end_key;
  Type weight_type = Type::f32;   ///< What exp(score - most) may be rounded to before it meets v.
  std::vector<Store> statistics;  ///< One for each row, such as the logarithm of the total.
};

/// The `b` of a contraction, as small integer codes that a loop can keep packed and decode in registers. With
/// groups of 32, `(f32(Q[j, l // 2] >> 4 * (l % 2) & 15) - Z[j, l // 32]) * S[j, l // 32]` is
///
///     code: Q[j, l // 2] >> 4 * (l % 2) & 15      group values: Z[j, l // 32]
///     weight: f32(codes) - groups[0]              scale: S[j, l // 32]
struct LowBit {
  Exprs batch;
  Expr column, k;  ///< One axis each.

  Expr code;     ///< It reads only constants.
  int bits = 0;  ///< 2, 4 or 8.
  bool is_signed = false;

  /// What each code stands for, of `held_code()` alone, where a table of 16 is quicker than computing it.
  /// It can be evaluated for any value of `bits`. Otherwise null.
  Expr level;

  /// A multiple of 16. Within each so many of the depth, the group values and the scale stay the same.
  std::int64_t group = 0;
  Exprs group_values;

  Expr weight;  ///< Of `held_level()` or `held_code()`, and of each `held_group_value()`. It has no axes.
  Expr scale;   ///< What multiplies each weight of a group, and so may multiply their sum. It can be 1.

  /// Whether `weight` is the code plus a small whole number, as with a zero point.
  bool is_offset_code = false;

  /// Whether every `weight` is a value of this type, so that tensor cores can take it unrounded.
  bool is_exact_in(Type type) const;

  static Expr held_code();
  static Expr held_level();
  Expr held_group_value(std::size_t number) const;
};

/// One loop nest, which becomes one kernel. Loads name buffers and have flat offsets. Each group of axes is
/// numbered row-major, so a kernel sees four plain coordinates however many axes there are.
struct Nest {
  std::string name;
  Pattern pattern = Pattern::map;
  Exprs batch, rows, columns, depth;

  Expr term;  ///< What is combined over `depth`.
  Op combine = Op::add;
  Operand a, b;
  /// If it is above 1, that is the extent of the last of the `columns`, and each result is made of so many
  /// neighbouring sums: accumulators 0, 1 and so on.
  int products = 1;
  /// Another view of `b`. A backend that takes it makes its code, group values and scale read packed copies.
  std::optional<LowBit> low_bit;

  Expr value;  ///< What is stored. It has an `accumulator` for the reduction.
  int buffer = 0;
  Expr offset;
  std::vector<Section> sections;  ///< If it has any, they take the place of those three.

  /// If the reduction is cut into parts: their axis, and how much of the depth each takes.
  Exprs part;
  std::int64_t part_depth = 0;

  std::vector<Pass> passes;  ///< They take the place of all but `rows`.
  Attention attention;

  bool prepares = false;  ///< It makes a constant of constants, and so runs once, ahead of all runs.

  Type sum_type() const { return sum_type_of(term); }
  std::int64_t outputs() const { return extent_of(batch) * extent_of(rows) * extent_of(columns); }
  /// The columns of a row's longest pass.
  std::int64_t row_length() const;
  /// How many terms or elements it computes.
  double work() const;

  static Type sum_type_of(const Expr& term) {
    return is_element(term->type) ? arithmetic_type(term->type) : Type::i32;
  }
};

/// Without the axis of its products.
inline Exprs result_columns(const Nest& nest) {
  return {nest.columns.begin(), nest.columns.end() - (nest.products > 1 ? 1 : 0)};
}

using ExprRefs = std::vector<Expr*>;

/// Every expression in it.
ExprRefs exprs_of(Nest& nest);
Exprs exprs_of(const Nest& nest);

/// A program as loop nests that run one after another.
struct Lowered {
  std::vector<Buffer> buffers;
  std::vector<Nest> nests;
  std::map<int, std::int64_t> tile_hints;
  int axis_count = 0;

  /// If the rows vary: their most, and the ids of the axes that span them. In a nest such an axis is the
  /// first of its `batch` or of its `rows`.
  std::int64_t capacity = 0;
  std::set<int> varying_axes;

  std::vector<std::string> notes;  ///< What was fused, and what was not and why, in sentences.

  Expr new_axis(const std::string& name, std::int64_t extent);
  int add_scratch(const std::string& name, Type type, std::int64_t elements);

  bool varies(const Expr& axis) const { return axis->op == Op::axis && varying_axes.contains(axis->id); }
  bool varies(const Exprs& group) const { return !group.empty() && varies(group.front()); }

  /// Whether `value` is the same in every run.
  bool is_constant(const Expr& value) const;
};

std::string to_text(const Lowered& lowered);

}  // namespace kprof::gen
