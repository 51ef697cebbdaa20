
#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <iostream>
#include <memory>
#include <set>

#include "cli/commands.h"
#include "cli/knowledge_files.h"
#include "cli/launch_rows.h"
#include "cli/report_options.h"
#include "cli/terminal.h"
#include "cli/usage/names.h"
#include "core/text.h"
#include "reports/pages/advice_text.h"
#include "reports/pages/coverage_text.h"
#include "reports/pages/report_page.h"
#include "reports/pages/summary.h"
#include "reports/tables/views.h"

namespace kprof {
namespace {

struct Options {
  std::vector<std::string> traces;
  std::string view = "op";
  bool advice = false;
  bool idle = false;
  bool files = false;
  RowOptions rows;
  Filter filter;
  KnowledgeFiles knowledge;
  ReadLimits limits;
};

const SchemaOf<Input> file_schema("files",
                                  {{{"file", "File"},
                                    [](const Input& file) { return Cell(file.path.native()); }},
                                   {{"name", "Name"}, [](const Input& file) { return Cell(file.name); }}});

/// Each of its jobs finds any wrong usage before it reads a trace.
class Reporter {
 public:
  explicit Reporter(const Options& options) : options_(options) {}

  void summary() {
    const Digest digest = read_digest(loader_, files_, summary_needs());
    output_.write([&](std::ostream& out) { print_summary(digest, screen_, out); });
  }

  void page() {
    const Digest digest = read_digest(loader_, files_, report_page_needs());
    print_whole(report_page(digest));
  }

  void advice() {
    const Query query = query_of(advice_view());
    const Digest digest = read_whole_steps(advice_view(), query);
    for (const Digest::File& file : digest.files) note_devices(file.name, file.devices_without_peaks, false);
    const Table table = advice_view().table(query, digest);
    if (format_.name == "html" && rows_.columns.empty())
      return print_whole(
          {.title = "kprof: advice", .sections = {{.kind = PageSection::Kind::findings, .rows = table}}});
    if (format_.name != "table" || names_columns()) return print(table);
    output_.write([&](std::ostream& out) {
      print_advice(digest, screen_, query.top, SIZE_MAX, out);
      for (const std::string& note : table.notes) out << note << '\n';
    });
  }

  void idle() {
    const Query query = query_of(idle_view());
    print(idle_view().table(query, read_whole_steps(idle_view(), query)));
  }

  void files() { print(file_schema.table(file_schema.query(rows_.choice("file", screen_)), files_)); }

  void groups(const View& view) {
    const Query query = query_of(view);
    const Digest digest = read(view, query);
    if (digest.groupings.at(view.name).is_partial)
      throw UsageError("a summary is older than --by {}; give the traces that it was made from", view.name);
    for (const Digest::File& file : digest.files) {
      if (view.needs_peaks(query)) note_devices(file.name, file.devices_without_peaks, names_columns());
    }
    const Table table = view.table(query, digest);
    warn_if_empty(table.row_count);
    print(table);
  }

  void launches(const View& view) {
    const Query query = query_of(view);
    const auto inspect = [&](const Source& source) {
      if (view.needs_peaks(query)) note_devices(source.file, devices_without_peaks(source), names_columns());
    };
    const auto complete = [&](Table& table, std::size_t row_count) {
      warn_if_empty(row_count);
      table.warnings = warnings();
    };
    LaunchRows{loader_, files_, options_.filter, query, format_, screen_, inspect, complete}.print(output_);
  }

 private:
  Query query_of(const View& view) const {
    return view.schema.query(rows_.choice(view.main_columns, screen_));
  }
  bool names_columns() const { return !rows_.columns.empty() || !rows_.order.empty(); }

  Digest read(const View& view, const Query& query) {
    Needs needs{.filter = options_.filter};
    view.add_needs(query, needs);
    return read_digest(loader_, files_, needs);
  }

  Digest read_whole_steps(const View& view, const Query& query) {
    if (options_.filter.names_launches())
      throw UsageError(
          "--advice and --idle look at whole steps, so only --step, --rank and --device filter them");
    Digest digest = read(view, query);
    if (digest.windows().count == 0) warn({.message = "no step passes the filters"});
    return digest;
  }

  static void warn_if_empty(std::size_t row_count) {
    if (row_count == 0) warn({.message = "no launch passes the filters"});
  }

  /// A device without a name is worth a warning only to someone who asked for what needs its peaks.
  void note_devices(const std::string& file, const std::set<std::string>& without_peaks, bool was_asked) {
    for (const std::string& device : without_peaks) {
      if ((was_asked || device != unnamed_device) && devices_told_.insert(device).second)
        warn(device_warnings_.emplace_back(Warning{file, "unknown_device", 1, how_to_supply_peaks(device)}));
    }
  }

  std::vector<Warning> warnings() const {
    std::vector<Warning> all = loader_.warnings;
    all.insert(all.end(), device_warnings_.begin(), device_warnings_.end());
    return all;
  }

  void print(Table table) const {
    table.warnings = warnings();
    output_.write([&](std::ostream& out) { format_.print(table, screen_, out); });
  }

  void print_whole(Page page) const {
    page.warnings = warnings();
    output_.write([&](std::ostream& out) { print_page(page, out); });
  }

  const Options& options_;
  const RowOptions& rows_ = options_.rows;
  const Format& format_ = rows_.format();
  Loader loader_{options_.knowledge.read(), options_.limits};
  const std::vector<Input> files_ = list_files(options_.traces, rows_.output);
  const Output output_{rows_.output, rows_.force, paths_of(files_), options_.knowledge.paths()};
  const Screen screen_ = rows_.screen(output_);
  std::vector<Warning> device_warnings_;
  std::set<std::string> devices_told_;
};

void run(const Options& options, const CLI::App& command) {
  Reporter reporter(options);
  if (options.advice) return reporter.advice();
  if (options.idle) return reporter.idle();
  if (options.files) return reporter.files();
  const bool wants_rows = was_given_any_in(command, rows_group) || was_given_any_in(command, filters_group);
  if (!wants_rows && options.rows.format().name == "table") return reporter.summary();
  if (!wants_rows && options.rows.format().name == "html") return reporter.page();
  const View& view = find_view(options.view);
  view.is_grouped() ? reporter.groups(view) : reporter.launches(view);
}

const Schema& schema_asked_for(const CLI::App* command) {
  if (command->count("--advice") > 0) return advice_view().schema;
  if (command->count("--idle") > 0) return idle_view().schema;
  if (command->count("--files") > 0) return file_schema;
  return find_view(usage::last_value(*command->get_option("--by"), "op")).schema;
}

std::string reference() {
  std::string text = "Views:\n";
  for (const View& view : all_views()) text += fmt::format("  {:<22}{}\n", view.name, view.help);
  text += "\nColumns:\n";
  for (const ReportColumn& column : all_columns())
    text += fmt::format("  {:<22}{}\n", column.heading.name, column.heading.help);

  text += "\nColumns of --advice:\n" + advice_view().schema.reference();
  text += "\nColumns of --idle:\n" + idle_view().schema.reference();
  return text;
}

}  // namespace

void add_report_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command =
      app.add_subcommand("report", "Analyse traces: one screen, a web page, or rows of your choice");
  command->add_option("TRACE", options->traces, "Files or folders; - is standard input")
      ->required()
      ->type_name("");
  const std::array kinds_of_row{
      command->add_option("--by", options->view, "The view (default: op)")->type_name("VIEW"),
      command->add_flag("--advice", options->advice, std::string(advice_view().help)),
      command->add_flag("--idle", options->idle, std::string(idle_view().help)),
      command->add_flag("--files", options->files, "Only list the files that would be read, in order")};
  for (std::size_t i = 0; i < kinds_of_row.size(); ++i) {
    kinds_of_row[i]->group(rows_group);
    for (std::size_t j = 0; j < i; ++j) kinds_of_row[i]->excludes(kinds_of_row[j]);
  }
  usage::offer(kinds_of_row.front(), [] { return usage::names_of(all_views()); });
  options->rows.add_to(*command, std::bind_front(schema_asked_for, command));
  options->rows.add_top_to(*command);
  add_launch_filters(*command, options->filter);
  add_window_filters(*command, options->filter);
  options->knowledge.add_options(*command);
  add_read_limits(*command, options->limits);

  command->footer(reference);
  command->callback([options, command] { run(*options, *command); });
}

}  // namespace kprof
