#include "cli/usage/next_words.h"

#include "cli/usage/names.h"
#include "core/text.h"

namespace kprof::usage {
namespace {

bool takes_file(const Argument& argument) {
  if (argument.flags.empty()) return argument.name != "PARAMS" && argument.name != "SHELL";
  return argument.value_name == "FILE" || argument.value_name == "TRACE" || argument.value_name == "PROGRAM";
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

void print_next_words(const Grammar& grammar, Words words, std::ostream& out) {
  std::string word = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  Reading line = read_words(grammar, words);

  std::string lead;
  if (line.allows_option && !line.program_start && word.starts_with("--") && contains(word, "=")) {
    lead = word.substr(0, word.find('=') + 1);
    word.erase(0, lead.size());
    words.push_back(lead.substr(0, lead.size() - 1));
    line = read_words(grammar, words);
  }

  const bool is_option = line.allows_option && word.starts_with('-');
  const bool is_positional = !is_option && line.next && line.next->flags.empty();
  if (line.stray) {
    out << "files\n";
  } else if (line.program_start || (is_positional && line.command->ends_in_program)) {
    out << "program " << line.program_start.value_or(words.size()) << '\n';
  } else if (is_option) {
    out << "names\n" << matching(option_names(*line.command), lead, word);
  } else if (line.next) {
    const std::string lines = matching(names_for(*line.next, line), lead, word);
    out << (lines.empty() && takes_file(*line.next) ? "files\n" : "names\n") << lines;
  } else {
    out << "names\n" << matching(command_names(*line.command), lead, word);
  }
}

}  // namespace kprof::usage
