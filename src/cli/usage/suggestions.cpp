#include "cli/usage/suggestions.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/usage/names.h"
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

/// Without an option's dashes or a parameter's "=".
std::string letters_of(std::string_view name) {
  while (name.starts_with('-')) name.remove_prefix(1);
  consume_suffix(name, "=");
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
    best = name.text.substr(0, name.text.find('='));
  }
  return best;
}

/// What was meant by a name on the line that its argument does not take, and that `message` complains of.
std::optional<std::string> meant_value(const Reading& line, std::string_view message) {
  for (const auto& [argument, value] : line.given) {
    const Names names = names_for(*argument, line);
    for (const std::string_view item : split(value, ',')) {
      const std::string_view word = trim(item.substr(0, item.find_first_of(":=")));
      const auto is_word = [&](const Name& name) { return name.text.substr(0, name.text.find('=')) == word; };
      const bool is_blamed = contains(message, fmt::format("\"{}\"", word)) ||
                             contains(message, fmt::format(" {};", word)) ||
                             contains(message, fmt::format(" {} not in", word));
      if (is_blamed && std::ranges::none_of(names, is_word)) return probably_meant(word, names);
    }
  }
  return std::nullopt;
}

std::optional<std::string> meant_by_stray(const Reading& line) {
  const std::string& word = *line.stray;
  std::error_code unreadable;
  if (line.command->path == "kprof" && std::filesystem::exists(word, unreadable))
    return "kprof report " + word;
  Names names = command_names(*line.command);
  std::ranges::copy(option_names(*line.command), std::back_inserter(names));
  return probably_meant(word, names);
}

}  // namespace

std::string with_suggestion(const Grammar& grammar, const Words& words, const std::string& message) {
  const auto meant = meant_value(read_words(grammar, words), message);
  return meant ? fmt::format("{}; did you mean {}?", message, *meant) : message;
}

std::string explain_refusal(const Grammar& grammar, const Words& words, const std::string& message) {
  const Reading line = read_words(grammar, words);
  const auto meant = line.stray ? meant_by_stray(line) : meant_value(line, message);
  std::string problem = message;
  if (line.stray)
    problem =
        fmt::format("there is no {} {}", line.stray->starts_with('-') ? "option" : "command", *line.stray);
  if (meant) return fmt::format("{}; did you mean {}?", problem, *meant);
  return fmt::format("{}; see {} --help", problem, line.command->path);
}

}  // namespace kprof::usage
