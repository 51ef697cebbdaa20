#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "cli/usage/names.h"
#include "core/error.h"

namespace kprof::usage {

// What the program says of its own command line.

/// What --help prints for the innermost command that `app` has parsed: options, footer and examples.
std::string help_page(CLI::App& app);

/// Its message, with the name that was probably meant.
std::string with_suggestion(const UnknownName& error);

/// What to tell the user about a line that the parser has refused with `message`.
std::string explain_refusal(const CLI::App& command, const std::string& message);

/// The scripts in shells/ run `kprof __complete WORD...` on each Tab. The last word is unfinished.
inline constexpr const char* completion_request = "__complete";

/// The first line says what the last word is:
///
///   names        one of the lines that follow, each a whole word, a tab and its help
///   files        a file's name
///   program N    part of another program's command line, which starts after N words
void print_next_words(CLI::App& app, std::vector<std::string> words, std::ostream& out);

/// `kprof __rows` prints src/python/kprof/rows.py.
inline constexpr const char* python_rows_request = "__rows";

std::string python_rows();

}  // namespace kprof::usage
