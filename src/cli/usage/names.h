#pragma once

#include "cli/usage/reading.h"

namespace kprof::usage {

struct Name {
  std::string text;  ///< That of a parameter ends in "=".
  std::string help;
};
using Names = std::vector<Name>;

/// The names that an argument takes, given the rest of the line. Empty if it takes free text, or a number.
Names names_for(const Argument& argument, const Reading& line);

Names command_names(const Grammar& command);
/// Each visible option's longest spelling.
Names option_names(const Grammar& command);

}  // namespace kprof::usage
