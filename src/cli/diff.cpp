#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report_options.h"
#include "cli/terminal.h"
#include "core/lists.h"
#include "core/short_paths.h"
#include "core/text.h"
#include "reports/pages/diff_text.h"
#include "reports/printers/printers.h"
#include "reports/tables/diff_table.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

struct Options : ReadOptions {
  std::string before;
  std::string after;
  std::string view = "op";
  std::optional<std::string> limit;
  bool all = false;
  RowOptions rows;
};

/// A bare 0.05 could mean 5% or a twentieth of a percent, so the sign is needed.
double parse_percent(std::string_view text) {
  std::string_view number = trim(text);
  const std::optional<double> percent =
      consume_suffix(number, "%") ? parse_number<double>(trim(number)) : std::nullopt;
  if (!percent || !std::isfinite(*percent) || *percent < 0)
    throw UsageError("--fail-above takes a percentage such as 5% or 2.5%, not \"{}\"", text);
  return *percent / 100;
}

void run(const Options& options) {
  const Format& format = options.rows.format();
  const NamedDiffView& view = find_named(diff_views, options.view, "view", "--by");
  const double limit = options.limit ? parse_percent(*options.limit) : 0;
  Loader loader{options.knowledge.read(), options.limits};
  std::array files{list_files({options.before}, options.rows.output),
                   list_files({options.after}, options.rows.output)};
  name_apart(files[0], files[1]);
  const ShortPaths shorten(std::array{options.before, options.after});
  std::vector<fs::path> inputs = paths_of(files[0]);
  append(inputs, paths_of(files[1]));
  const Output output(options.rows.output, options.rows.force, inputs, options.knowledge.paths());
  Screen screen = options.rows.screen(output);
  screen.max_rows -= std::min<std::size_t>(screen.max_rows / 4, 5);  // room for the notes
  const Query query = diff_schema().query(options.rows.choice(view.main_columns(), screen));

  const auto read = [&](const std::string& name, const std::vector<Input>& of_run) {
    Digest digest = read_digest(loader, of_run, {.parts = diff_parts(), .filter = options.filter});
    if (digest.windows().count == 0) throw FileError("{}: it has no step that passes the filters", name);
    return digest;
  };
  const Digest before = read(options.before, files[0]);
  const Digest after = read(options.after, files[1]);
  const Diff diff = compare_runs(before, after, view.view);
  Table table = diff_table(
      diff, query, {.totals = !format.is_for_people, .unchanged = options.all || !format.is_for_people});
  table.notes = diff_notes(diff, before, after);
  table.warnings = loader.warnings;
  output.write([&](std::ostream& out) {
    if (format.name == "table" && table.row_count == 0) {
      for (const std::string& note : table.notes)
        print_wrapped(note, screen.width.value_or(SIZE_MAX), 2, out);
      return;
    }
    if (format.name != "html") return format.print(table, screen, out);
    Page page{.title = fmt::format("{} → {}", shorten(options.before), shorten(options.after)),
              .lines = std::exchange(table.notes, {}),
              .warnings = loader.warnings};
    if (diff.lossy_file.empty())
      page.sections.push_back({"Where the mean step changed", PageSection::Kind::waterfall,
                               parts_of_change(diff, before, after)});
    page.sections.push_back({.title = "The work", .rows = table});
    print_page(page, out);
  });
  if (const auto failure = options.limit ? gate_failure(before, after, limit) : std::nullopt)
    throw CheckFailed("{}", explain(*failure, limit));
}

}  // namespace

void add_diff_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand("diff", "What changed between two runs, per step");
  add_option(*command, "BEFORE", options->before, "A file, or a folder of ranks")->required();
  add_option(*command, "AFTER", options->after, "The same, in any format and from any GPU")->required();
  add_option(*command, "--fail-above N%", options->limit,
             "Exit with status 3 unless a step is slower by at most this");
  const auto view_names = [] { return usage::names_of(diff_views); };
  usage::Names views = view_names();
  views.front().text += " (the default)";
  add_option(*command, "--by VIEW", options->view, usage::one_of(views), view_names)->group(rows_group);
  command->add_flag("--all", options->all, "Show unchanged work too, as CSV and JSON always do")
      ->group(rows_group);
  options->rows.add_to(*command, diff_schema);
  options->rows.add_top_to(*command);
  options->add_to(*command);
  command->footer(
      [] { return "Columns:\n" + usage::help_lines(usage::names_of(diff_schema().headings), 22); });
  command->callback([options] { run(*options); });
}

}  // namespace kprof
