#pragma once

#include "cli/usage/grammar.h"

namespace kprof::usage {

/// `message`, with the name that was probably meant if it is about a mistyped one.
std::string with_suggestion(const Grammar& grammar, const Words& words, const std::string& message);

/// What to tell the user about a line that the parser has refused with `message`.
std::string explain_refusal(const Grammar& grammar, const Words& words, const std::string& message);

}  // namespace kprof::usage
