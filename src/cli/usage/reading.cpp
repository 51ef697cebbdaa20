#include "cli/usage/reading.h"

#include <algorithm>

#include "core/text.h"

namespace kprof::usage {
namespace {

bool looks_like_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && !is_digit(word[1]);
}

class Reader {
 public:
  explicit Reader(const Grammar& grammar) : reading_{&grammar} {}

  Reading read(const Words& words) {
    for (std::size_t i = 0; i < words.size() && !reading_.stray && !reading_.program_start; ++i) {
      if (words[i] == "--" && allows_option()) {
        are_options_over_ = true;
        open_option_ = nullptr;
      } else if (looks_like_option(words[i]) && allows_option()) {
        read_option(words[i]);
      } else if (open_option_) {
        read_value(words[i]);
      } else if (reading_.command->ends_in_program) {
        reading_.program_start = i;
      } else {
        read_positional(words[i]);
      }
    }
    reading_.next = open_option_ ? open_option_ : next_positional();
    reading_.allows_option = allows_option();
    return reading_;
  }

 private:
  bool allows_option() const { return !are_options_over_ && !needs_value_; }

  const Argument* next_positional() const {
    const std::vector<Argument>& positionals = reading_.command->positionals;
    return filled_positionals_ < positionals.size() ? &positionals[filled_positionals_] : nullptr;
  }

  /// "--by", "--by=op", "-c" or "-cop"
  void read_option(const std::string& word) {
    const bool is_long = word.starts_with("--");
    const std::string flag = word.substr(0, is_long ? word.find('=') : 2);
    const bool has_value = flag.size() < word.size();
    const std::vector<Argument>& options = reading_.command->options;
    const auto option = std::ranges::find_if(
        options, [&](const Argument& each) { return std::ranges::count(each.flags, flag); });
    if (option == options.end()) {
      reading_.stray = word.substr(0, word.find('='));
      return;
    }
    needs_value_ = option->takes_value && !has_value;
    open_option_ = needs_value_ ? &*option : nullptr;
    if (!needs_value_)
      reading_.given.push_back({&*option, has_value ? word.substr(flag.size() + (is_long ? 1 : 0)) : ""});
  }

  void read_value(const std::string& word) {
    reading_.given.push_back({open_option_, word});
    needs_value_ = false;
    if (!open_option_->takes_many) open_option_ = nullptr;
  }

  void read_positional(const std::string& word) {
    const std::vector<Grammar>& commands = reading_.command->commands;
    if (const auto found = std::ranges::find(commands, word, &Grammar::name); found != commands.end()) {
      reading_.command = &*found;
    } else if (!commands.empty()) {
      reading_.stray = word;
    } else if (const Argument* positional = next_positional()) {
      reading_.given.push_back({positional, word});
      if (!positional->takes_many) ++filled_positionals_;
    }
  }

  Reading reading_;
  const Argument* open_option_ = nullptr;  // takes the next word that is no option
  bool needs_value_ = false;               // or even one that looks like an option
  bool are_options_over_ = false;
  std::size_t filled_positionals_ = 0;
};

}  // namespace

std::optional<std::string> Reading::value_of(std::string_view name) const {
  std::optional<std::string> value;
  for (const Given& each : given) {
    if (each.argument->name == name) value = each.value;
  }
  return value;
}

Reading read_words(const Grammar& grammar, const Words& words) { return Reader(grammar).read(words); }

}  // namespace kprof::usage
