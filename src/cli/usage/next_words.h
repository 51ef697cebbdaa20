#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "cli/usage/names.h"

namespace kprof::usage {

/// The scripts in shells/ run `kprof __complete WORD...` on each Tab. The last word is unfinished.
inline constexpr const char* completion_request = "__complete";

/// The first line says what the last word is:
///
///   names        one of the lines that follow, each a whole word, a tab and its help
///   files        a file's name
///   program N    part of another program's command line, which starts after N words
void print_next_words(CLI::App& app, std::vector<std::string> words, std::ostream& out);

}  // namespace kprof::usage
