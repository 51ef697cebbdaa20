#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "core/shape.h"
#include "gen/ir/expr.h"

namespace kprof::gen {

enum class Role : std::uint8_t { input, stage, output };

/// A dense row-major tensor. Unless it is an input, `value` defines it at `origin` + `axes`.
struct Tensor {
  std::string name;
  Role role = Role::input;
  Type type = Type::f32;
  Shape shape;
  std::map<std::string, std::string> attributes;

  Exprs axes;
  Shape origin;
  Expr value;

  /// For an output that lives in an input's memory, that input. Outside its axes it keeps the old values.
  int alias = -1;

  bool has_rows = false;  ///< Its leading axes are the program's varying rows.
  /// For each axis of an input, the parameter that is its size or holds it. Empty if it is computed.
  std::vector<std::string> size_parameters;

  std::int64_t elements() const { return element_count(shape).value(); }
  std::int64_t bytes() const { return elements() * size_of(type); }
  /// Its values are the same in every run, so a kernel may rearrange them beforehand.
  bool is_constant() const { return attributes.contains("constant"); }
  /// The indices that `value` is stored at.
  Exprs place() const;
};

/// Whether one of `tensors` is written in the memory of this input.
inline bool is_overwritten(std::span<const Tensor> tensors, int input) {
  return std::ranges::count(tensors, input, &Tensor::alias) > 0;
}

/// An index that is checked when the kernel runs.
struct Guard {
  std::string tensor;
  std::size_t dimension = 0;
  std::int64_t extent = 0;

  /// The message for an index that fails.
  std::string failure(std::int64_t index) const;
};

/// An op with all its parameters known. A tensor's id is its place in the list; it reads only earlier ones.
struct Program {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<Guard> guards;
  std::map<int, std::int64_t> tile_hints;  ///< By the axis's id.
  int axis_count = 0;

  /// Every parameter's value, and the cell that names those which differ from their defaults: "m=8,n=8,k=8".
  std::map<std::string, std::string, std::less<>> parameters;
  std::string params;

  /// If it is not 0, the caller tells each run how many rows there are. Those are the first `row_axes` of
  /// each tensor that `has_rows`, taken as one. Here the first has this extent and the others 1, and a run of
  /// more rows takes them so many at a time.
  std::int64_t capacity = 0;
  int row_axes = 0;

  bool varies() const { return capacity > 0; }
  std::vector<int> ids_of(Role role) const;
};

/// "[2,3]"
std::string shape_text(Dims shape);

/// In the notation of the language, and in brackets if it binds less tightly than `context`. A load from
/// tensor `id` shows `tensors[id]`.
std::string to_text(const Expr& e, const std::vector<std::string>& tensors, int context = 0);
std::string to_text(const Program& program);

}  // namespace kprof::gen
