#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ops/cost.h"
#include "ops/family.h"

namespace kprof {

class Operands;

/// One op that kprof knows. Each file in families/ holds a table of these.
struct OpSpec {
  /// Separated by spaces, as `base_name` gives them.
  std::string_view names;
  std::string_view op_class;
  Cost (*model)(Operands&) = nullptr;
  /// Names for the arguments, in order, with `_` for those of no interest. Overloads are separated by `|`,
  /// and chosen by their length. A tensor after the last is the `out=` argument.
  std::string_view signature;
  Family family = Family::other;  ///< Filled in from the table.
};

std::span<const OpSpec> all_ops();

/// One spelling for an op: "aten::addmm_", "aten::addmm.out" and "addmm" are all "addmm".
std::string_view base_name(std::string_view op);

/// Null for an op that kprof does not know.
const OpSpec* find_op(std::string_view op);

/// The spec's class, or for an unknown op its base name.
std::string_view op_class_of(std::string_view op);

}  // namespace kprof
