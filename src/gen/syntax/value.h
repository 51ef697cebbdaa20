#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "core/shape.h"
#include "gen/ir/expr.h"

namespace kprof::gen {

struct TensorName {
  int id = 0;
  bool broadcasts = false;
};

/// What an expression of the language gives. Only an Expr can depend on axes or data.
using Value = std::variant<Expr, Exprs, std::string, Type, TensorName>;

// These throw Error if the value is something else.
const Expr& as_scalar(const Value& value);
std::int64_t as_integer(const Value& value);
/// A condition, or a number that counts as true unless it is 0. It may not depend on axes or data.
bool as_truth(const Value& value);
Type as_type(const Value& value);
/// A scalar counts as a list of one.
Exprs as_list(const Value& value);
/// A list of sizes.
Shape as_shape(const Value& value);

Exprs list_of(Dims sizes);

/// As a message shows it. On the command line a list has no brackets.
std::string to_text(const Value& value, bool with_brackets = true);

// The language's own operators and functions. They throw Error.

Expr operate(std::string_view symbol, const Value& left, const Value& right);

/// Nothing if there is no such function.
std::optional<Value> call_built_in(std::string_view name, std::span<const Value> arguments);

/// The op that combines the terms of `sum`, `max`, `min` or `any`.
Op find_reduction(std::string_view name);

void expect_arguments(std::string_view function, std::span<const Value> arguments, std::size_t count);

}  // namespace kprof::gen
