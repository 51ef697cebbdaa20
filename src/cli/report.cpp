#include "reports/report.h"

#include <CLI/CLI.hpp>

#include <iostream>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "core/error.h"
#include "core/file.h"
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
  Strings tensor_core_rules;
};

constexpr const char* rows_group = "Rows and columns";
constexpr const char* filters_group =
    "Filters (each can be repeated; names take * and ?, in any letter case)";

Knowledge knowledge_of(const Options& options) {
  Knowledge knowledge;
  for (const std::string& file : options.tensor_core_rules)
    knowledge.tensor_core_rules.prepend(read_text_file(file), file);
  return knowledge;
}

Query query_of(const Options& options, const Format& format) {
  const View& view = find_view(options.view);
  Columns columns = parse_columns(view, options.columns);
  if (columns.empty()) columns = parse_columns(view, format.is_for_people ? view.table_columns : "all");
  return {&view, columns, parse_order(view, options.order + "," + std::string(view.order)), options.top,
          options.filter};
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
  const Knowledge knowledge = knowledge_of(options);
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
  std::vector<Warning> warnings =
      analyse_files(files, knowledge, [&](auto source) { report.add(std::move(source)); });
  Table table = report.table();
  table.warnings = std::move(warnings);
  if (table.row_count == 0) std::cerr << "kprof: warning: no launch passes the filters\n";
  if (command.count("--top") > 0) screen.max_rows.reset();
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
  command->add_option("--tensor-core-rules", options->tensor_core_rules, "Your own rules for kernel names")
      ->type_name("FILE")
      ->envname("KPROF_TENSOR_CORE_RULES")
      ->allow_extra_args(false);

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
