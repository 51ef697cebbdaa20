#pragma once

#include <string>

#include "cli/usage/names.h"
#include "core/error.h"

namespace kprof::usage {

/// Its message, with the name that was probably meant.
std::string with_suggestion(const UnknownName& error);

/// What to tell the user about a line that the parser has refused with `message`.
std::string explain_refusal(const CLI::App& command, const std::string& message);

}  // namespace kprof::usage
