#include "reports/report.h"

#include <CLI/CLI.hpp>

#include <iostream>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/knowledge_files.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "core/error.h"
#include "core/text.h"
#include "reports/summary.h"

namespace kprof {
namespace {

using Strings = std::vector<std::string>;

struct Options {
  Strings traces;
  std::string view = "op";
  std::string columns;
  std::string order;
  std::size_t top = 0;
  std::string format;
  std::string output;
  Filter filter;
  KnowledgeFiles knowledge;
};

constexpr const char* rows_group = "Rows and columns";
constexpr const char* filters_group =
    "Filters (each can be repeated; names take * and ?, in any letter case)";

Query query_of(const Options& options, const Format& format) {
  const View& view = find_view(options.view);
  Columns columns = parse_columns(view, options.columns);
  if (columns.empty()) columns = parse_columns(view, format.is_for_people ? view.table_columns : "all");
  return {&view, columns, parse_order(view, options.order), options.top, options.filter};
}

bool wants_rows(const CLI::App& command) {
  return !command
              .get_options([](const CLI::Option* option) {
                return option->count() > 0 &&
                       (option->get_group() == rows_group || option->get_group() == filters_group);
              })
              .empty();
}

void run(const Options& options, const CLI::App& command) {
  const Format& format =
      options.format.empty() ? format_of_file(options.output) : find_format(options.format);
  const Query query = query_of(options, format);
  const Knowledge knowledge = options.knowledge.read();
  const std::vector<std::filesystem::path> files = list_files(options.traces);
  const Output output(options.output, files);
  Screen screen = output.is_file() ? Screen() : standard_output_screen();

  if (format.name == "table" && !wants_rows(command)) {
    Summary summary;
    analyse_files(files, knowledge, [&](auto source) { summary.add(*source); });
    output.write([&](std::ostream& out) { summary.print(screen, out); });
    return;
  }

  Report report(query);
  const bool needs_peaks =
      std::ranges::count(query.needed_columns(), Column::Trait::needs_peaks, &Column::trait) > 0;
  std::vector<Warning> warnings;
  std::set<std::string> told;
  const auto add = [&](std::unique_ptr<const Source> source) {
    const bool was_asked = !options.columns.empty() || !options.order.empty();
    for (const std::string& sentence :
         needs_peaks ? missing_peaks(source->analysis, was_asked) : std::set<std::string>()) {
      if (told.insert(sentence).second)
        warn(warnings.emplace_back(Warning{source->file, "unknown_device", 1, sentence}));
    }
    report.add(std::move(source));
  };
  const std::vector<Warning> of_files = analyse_files(files, knowledge, add);
  const bool is_cut = format.name == "table" && command.count("--top") == 0;
  Table table = report.table(is_cut ? screen.max_rows : SIZE_MAX);
  table.warnings = of_files;
  table.warnings.insert(table.warnings.end(), warnings.begin(), warnings.end());
  if (table.row_count == 0) std::cerr << "kprof: warning: no launch passes the filters\n";
  screen.may_drop_columns = options.columns.empty();
  output.write([&](std::ostream& out) { format.print(table, screen, out); });
}

std::string reference() {
  std::string text = "Views:\n";
  for (const View& view : all_views()) text += fmt::format("  {:<22}{}\n", view.name, view.help);
  text += "\nColumns:\n";
  for (const Column& column : all_columns())
    text += fmt::format("  {:<22}{}\n", column.heading.name, column.heading.help);
  return text +
         "\nExamples:\n"
         "  kprof report trace.json.gz\n"
         "  kprof report trace.json.gz --by op --family gemm --sort tflops:asc --top 10\n"
         "  kprof report run.sqlite --by launch -c kernel,op,params,flops,bytes,tensor_core -o launches.csv";
}

void add_filters(CLI::App& command, Filter& filter) {
  const auto in_group = [](CLI::Option* option, const char* type) {
    return option->group(filters_group)->type_name(type)->allow_extra_args(false);
  };
  const auto add_numbers = [&](const char* name, std::vector<NumberRange>& ranges, const char* help) {
    const auto parse = [name, &ranges](const Strings& items) {
      for (const std::string& item : items) ranges.push_back(parse_number_range(item, name));
    };
    in_group(command.add_option_function<Strings>(name, parse, help), "N[-M],...")->delimiter(',');
  };
  const auto parse_families = [&filter](const Strings& names) {
    for (const std::string& name : names) filter.families.push_back(parse_family(name));
  };
  in_group(command.add_option("--op", filter.ops, "Op, op class or caller: aten::addmm, conv"), "NAME,...")
      ->delimiter(',');
  in_group(command.add_option("--kernel", filter.kernels, "Any part of the kernel's name"), "TEXT");
  in_group(
      command.add_option_function<Strings>("--family", parse_families, "gemm, conv, attention and so on"),
      "NAME,...")
      ->delimiter(',');
  in_group(command.add_option("--module", filter.modules, "A module and those inside it"), "NAME");
  in_group(command.add_option("--range", filter.ranges, "The innermost user range"), "NAME");
  add_numbers("--step", filter.steps, "Training steps");
  add_numbers("--rank", filter.ranks, "Ranks");
  add_numbers("--device", filter.devices, "GPUs");
}

}  // namespace

void add_report_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand("report", "Analyse traces: one screen, or rows of your choice");
  command->add_option("TRACE", options->traces, "Files or folders; - is standard input")
      ->required()
      ->type_name("");
  command->add_option("--format", options->format, "table, csv, json or markdown")->type_name("NAME");
  command->add_option("-o,--output", options->output, "Write to a file, whose extension implies the format")
      ->type_name("FILE");
  options->knowledge.add_options(*command);

  command->add_option("--by", options->view, "The view (default: op)")->type_name("VIEW")->group(rows_group);
  command->add_option("-c,--columns", options->columns, "Columns, or all")
      ->type_name("NAME,...")
      ->group(rows_group)
      ->join(',');
  command->add_option("--sort", options->order, "Columns; add :asc or :desc to turn one round")
      ->type_name("NAME,...")
      ->group(rows_group)
      ->join(',');
  command->add_option("--top", options->top, "Only the first rows; 0 for all")
      ->type_name("N")
      ->group(rows_group)
      ->check(CLI::Validator(
          [](const std::string& n) { return parse_number<std::size_t>(n) ? "" : "it takes a whole number"; },
          ""));
  add_filters(*command, options->filter);

  command->footer(reference);
  command->callback([options, command] { run(*options, *command); });
}

}  // namespace kprof
