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
#include "reports/pages/memory_text.h"
#include "reports/printers/printers.h"
#include "reports/tables/diff_table.h"
#include "reports/tables/memory_views.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

struct Options : ReadOptions {
  std::string before;
  std::string after;
  std::optional<std::string> view;
  std::optional<std::string> limit;
  bool all = false;
  bool memory = false;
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

class Comparer {
 public:
  explicit Comparer(const Options& options) : options_(options) {
    screen_.max_rows -= std::min<std::size_t>(screen_.max_rows / 4, 5);  // room for the notes
  }

  void times() {
    const NamedDiffView& view = find_named(diff_views, options_.view.value_or("op"), "view", "--by");
    const Query query = diff_schema().query(options_.rows.choice(view.main_columns(), screen_));
    const auto read = [&](const std::string& name, const std::vector<Input>& files) {
      Digest digest = read_digest(loader_, files, {.parts = diff_parts(), .filter = options_.filter});
      if (digest.windows().count == 0 && !digest.has_only_memory())
        throw FileError("{}: it has no step that passes the filters", name);
      return digest;
    };
    const Digest before = read(options_.before, files_[0]);
    const Digest after = read(options_.after, files_[1]);
    if (before.has_only_memory() && after.has_only_memory()) return compare_memory(before, after);
    if (before.has_only_memory() || after.has_only_memory())
      throw UsageError("a snapshot has no times; add --memory to compare it with a trace");
    const Diff diff = compare_runs(before, after, view.view);
    Table table = diff_table(
        diff, query, {.totals = !format_.is_for_people, .unchanged = options_.all || !format_.is_for_people});
    table.notes = diff_notes(diff, before, after);
    std::vector<PageSection> sections;
    if (diff.lossy_file.empty() && format_.name == "html")
      sections.push_back({"Where the mean step changed", PageSection::Kind::waterfall,
                          parts_of_change(diff, before, after)});
    print(std::move(table), "The work", std::move(sections));
    if (const auto failure = options_.limit ? gate_failure(before, after, limit_) : std::nullopt)
      throw CheckFailed("{}", explain(*failure, limit_));
  }

  void memory() {
    const auto read = [&](const std::string& name, const std::vector<Input>& files) {
      Digest digest = read_digest(loader_, files, {.parts = parts_of<Memory>(), .filter = options_.filter});
      if (digest.memory.devices.empty())
        throw FileError("{}: it has no allocations; {}", name, how_to_trace_memory);
      return digest;
    };
    const Digest before = read(options_.before, files_[0]);
    compare_memory(before, read(options_.after, files_[1]));
  }

 private:
  void compare_memory(const Digest& before, const Digest& after) const {
    const Query query = memory_diff_schema().query(options_.rows.choice("all", screen_));
    Table table = memory_diff_table(find_memory_view(options_.view.value_or("kind")), query, before, after);
    if (format_.is_for_people && options_.rows.columns.empty())
      table = without_idle_columns(std::move(table));
    table.notes = {memory_change_line(before, after)};
    for (const Digest* run : {&before, &after}) {
      for (const std::string& note : memory_notes(*run)) {
        if (std::ranges::count(table.notes, note) == 0) table.notes.push_back(note);
      }
    }
    print(std::move(table), "Live at the peak", {});
    if (const auto failure = options_.limit ? memory_gate_failure(before, after, limit_) : std::nullopt)
      throw CheckFailed("{}", *failure);
  }

  std::array<std::vector<Input>, 2> list_both() const {
    std::array files{list_files({options_.before}, options_.rows.output),
                     list_files({options_.after}, options_.rows.output)};
    name_apart(files[0], files[1]);
    return files;
  }

  std::vector<fs::path> all_paths() const {
    std::vector<fs::path> paths = paths_of(files_[0]);
    append(paths, paths_of(files_[1]));
    return paths;
  }

  /// The title and the other sections are for a page.
  void print(Table table, const std::string& title, std::vector<PageSection> sections) const {
    table.warnings = loader_.warnings;
    output_.write([&](std::ostream& out) {
      if (format_.name == "table" && table.row_count == 0) {
        for (const std::string& note : table.notes)
          print_wrapped(note, screen_.width.value_or(SIZE_MAX), 2, out);
        return;
      }
      if (format_.name != "html") return format_.print(table, screen_, out);
      const ShortPaths shorten(std::array{options_.before, options_.after});
      Page page{.title = fmt::format("{} → {}", shorten(options_.before), shorten(options_.after)),
                .lines = std::exchange(table.notes, {}),
                .sections = sections,
                .warnings = loader_.warnings};
      page.sections.push_back({.title = title, .rows = table});
      print_page(page, out);
    });
  }

  const Options& options_;
  const Format& format_ = options_.rows.format();
  const double limit_ = options_.limit ? parse_percent(*options_.limit) : 0;
  Loader loader_{options_.knowledge.read(), options_.limits};
  const std::array<std::vector<Input>, 2> files_ = list_both();
  const Output output_{options_.rows.output, options_.rows.force, all_paths(), options_.knowledge.paths()};
  Screen screen_ = options_.rows.screen(output_);
};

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
  const CLI::Option* memory = command->add_flag(
      "--memory", options->memory,
      "Compare the peaks of memory instead, --by kind (the default), module, op, source or site");
  options->rows.add_to(*command, [memory]() -> const Schema& {
    return memory->count() > 0 ? memory_diff_schema() : diff_schema();
  });
  options->rows.add_top_to(*command);
  options->add_to(*command);
  command->footer([] {
    const auto lines = [](const Schema& schema) {
      return usage::help_lines(usage::names_of(schema.headings), 22);
    };
    return fmt::format("Columns:\n{}\nColumns of --memory:\n{}", lines(diff_schema()),
                       lines(memory_diff_schema()));
  });
  command->callback(
      [options] { options->memory ? Comparer(*options).memory() : Comparer(*options).times(); });
}

}  // namespace kprof
