#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <set>

#include "aggregate/folding.h"
#include "cli/commands.h"
#include "cli/report_options.h"
#include "cli/spool.h"
#include "cli/terminal.h"
#include "core/lists.h"
#include "reports/pages/memory_page.h"
#include "reports/pages/memory_text.h"
#include "reports/pages/report_page.h"
#include "reports/pages/sentences.h"
#include "reports/pages/summary.h"
#include "reports/tables/kept_rows.h"
#include "reports/tables/memory_views.h"

namespace kprof {
namespace {

constexpr std::size_t rows_in_a_batch = 10'000;

struct Options : ReadOptions {
  std::vector<std::string> traces;
  std::optional<std::string> view;
  bool advice = false;
  bool idle = false;
  bool critical_path = false;
  bool files = false;
  bool memory = false;
  std::optional<bool> folds;
  RowOptions rows;
};

const SchemaOf<Input> file_schema("files",
                                  {{{"file", "File"}, [](const Input& i) { return Cell(i.shown.native()); }},
                                   {{"name", "Name"}, [](const Input& i) { return Cell(i.name); }}});

/// Each of its jobs finds any wrong usage before it reads a trace.
class Reporter {
 public:
  explicit Reporter(const Options& options) : options_(options) {}

  void summary() {
    const Digest digest = read(summary_needs());
    output_.write([&](std::ostream& out) { print_summary(digest, screen_, out); });
  }

  void page() { print_whole(report_page(read(report_page_needs()))); }

  void advice() {
    const Query query = query_of(advice_view());
    const Digest digest = read_whole_steps(advice_view(), query);
    if (digest.has_only_memory()) return print_memory_rows(memory_advice_view(), digest);
    for (const Digest::File& file : digest.files) note_devices(file.name, file.devices_without_peaks, false);
    const Table table = advice_view().table(query, digest);
    if (format_.name == "html" && rows_.columns.empty())
      return print_whole(
          {.title = "kprof: advice", .sections = {{.kind = PageSection::Kind::findings, .rows = table}}});
    if (format_.name != "table" || names_columns()) return print(table);
    output_.write([&](std::ostream& out) {
      print_advice(digest, screen_, query.top, SIZE_MAX, out);
      for (const std::string& note : table.notes)
        print_wrapped(note, screen_.width.value_or(SIZE_MAX), 2, out);
    });
  }

  void idle() {
    const Query query = query_of(idle_view());
    print(idle_view().table(query, read_whole_steps(idle_view(), query)));
  }

  void critical_path() {
    const Query query = query_of(critical_path_view());
    const Digest digest = read_whole_steps(critical_path_view(), query);
    const Table table = critical_path_view().table(query, digest);
    if (table.row_count == 0 && !format_.is_for_people) warn({.message = table.notes.front()});
    print(table);
  }

  void memory_overview() {
    const Digest digest = read_memory({parts_of<Overview, Memory, ModuleTree>()});
    if (format_.name == "html") return print_whole(memory_page(digest));
    output_.write([&](std::ostream& out) { print_memory(digest, screen_, out); });
  }

  void memory_rows(const View& view) {
    query_of(view);
    print_memory_rows(view, read_memory({view.parts}));
  }

  void files() { print(file_schema.table(file_schema.query(rows_.choice("file", screen_)), files_)); }

  void groups(const View& view) {
    const Query query = query_of(view);
    const Digest digest = read(view, query);
    if (digest.has_only_memory())
      return print_memory_rows(find_memory_view(options_.view.value_or("site")), digest);
    if (digest.groupings.at(view.name).is_partial)
      throw UsageError("a summary is older than --by {}; give the traces that it was made from", view.name);
    for (const Digest::File& file : digest.files) {
      if (view.needs_peaks(query)) note_devices(file.name, file.devices_without_peaks, names_columns());
    }
    has_counters_ = std::ranges::any_of(digest.groupings.at(view.name).groups(), [](const auto& group) {
      return group.totals["measured_duration"] > 0;
    });
    print_filtered(view.table(query_of(view), digest));
  }

  /// No digest has these rows. Each source is let go once its rows are written or kept.
  void launches(const View& view) {
    const Query query = query_of(view);
    if (!query.is_reordered && format_.print_batch)
      return output_.write([&](std::ostream& out) { stream_launches(view, query, out); });
    KeptRows kept(view.schema, query);
    each_batch(view.needs_peaks(query), std::bind_front(&KeptRows::add, &kept),
               [&] { kept = KeptRows(view.schema, query_of(view)); });
    print_filtered(kept.table());
  }

 private:
  void each_batch(bool needs_peaks, const std::function<void(const Table&)>& use,
                  const std::function<void()>& forget) {
    ProgressLine progress(files_, loader_);
    bool is_first = true;
    const auto add = [&](const Source& source) {
      // The columns depend on it, and no row has been used yet.
      if (std::exchange(is_first, false) && !source.analysis.measured.is_empty()) {
        has_counters_ = true;
        forget();
      }
      if (files_.size() == 1) progress.wipe();
      if (needs_peaks) note_devices(source.file, devices_without_peaks(source), names_columns());
      const std::vector<LaunchRef> refs = options_.filter.select_in_order(source);
      for (std::size_t i = 0; i < refs.size(); i += rows_in_a_batch)
        use(table_of_launches(std::span(refs).subspan(i, std::min(rows_in_a_batch, refs.size() - i))));
    };
    loader_.each_source(files_, options_.filter, add, forget);
  }

  /// Among several files, the rows wait until it is known which files are of the latest run.
  void stream_launches(const View& view, const Query& query, std::ostream& out) {
    std::optional<Spool> spool;
    std::optional<RowStream> stream;
    Query rest;
    const auto start = [&] {
      stream.emplace(RowStream{files_.size() > 1 ? spool.emplace().recent : out});
      rest = query_of(view);
    };
    const auto add = [&](const Table& batch) {
      const Table shown = select(rest, batch);
      format_.print_batch(shown, false, *stream);
      rest.top -= shown.row_count;
      if (spool) spool->spill_if_large();
    };
    start();
    each_batch(view.needs_peaks(query), add, start);
    warn_if_empty(query.top - rest.top);
    format_.print_batch(with_warnings(select(rest, table_of_launches({}))), true, *stream);
    if (spool) spool->copy_to(out);
  }

  Query query_of(const View& view) const {
    return view.schema.query(rows_.choice(view.columns_for_people(has_counters_), screen_));
  }
  bool names_columns() const { return !rows_.columns.empty() || !rows_.order.empty(); }

  Digest read(const View& view, const Query& query) {
    Needs needs{.filter = options_.filter};
    view.add_needs(query, needs);
    return read(needs);
  }

  Digest read(const Needs& needs) {
    Digest digest = read_digest(loader_, files_, needs);
    if (options_.folds.value_or(format_.is_for_people)) fold(digest);
    return digest;
  }

  Digest read_memory(Needs needs) {
    needs.filter = options_.filter;
    if (needs.filter.names_launches())
      throw UsageError(
          "--memory looks at all that is live, so only --step, --phase, --rank and --device filter it");
    Digest digest = read(needs);
    if (!digest.memory.devices.empty()) return digest;
    if (!needs.filter.is_empty()) throw FileError("there are no allocations that pass the filters");
    throw FileError("there are no allocations in the trace; {}", how_to_trace_memory);
  }

  Digest read_whole_steps(const View& view, const Query& query) {
    if (options_.filter.names_launches())
      throw UsageError(
          "--advice, --idle and --critical-path look at whole steps, so only --step, --phase, --rank and "
          "--device filter them");
    Digest digest = read(view, query);
    if (digest.has_only_memory() && !options_.advice) warn({.message = "a snapshot has no launches"});
    if (digest.windows().count == 0 && !digest.has_only_memory())
      warn({.message = "no step passes the filters"});
    return digest;
  }

  void warn_if_empty(std::size_t row_count) const {
    if (row_count > 0) return;
    warn({.message = options_.filter.is_empty() ? "there are no launches" : "no launch passes the filters"});
  }

  /// A device without a name is worth a warning only to someone who asked for what needs its peaks.
  void note_devices(const std::string& file, const std::set<std::string>& without_peaks, bool was_asked) {
    for (const std::string& device : without_peaks) {
      if ((was_asked || device != unnamed_device) && devices_told_.insert(device).second)
        warn(device_warnings_.emplace_back(Warning{file, "unknown_device", 1, how_to_supply_peaks(device)}));
    }
  }

  template <typename TableOrPage>
  TableOrPage with_warnings(TableOrPage result) const {
    result.warnings = loader_.warnings;
    append(result.warnings, device_warnings_);
    return result;
  }

  void print(const Table& table) const {
    output_.write(std::bind_front(format_.print, with_warnings(table), screen_));
  }
  void print_whole(const Page& page) const {
    output_.write(std::bind_front(print_page, with_warnings(page)));
  }

  void print_memory_rows(const View& view, const Digest& digest) const {
    if (options_.advice && format_.name == "table" && !names_columns())
      return output_.write([&](std::ostream& out) { print_memory_advice(digest, screen_, out); });
    const Table table = view.table(query_of(view), digest);
    print(format_.is_for_people && rows_.columns.empty() ? without_idle_columns(table) : table);
  }

  void print_filtered(const Table& table) const {
    warn_if_empty(table.row_count);
    print(table);
  }

  const Options& options_;
  const RowOptions& rows_ = options_.rows;
  const Format& format_ = rows_.format();
  Loader loader_{options_.knowledge.read(), options_.limits};
  const std::vector<Input> files_ = list_files(options_.traces, rows_.output);
  const Output output_{rows_.output, rows_.force, paths_of(files_), options_.knowledge.paths()};
  const Screen screen_ = rows_.screen(output_);
  bool has_counters_ = loader_.knowledge.counters != nullptr;
  std::vector<Warning> device_warnings_;
  std::set<std::string> devices_told_;
};

void run(const Options& options, const CLI::App& command) {
  Reporter reporter(options);
  if (options.memory) {
    const bool is_page = options.rows.format().name == "table" || options.rows.format().name == "html";
    if (is_page && !was_given_any_in(command, rows_group)) return reporter.memory_overview();
    return reporter.memory_rows(options.advice ? memory_advice_view()
                                               : find_memory_view(options.view.value_or("site")));
  }
  if (options.advice) return reporter.advice();
  if (options.idle) return reporter.idle();
  if (options.critical_path) return reporter.critical_path();
  if (options.files) return reporter.files();
  const bool wants_rows = was_given_any_in(command, rows_group) || was_given_any_in(command, filters_group);
  if (!wants_rows && options.rows.format().name == "table") return reporter.summary();
  if (!wants_rows && options.rows.format().name == "html") return reporter.page();
  const View& view = find_view(options.view.value_or("op"));
  view.is_grouped() ? reporter.groups(view) : reporter.launches(view);
}

const Schema& schema_asked_for(const CLI::App* command) {
  const CLI::Option& by = *command->get_option("--by");
  if (command->count("--memory") > 0)
    return (command->count("--advice") > 0 ? memory_advice_view()
                                           : find_memory_view(usage::last_value(by, "site")))
        .schema;
  if (command->count("--advice") > 0) return advice_view().schema;
  if (command->count("--idle") > 0) return idle_view().schema;
  if (command->count("--critical-path") > 0) return critical_path_view().schema;
  if (command->count("--files") > 0) return file_schema;
  return find_view(usage::last_value(by, "op")).schema;
}

std::string reference() {
  const auto lines = [](const auto& items) { return usage::help_lines(usage::names_of(items), 22); };
  return fmt::format(
      "Views:\n{}\nColumns:\n{}\nColumns of --advice:\n{}\nColumns of --idle:\n{}\nColumns of "
      "--critical-path:\n{}\nViews of --memory:\n{}\nColumns of --memory:\n{}\nColumns of --memory "
      "--advice:\n{}",
      lines(all_views()), lines(all_headings()), lines(advice_view().schema.headings),
      lines(idle_view().schema.headings), lines(critical_path_view().schema.headings), lines(memory_views()),
      lines(memory_headings()), lines(memory_advice_view().schema.headings));
}

}  // namespace

void add_report_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command =
      app.add_subcommand("report", "Analyse traces: one screen, a web page, or rows of your choice");
  add_option(*command, "TRACE", options->traces, "Files or folders; - is standard input")->required();
  const std::array kinds_of_row{
      add_option(*command, "--by VIEW", options->view, "The view (default: op)"),
      command->add_flag("--advice", options->advice, std::string(advice_view().help)),
      command->add_flag("--idle", options->idle, std::string(idle_view().help)),
      command->add_flag("--critical-path", options->critical_path, std::string(critical_path_view().help)),
      command->add_flag("--files", options->files, "Only list the files that would be read, in order")};
  for (std::size_t i = 0; i < kinds_of_row.size(); ++i) {
    kinds_of_row[i]->group(rows_group);
    for (std::size_t j = 0; j < i; ++j) kinds_of_row[i]->excludes(kinds_of_row[j]);
  }
  const CLI::Option* memory =
      command
          ->add_flag("--memory", options->memory,
                     "What is live at the peak of memory; it has its own --by and --advice")
          ->excludes("--idle", "--critical-path", "--files");
  usage::offer(kinds_of_row.front(),
               [memory] { return usage::names_of(memory->count() > 0 ? memory_views() : all_views()); });
  options->rows.add_to(*command, std::bind_front(schema_asked_for, command));
  options->rows.add_top_to(*command);
  command->add_flag_function(
      "--fold,!--no-fold", [options](std::int64_t count) { options->folds = count > 0; },
      "One row for repeated layers and growing lengths (default: in tables and pages)");
  add_launch_filters(*command, options->filter);
  options->add_to(*command);
  options->knowledge.add_counters_to(*command);

  command->footer(reference);
  command->callback([options, command] { run(*options, *command); });
}

}  // namespace kprof
