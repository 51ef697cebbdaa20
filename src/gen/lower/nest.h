#pragma once

#include <array>
#include <map>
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
  bool is_constant = false;

  std::int64_t bytes() const { return elements * size_of(type); }
};

enum class Pattern : std::uint8_t {
  map,          ///< No reduction. `columns` is the output's last axis.
  transpose,    ///< A map that reads along `rows`, which is one axis, and writes along `columns`.
  reduction,    ///< Any that is no contraction.
  contraction,  ///< The sum of a[batch, rows, depth] * b[batch, columns, depth].
};
inline constexpr std::array pattern_names{"map", "transpose", "reduction", "contraction"};

/// A side of a contraction. For `b`, `rows` are the result's columns.
struct Operand {
  Expr value;
  Exprs batch, rows, depth;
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

  Expr value;  ///< What is stored. It has an `accumulator` for the reduction.
  int buffer = 0;
  Expr offset;

  /// If the reduction is cut into parts: their axis, and how much of the depth each takes.
  Exprs part;
  std::int64_t part_depth = 0;

  bool prepares = false;  ///< It reads only constants, and so runs once, before all others.

  Type sum_type() const { return is_float(term->type) ? Type::f32 : Type::i32; }
  std::int64_t outputs() const { return extent_of(batch) * extent_of(rows) * extent_of(columns); }
  double work() const { return static_cast<double>(outputs()) * static_cast<double>(extent_of(depth)); }
};

/// A program as loop nests that run one after another.
struct Lowered {
  std::vector<Buffer> buffers;
  std::vector<Nest> nests;
  std::map<int, std::int64_t> tile_hints;
  int axis_count = 0;

  Expr new_axis(const std::string& name, std::int64_t extent);
  int add_scratch(const std::string& name, Type type, std::int64_t elements);
};

std::string to_text(const Lowered& lowered);

}  // namespace kprof::gen
