#pragma once

#include <span>
#include <string_view>

#include "ops/cost.h"
#include "ops/family.h"

namespace kprof {

class Operands;

/// One op that kprof knows. Each file in families/ holds a table of these.
struct OpSpec {
  enum class Kind : std::uint8_t {
    plain,
    /// It does its work, if any, through the ops inside it. A model is for traces that do not show those.
    composite,
  };

  /// Separated by spaces, as `base_name` gives them.
  std::string_view names;
  /// Empty if each name, less any "_backward", is a class of its own.
  std::string_view op_class;
  Cost (*model)(Operands&) = nullptr;
  /// Names for the arguments, in order, with `_` for those of no interest. Overloads are separated by `|`,
  /// and chosen by their length; the first is also Python's. A tensor after the last is the `out=` argument,
  /// unless the last is `...`, for a list that traces may flatten.
  std::string_view signature;
  Kind kind = Kind::plain;
  Family family = Family::other;  ///< Filled in from the table. With `other`, the kernel's name decides.
};

std::span<const OpSpec> all_ops();

/// One spelling for an op: "aten::add_", "aten::add.out", "__iadd__" and "add" are all "add".
std::string_view base_name(std::string_view op);

/// Does the op write its result into its first argument?
bool is_in_place(std::string_view op);

/// Null for an op that these tables do not know. OpCatalog adds those that files describe.
const OpSpec* find_op(std::string_view op);

/// For an unknown op, whose spec is null, it is the base name.
std::string_view op_class_of(std::string_view op, const OpSpec* spec);

}  // namespace kprof
