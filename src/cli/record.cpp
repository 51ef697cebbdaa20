#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "core/error.h"
#include "core/file.h"
#include "load/file_kinds.h"
#include "os/child_process.h"
#include "parsers/sqlite/recording.h"
#include "record/common/file_names.h"
#include "record/common/settings.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

struct Options {
  Command command;
  bool print_preload = false;
};

/// Read before main() replaces it, so that the command inherits what kprof did.
const struct sigaction inherited_sigpipe = [] {
  struct sigaction action{};
  sigaction(SIGPIPE, nullptr, &action);
  return action;
}();

bool is_of_a_rank(const fs::path& path, const fs::path& output) {
  const std::string name = path.filename();
  const std::string prefix = output.stem().string() + ".rank";
  return name.starts_with(prefix) && name.find_first_of("0123456789", prefix.size()) == prefix.size();
}

/// Once the command runs, the recorder only warns. Before that, it is kinder to stop. What kprof's other
/// commands wrote can be made again, so the recorder may replace it.
void refuse_to_overwrite(const record::Settings& settings) {
  if (settings.force) return;
  const fs::path own = record::preferred_name(settings.output);
  // A command without a rank may launch ranks. One with a rank must not mind the files of its peers.
  const bool may_launch_ranks = own == settings.output;
  for (const fs::path& path : record::existing_recordings(settings.output)) {
    if (path.filename() != own.filename() && !(may_launch_ranks && is_of_a_rank(path, settings.output)))
      continue;
    if (const FileKind kind = kind_of_file(path); kind == FileKind::trace || kind == FileKind::other)
      throw UsageError("{} exists; name another file with -o, or overwrite it with --force", path.string());
    set_environment("KPROF_FORCE", "1");
  }
}

/// --force is for recordings, and not for the script or the data that the command is about to read.
void refuse_to_overwrite_an_input(const fs::path& output, const Command& command) {
  std::vector<fs::path> inputs{"/dev/stdin", find_program(command.front()).value_or("")};
  for (const std::string& word : command)
    inputs.insert(inputs.end(), {word, word.substr(word.find('=') + 1)});
  std::error_code missing;
  for (const fs::path& input : inputs) {
    if (fs::equivalent(output, input, missing) && !head_of(output).empty() && !is_recording(head_of(output)))
      throw UsageError("-o {} would overwrite an input of the command", output.string());
  }
}

/// kprof becomes the command, so that its pid, signals and exit status need no passing on.
[[noreturn]] void become(Command command) {
  const std::string_view others = environment_value("LD_PRELOAD");
  set_environment("LD_PRELOAD",
                  fmt::format("{}{}{}", others, others.empty() ? "" : ":", recorder_library().string()));
  // AddressSanitizer refuses to start after a preload, lest that replace malloc. The recorder does not.
  const std::string_view asan = environment_value("ASAN_OPTIONS");
  set_environment("ASAN_OPTIONS", fmt::format("verify_asan_link_order=0{}{}", asan.empty() ? "" : ":", asan));
  set_environment(record::variable::run, "");
  set_environment(record::variable::command, std::to_string(getpid()));
  sigaction(SIGPIPE, &inherited_sigpipe, nullptr);
  execvp(command.front().c_str(), c_strings(command).data());
  throw FileError("cannot run {}: {}", command.front(), last_system_error());
}

void run(const Options& options) {
  if (options.print_preload) {
    std::cout << recorder_library().string() << '\n';
    return;
  }
  if (options.command.empty())
    throw UsageError("record needs a command, as in: kprof record -- python train.py");
  const record::Settings settings = record::settings_from_environment();
  refuse_to_overwrite_an_input(record::preferred_name(settings.output), options.command);
  refuse_to_overwrite(settings);
  set_environment(record::variable::stamp, record::stamp_of_recordings(settings.output));
  become(options.command);
}

void add_setting(CLI::App& command, const record::Option& option) {
  const auto set = [&option](const std::string& value) {
    try {
      record::Settings scratch;
      option.apply(scratch, value);
    } catch (const UsageError& error) {
      throw UsageError("{} {}: {}", option.flag.substr(option.flag.find("--")), value, error.what());
    }
    set_environment(option.variable, value);
  };
  const std::string flag(option.flag);
  const std::string help = fmt::format("{} [{}]", option.help, option.variable);
  if (option.value_name.empty()) {
    command.add_flag_callback(flag, [set] { set("1"); }, help);
  } else {
    command.add_option_function<std::string>(flag, set, help)->type_name(std::string(option.value_name));
  }
}

}  // namespace

std::filesystem::path recorder_library() {
  namespace fs = std::filesystem;
  const fs::path programs = fs::canonical("/proc/self/exe").parent_path();
  const fs::path installed = (programs / KPROF_LIBRARIES_FROM_PROGRAMS).lexically_normal();
  for (const fs::path& folder : {programs, installed}) {
    fs::path library = folder / "libkprof.so";
    if (!fs::exists(library)) continue;
    if (library.native().find_first_of(": ") == std::string::npos) return library;
    throw FileError("LD_PRELOAD cannot name {}: move it to a path without spaces or colons",
                    library.string());
  }
  throw FileError("libkprof.so is in neither {} nor {}", programs.string(), installed.string());
}

void add_record_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command =
      app.add_subcommand("record", "Run a program, unchanged, and record its ops and kernels");
  add_option(*command, "COMMAND", options->command, "The program and its arguments");
  for (const record::Option& option : record::options()) add_setting(*command, option);
  command->add_flag("--print-preload", options->print_preload, "Print the path to give to LD_PRELOAD");
  command->positionals_at_end();
  command->callback([options] { run(*options); });
}

}  // namespace kprof
