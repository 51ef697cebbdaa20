#include <CLI/CLI.hpp>

#include <algorithm>
#include <functional>
#include <set>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/knowledge_files.h"
#include "cli/output.h"
#include "cli/report_options.h"
#include "cli/terminal.h"
#include "core/text.h"
#include "export/database.h"
#include "export/perfetto.h"
#include "export/summary_file.h"
#include "parsers/read_trace.h"
#include "reports/sources.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

struct Options {
  std::vector<std::string> traces;
  std::string output;
  bool force = false;
  std::string format;
  Filter filter;
  KnowledgeFiles knowledge;
  ReadLimits limits;
};

struct Job {
  const Options& options;
  bool has_filters;
  Knowledge knowledge = options.knowledge.read();
  std::vector<Input> files = list_files(options.traces, options.output);
  Output output{options.output, options.force, paths_of(files), options.knowledge.paths()};

  std::vector<Trace> read_one_file() const {
    if (files.size() > 1)
      throw UsageError("there are {} files; export them one at a time, or all as a .summary", files.size());
    const std::string name = name_of_input(files.front().path);
    try {
      return read_traces(files.front().path, ProgressLine(name).callback(), options.limits.jobs);
    } catch (const FileError& error) {
      throw FileError("{}: {}", name, error.what());
    }
  }

  /// Each rank of a merged file has the file's damage, which is told once.
  std::vector<Source> analyse_and_warn(std::vector<Trace> traces) const {
    const std::string name = name_of_input(files.front().path);
    try {
      std::vector<Source> sources = analyse_traces(files.front().name, std::move(traces), knowledge);
      std::set<std::string> told;
      for (const Source& source : sources) {
        for (const Warning& warning : source.analysis.diagnostics.warnings(name)) {
          if (told.insert(warning.message).second) warn(warning);
        }
      }
      return sources;
    } catch (const FileError& error) {
      throw FileError("{}: {}", name, error.what());
    }
  }
};

void export_database(const Job& job) {
  if (job.has_filters) throw UsageError("a database holds the whole trace, so it takes no filters");
  std::vector<Trace> traces = job.read_one_file();
  job.output.write_database([&](std::ostream& out) {
    write_database(std::move(traces), std::bind_front(&Job::analyse_and_warn, &job), out);
  });
}

void export_timeline(const Job& job) {
  const std::vector<Source> sources = job.analyse_and_warn(job.read_one_file());
  const Source& source = sources.front();
  if (!source.analysis.trace.origin)
    throw FileError("{}: it has no start times, so it has no timeline", source.file);
  if (std::ranges::all_of(sources,
                          [&](const Source& each) { return job.options.filter.select(each).empty(); }))
    throw FileError("{}: no launch passes the filters", source.file);
  job.output.write([&](std::ostream& out) { write_perfetto(sources, job.options.filter, out); });
}

void export_summary(const Job& job) {
  Needs needs = summary_file_needs();
  needs.filter = job.options.filter;
  Digest digest(needs);
  digest_files(job.files, job.knowledge, needs, digest, job.options.limits);
  job.output.write([&](std::ostream& out) { write_summary_file(digest, out); });
}

struct ExportFormat {
  std::string_view name;
  std::string_view extensions;
  void (*write)(const Job&);
};

constexpr auto formats = std::to_array<ExportFormat>({
    {"sqlite", ".sqlite .sqlite3 .db", export_database},
    {"perfetto", ".json", export_timeline},
    {"summary", ".summary", export_summary},
});

const ExportFormat& format_for(const Options& options) {
  const std::string extension = to_lower(fs::path(options.output).extension().string());
  for (const ExportFormat& format : formats) {
    if (options.format.empty() ? std::ranges::count(split(format.extensions, ' '), extension) > 0
                               : equal_ignoring_case(options.format, format.name))
      return format;
  }
  if (!options.format.empty())
    throw UsageError("there is no format {}; export writes sqlite, perfetto or summary", options.format);
  throw UsageError(
      "export writes a .sqlite, a .json or a .summary; for another name, add --format with sqlite, perfetto "
      "or summary");
}

}  // namespace

void add_export_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command =
      app.add_subcommand("export", "Write an analysed database, a Perfetto timeline or a summary");
  command->add_option("TRACE", options->traces, "A file; for a summary, any files or folders")
      ->required()
      ->type_name("");
  command
      ->add_option("-o,--output", options->output,
                   "A .sqlite to query, a .json for Perfetto, or a .summary to merge")
      ->required()
      ->type_name("FILE");
  add_force_option(*command, options->force);
  command->add_option("--format", options->format, "sqlite, perfetto or summary, whatever the extension")
      ->type_name("NAME");
  add_launch_filters(*command, options->filter);
  add_window_filters(*command, options->filter);
  options->knowledge.add_options(*command);
  add_read_limits(*command, options->limits);
  command->callback([options, command] {
    const ExportFormat& format = format_for(*options);
    format.write({*options, was_given_any_in(*command, filters_group)});
  });
}

}  // namespace kprof
