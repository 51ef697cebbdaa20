#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <string>
#include <vector>

namespace kprof::usage {

struct Name {
  std::string text;  ///< That of a parameter ends in "=".
  std::string help;
};
using Names = std::vector<Name>;

/// Of texts, or of things with a `name` and maybe a `help`.
Names names_of(const auto& items, const char* suffix = "") {
  Names names;
  for (const auto& item : items) {
    if constexpr (requires { item->help; }) {
      names.push_back({std::string(item->name), std::string(item->help)});
    } else if constexpr (requires { item.help; }) {
      names.push_back({std::string(item.name).append(suffix), std::string(item.help)});
    } else if constexpr (requires { item.name; }) {
      names.push_back({std::string(item.name)});
    } else {
      names.push_back({std::string(item).append(suffix)});
    }
  }
  return names;
}

/// "table, csv or json", for an option's help.
std::string one_of(const Names& names);
/// A line for each, with its help after `width` columns.
std::string help_lines(const Names& names, int width);

/// Declares the names that an option takes, for completion. They may depend on other options' `last_value`.
CLI::Option* offer(CLI::Option* option, std::function<Names()> names);
/// Empty if it takes free text, or a number.
Names names_offered_by(const CLI::Option& option);
/// As it was typed, even on a line that is unfinished or wrong.
std::string last_value(const CLI::Option& option, const std::string& otherwise = "");

Names command_names(const CLI::App& command);
/// Each visible option's longest spelling.
Names option_names(const CLI::App& command);

/// The last of the commands and subcommands that have been parsed.
CLI::App& innermost(CLI::App& app);
/// "kprof pyprof parse"
std::string path_of(const CLI::App& command);

}  // namespace kprof::usage
