#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "gen/syntax/value.h"

// The language's own operators and functions. They throw Error.

namespace kprof::gen {

Expr operate(std::string_view symbol, const Value& left, const Value& right);

/// Nothing if there is no such function.
std::optional<Value> call_built_in(std::string_view name, std::span<const Value> arguments);

/// The op that combines the terms of `sum`, `max`, `min` or `any`.
Op find_reduction(std::string_view name);

void expect_arguments(std::string_view function, std::span<const Value> arguments, std::size_t count);

}  // namespace kprof::gen
