#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace kprof::usage {

/// A command line, without the program's name.
using Words = std::vector<std::string>;

/// An option or a positional argument.
struct Argument {
  std::string name;  ///< "--output", "-c" or "TRACE"
  Words flags;       ///< All its spellings. A positional has none.
  std::string help;
  std::string value_name;  ///< "FILE"
  bool takes_value = false;
  bool takes_many = false;  ///< All the words up to the next option.
  bool is_hidden = false;
};

/// What a command accepts, as plain data.
struct Grammar {
  std::string name;
  std::string path;  ///< "kprof pyprof parse"
  std::string help;
  std::vector<Argument> options;
  std::vector<Argument> positionals;
  std::vector<Grammar> commands;
  bool ends_in_program = false;  ///< Its positionals are another program's command line.
};

Grammar grammar_of(const CLI::App& command);

/// "kprof pyprof parse"
std::string path_of(const CLI::App& command);

}  // namespace kprof::usage
