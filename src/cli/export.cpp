#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report_options.h"
#include "cli/terminal.h"
#include "core/text.h"
#include "export/database.h"
#include "export/perfetto.h"
#include "export/summary_file.h"

namespace kprof {
namespace {

struct Options : ReadOptions {
  std::vector<std::string> traces;
  std::string output;
  bool force = false;
  std::string format;
  ChangeOptions changes;
};

struct Export {
  // As an aggregate, it crashes under GCC 12 when `output` throws.
  Export(const Options& given, bool filters_were_given) : options(given), has_filters(filters_were_given) {}

  const Options& options;
  bool has_filters;
  Loader loader{options.knowledge.read(), options.limits};
  std::vector<Input> files = list_files(options.traces, options.output);
  Output output{options.output, options.force, paths_of(files), options.knowledge.paths()};

  SourceFeed only_file() {
    if (files.size() > 1)
      throw UsageError("there are {} files; export them one at a time, or all as a .summary", files.size());
    return [this](const SourceSink& sink) {
      ProgressLine progress(files, loader);
      loader.feed(files.front(), options.filter, sink);
    };
  }
};

void export_database(Export& job) {
  if (job.has_filters) throw UsageError("a database holds the whole trace, so it takes no filters");
  job.output.write_database(std::bind_front(write_database, job.only_file()));
}

void export_timeline(Export& job) {
  job.output.write(std::bind_front(write_perfetto, job.only_file(), job.options.filter));
}

void export_summary(Export& job) {
  Needs needs = summary_file_needs();
  needs.filter = job.options.filter;
  needs.replay.changes = job.options.changes.parse(job.loader.knowledge.peaks);
  const Digest digest = read_digest(job.loader, job.files, needs);
  job.output.write([&](std::ostream& out) { write_summary_file(digest, out); });
}

struct ExportFormat {
  std::string_view name;
  std::string_view extensions;
  void (*write)(Export&);
};

constexpr auto formats = std::to_array<ExportFormat>({
    {"sqlite", ".sqlite .sqlite3 .db", export_database},
    {"perfetto", ".json", export_timeline},
    {"summary", ".summary", export_summary},
});

const ExportFormat& format_for(const Options& options) {
  if (!options.format.empty()) return find_named(formats, options.format, "format", "--format");
  const std::string extension = to_lower(std::filesystem::path(options.output).extension().string());
  for (const ExportFormat& format : formats) {
    if (std::ranges::count(split(format.extensions, ' '), extension) > 0) return format;
  }
  throw UsageError(
      "export writes a .sqlite, a .json or a .summary; for another name, add --format with sqlite, perfetto "
      "or summary");
}

}  // namespace

void add_export_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command =
      app.add_subcommand("export", "Write an analysed database, a Perfetto timeline or a summary");
  add_option(*command, "TRACE", options->traces, "A file; for a summary, any files or folders")->required();
  add_option(*command, "-o,--output FILE", options->output,
             "A .sqlite to query, a .json for Perfetto, or a .summary to merge")
      ->required();
  add_force_option(*command, options->force);
  const auto format_names = [] { return usage::names_of(formats); };
  add_option(*command, "--format NAME", options->format,
             usage::one_of(format_names()) + ", whatever the extension", format_names);
  options->changes.add_to(*command, "For a summary: a change that kprof whatif is to replay from it");
  add_launch_filters(*command, options->filter);
  options->add_to(*command);
  options->knowledge.add_counters_to(*command);
  command->callback([options, command] {
    const ExportFormat& format = format_for(*options);
    if (!options->changes.is_empty() && format.write != export_summary)
      throw UsageError("only a summary takes --change");
    Export job(*options, was_given_any_in(*command, filters_group));
    format.write(job);
  });
}

}  // namespace kprof
