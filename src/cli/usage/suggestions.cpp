#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/usage/usage.h"
#include "core/lists.h"
#include "core/text.h"

namespace kprof::usage {
namespace {

/// The fewest letters to add, drop, change or swap with a neighbour.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        edits[i][j] = i + j;
        continue;
      }
      const std::size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      edits[i][j] = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
    }
  }
  return edits[a.size()][b.size()];
}

/// Without an option's dashes.
std::string letters_of(std::string_view name) {
  while (name.starts_with('-')) name.remove_prefix(1);

  return to_lower(name);
}

/// The nearest of the names that are a slip away from `word`, or that are its start or start with it.
std::optional<std::string> probably_meant(std::string_view word, const Names& names) {
  const std::string typed = letters_of(word);
  std::optional<std::string> best;
  std::pair nearest{SIZE_MAX, true};
  for (const Name& name : names) {
    const std::string letters = letters_of(name.text);
    const std::size_t edits = edit_distance(typed, letters);
    const bool is_slip = edits <= (typed.size() + 1) / 3 && edits < typed.size();
    const bool is_start = (typed.size() >= 3 && letters.starts_with(typed)) ||
                          (letters.size() >= 4 && typed.starts_with(letters));
    const std::pair distance{edits, !is_start};
    if (!(is_slip || is_start) || distance >= nearest) continue;
    nearest = distance;
    best = name.text;
  }
  return best;
}

std::optional<std::string> meant_by_stray(const CLI::App& command, const std::string& word) {
  std::error_code unreadable;
  if (!command.get_parent() && std::filesystem::exists(word, unreadable)) return "kprof report " + word;
  Names names = command_names(command);
  append(names, option_names(command));
  return probably_meant(word, names);
}

}  // namespace

std::string with_suggestion(const UnknownName& error) {
  const auto meant = probably_meant(error.word, names_of(error.candidates));
  return meant ? fmt::format("{}; did you mean {}?", error.what(), *meant) : error.what();
}

std::string explain_refusal(const CLI::App& command, const std::string& message) {
  for (const std::string& leftover : command.remaining()) {
    const bool is_option = leftover.size() > 1 && leftover[0] == '-' && !is_digit(leftover[1]);
    const bool is_extra_value = !is_option && command_names(command).empty();
    if (is_extra_value || leftover == "--") continue;
    const std::string word = is_option ? leftover.substr(0, leftover.find('=')) : leftover;
    const std::string problem = fmt::format("there is no {} {}", is_option ? "option" : "command", word);
    if (const auto meant = meant_by_stray(command, word))
      return fmt::format("{}; did you mean {}?", problem, *meant);
    return fmt::format("{}; see {} --help", problem, path_of(command));
  }
  if (!command.get_subcommands().empty()) return explain_refusal(*command.get_subcommands().front(), message);
  return fmt::format("{}; see {} --help", message, path_of(command));
}

}  // namespace kprof::usage
