#include <algorithm>
#include <stdexcept>

#include "cli/usage/usage.h"

namespace kprof::usage {
namespace {

/// The parser is given the line with a marker in place of the unfinished word, and shows what that word is by
/// where it puts the marker. One that looks like an option becomes a value only where no option can stand.
constexpr std::string_view value_marker = "\x01";
constexpr std::string_view option_marker = "--unfinished-word";

void disarm(CLI::App& command) {
  command.callback([] {});
  for (CLI::App* inner : command.get_subcommands({})) disarm(*inner);
}

void parse_without_running(CLI::App& app, std::vector<std::string> words) try {
  disarm(app);
  std::ranges::reverse(words);
  app.parse(words);
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): every word has its place by then
}

const CLI::Option* option_given(const CLI::App& command, std::string_view marker) {
  for (const CLI::Option* option : command.get_options()) {
    if (last_value(*option) == marker) return option;
  }
  return nullptr;
}

bool takes_file(const CLI::Option& option) {
  if (!option.nonpositional()) return option.get_name() != "PARAMS" && option.get_name() != "SHELL";
  const std::string type = option.get_type_name();
  return type == "FILE" || type == "TRACE" || type == "PROGRAM";
}

/// The word's last item, after any comma, is completed. `lead` goes in front of each.
std::string matching(const Names& names, std::string_view lead, std::string_view word) {
  const std::size_t item = word.rfind(',') + 1;
  std::string lines;
  for (const Name& name : names) {
    if (!name.text.starts_with(word.substr(item))) continue;
    lines.append(lead).append(word.substr(0, item)).append(name.text);
    lines.append("\t").append(name.help).append("\n");
  }
  return lines;
}

}  // namespace

void print_next_words(CLI::App& app, std::vector<std::string> words, std::ostream& out) {
  if (words.empty()) words.emplace_back();
  const std::string lead =
      words.back().starts_with("--") ? words.back().substr(0, words.back().find('=') + 1) : "";
  const std::string word = words.back().substr(lead.size());
  const bool is_option = lead.empty() && word.starts_with('-');
  const std::string marker(is_option ? option_marker : value_marker);
  words.back() = lead + marker;
  parse_without_running(app, words);

  const CLI::App& command = innermost(app);
  const CLI::Option* option = option_given(command, marker);
  const std::size_t program_words =
      command.get_positionals_at_end() ? command.get_option("COMMAND")->count() : 0;
  const auto is_stray = [&](const std::string& other) { return other != marker && other != "--"; };
  if (std::ranges::any_of(app.remaining(true), is_stray)) {
    out << "files\n";
  } else if (program_words > 0) {
    out << "program " << words.size() - program_words << '\n';
  } else if (option) {
    const std::string lines = matching(names_offered_by(*option), lead, word);
    out << (lines.empty() && takes_file(*option) ? "files\n" : "names\n") << lines;
  } else {
    out << "names\n" << matching(is_option ? option_names(command) : command_names(command), lead, word);
  }
}

}  // namespace kprof::usage
