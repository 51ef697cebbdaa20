#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gen/syntax/parser.h"
#include "gen/syntax/value.h"

namespace kprof::gen {

/// Names and values as a user typed them.
using Assignments = std::vector<std::pair<std::string, std::string>>;

/// Reads "m=8,shape=2,3 k=4": a comma or a space starts a new one only before `NAME=`. Throws UsageError.
Assignments parse_assignments(std::string_view text);

/// Reads a value of the kind that a `param` statement declares. Throws UsageError.
Value parse_parameter(const Statement& declaration, std::string_view text);

/// Throws SourceError if the declaration names no known kind.
void check_kind(const Statement& declaration);

bool is_list(const Statement& declaration);

/// A whole number or a real one, as the language and the command line write them. Null if it is neither.
Expr parse_literal(std::string_view text);

}  // namespace kprof::gen
