#include <CLI/App.hpp>

#include <algorithm>
#include <memory>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report_options.h"
#include "cli/terminal.h"
#include "load/sources.h"
#include "parsers/input/input_stream.h"
#include "parsers/read_trace.h"
#include "pyprof/parse.h"
#include "pyprof/printer.h"

namespace kprof {
namespace {

/// These commands have readers of their own, and share the loader's errors.
template <typename Read>
auto read_and_warn(const std::string& file, Read read) {
  auto result = naming_lack_of_memory(file, false, [&] { return naming_errors(file, read); });
  std::ranges::for_each(result.diagnostics.warnings(name_of_input(file)), warn);
  return result;
}

void add_parse(CLI::App& parent) {
  struct Options {
    std::string file;
    bool with_copies = false;
  };
  const auto options = std::make_shared<Options>();
  CLI::App* command =
      parent.add_subcommand("parse", "Write a .dict line for each kernel of an nsys or nvprof file");
  add_option(*command, "FILE", options->file, "SQLite from Nsight Systems or nvprof")->required();
  command->add_flag("--copies", options->with_copies, "Write copies and memsets too");
  command->callback([options] {
    Trace trace = read_and_warn(options->file, [&] { return read_marker_texts(options->file); });
    Output().write(
        [&](std::ostream& out) { pyprof::write_dict(std::move(trace), options->with_copies, out); });
  });
}

void add_prof(CLI::App& parent) {
  struct Options {
    std::string file = "-";
    std::string columns{pyprof::default_columns};
    bool as_csv = false;
    std::uint16_t width = 0;
    KnowledgeFiles knowledge;
  };
  const auto options = std::make_shared<Options>();
  CLI::App* command = parent.add_subcommand("prof", "Print a row for each line of a .dict");
  add_option(*command, "FILE", options->file, "The output of parse (default: standard input)");
  const auto columns = [] { return usage::names_of(pyprof::column_help()); };
  add_option(*command, "-c NAME,...", options->columns, "Columns", columns)->capture_default_str();
  CLI::Option* csv = command->add_flag("--csv", options->as_csv, "Print CSV");
  add_option(*command, "-w WIDTH", options->width, "Print columns of fixed widths")->excludes(csv);
  options->knowledge.add_to(*command);
  command->footer("Columns:\n" + usage::help_lines(columns(), 8));
  command->callback([options] {
    const pyprof::Printer printer(options->columns, options->as_csv, options->width);
    const Knowledge knowledge = options->knowledge.read();
    const pyprof::Profile profile = read_and_warn(options->file, [&] {
      InputStream input = open_input(options->file);
      return pyprof::profile(input, knowledge);
    });
    Output().write([&](std::ostream& out) { printer.print(profile.rows, out); });
  });
}

}  // namespace

void add_pyprof_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("pyprof", "PyProf's two commands, for existing scripts")->require_subcommand(1);
  add_parse(*command);
  add_prof(*command);
}

}  // namespace kprof
