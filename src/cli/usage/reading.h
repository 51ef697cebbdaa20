#pragma once

#include <optional>
#include <string_view>

#include "cli/usage/grammar.h"

namespace kprof::usage {

/// What the words of a command line are, also if it is unfinished or wrong. It points into the grammar.
struct Reading {
  struct Given {
    const Argument* argument;
    std::string value;  ///< Empty for a flag.
  };

  const Grammar* command;  ///< The innermost.
  std::vector<Given> given;
  std::optional<std::string> stray;          ///< The first word that is no command or option of `command`.
  std::optional<std::size_t> program_start;  ///< The word at which another program's command line starts.
  const Argument* next = nullptr;            ///< What a further word would be a value of.
  bool allows_option = true;                 ///< Whether a further word could be an option.

  /// The last value of the argument of that name.
  std::optional<std::string> value_of(std::string_view name) const;
};

/// It stops at a stray word or at another program.
Reading read_words(const Grammar& grammar, const Words& words);

}  // namespace kprof::usage
