#pragma once

#include <filesystem>

#include "cli/usage/names.h"
#include "core/error.h"

namespace kprof {

/// A gate or a verification that did not pass. It is thrown once the results have been written.
class CheckFailed : public Error {
 public:
  using Error::Error;
};

/// `synopsis` is as --help shows it: "-o,--output FILE", or "TRACE" for a positional argument. `names` are
/// those that it takes, for completion.
CLI::Option* add_option(CLI::App& command, const std::string& synopsis, auto& value, const std::string& help,
                        std::function<usage::Names()> names = {}) {
  const std::size_t space = synopsis.find(' ');
  CLI::Option* option = command.add_option(synopsis.substr(0, space), value, help);
  if (names) usage::offer(option, std::move(names));
  return option->type_name(space == std::string::npos ? "" : synopsis.substr(space + 1));
}

inline void add_force_option(CLI::App& command, bool& force) {
  command.add_flag("--force", force, "Let -o replace a recording or a trace that is no input");
}

// Each adds a subcommand that runs when the command line has been parsed. It fails by throwing an Error.
void add_diff_command(CLI::App& app);
void add_export_command(CLI::App& app);
void add_pyprof_command(CLI::App& app);
void add_record_command(CLI::App& app);
void add_report_command(CLI::App& app);
void add_whatif_command(CLI::App& app);
void add_gen_command(CLI::App& app);
void add_eval_command(CLI::App& app);
void add_bench_command(CLI::App& app);
void add_doctor_command(CLI::App& app);
void add_completion_command(CLI::App& app);

/// `kprof.load` runs the program with this one word, and asks in JSON on standard input.
inline constexpr std::string_view load_request = "__load";
void answer_load_request();

/// The libkprof.so that belongs to this program: beside it in a build, or in the library folder when
/// installed. Throws FileError.
std::filesystem::path recorder_library();

}  // namespace kprof
