#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "aggregate/predictions.h"
#include "cli/commands.h"
#include "cli/report_options.h"
#include "cli/terminal.h"
#include "reports/tables/views.h"

namespace kprof {
namespace {

constexpr std::string_view main_columns =
    "measured_ns,replayed_ns,predicted_ns,change_ns,speedup,bound_before,bound_after";

struct Options : ReadOptions {
  std::vector<std::string> traces;
  ChangeOptions changes;
  RowOptions rows;
};

void run(const Options& options) {
  const Format& format = options.rows.format();
  Loader loader{options.knowledge.read(), options.limits};
  Needs needs{.parts = parts_of<Replays>(), .filter = options.filter};
  needs.replay.changes = options.changes.parse(loader.knowledge.peaks);
  if (std::ranges::count(needs.replay.changes, replay::Change::Kind::advice, &replay::Change::kind) > 0)
    needs.parts.insert(typeid(Findings));
  needs.replay.has_path = true;
  const std::vector<Input> files = list_files(options.traces, options.rows.output);
  const Output output(options.rows.output, options.rows.force, paths_of(files), options.knowledge.paths());
  const Screen screen = options.rows.screen(output);
  const Query query = prediction_schema().query(options.rows.choice(main_columns, screen));

  const Digest digest = read_digest(loader, files, needs);
  Table table = prediction_table(query, digest, needs.replay.changes);
  table.warnings = loader.warnings;
  if (format.name == "csv" && !Job(digest).predicts()) warn({.message = table.notes.front()});
  output.write([&](std::ostream& out) { format.print(table, screen, out); });
}

}  // namespace

void add_whatif_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand("whatif", "Predict what a step would take after a change");
  add_option(*command, "TRACE", options->traces, "Files or folders; give all ranks to replay them together")
      ->required();
  options->changes.add_to(*command, "A change from the list below; repeat it to make several");
  options->rows.add_to(*command, prediction_schema);
  options->add_to(*command);
  command->footer([] {
    return fmt::format("Changes:\n{}\nColumns:\n{}",
                       usage::help_lines(usage::names_of(replay::change_forms()), 22),
                       usage::help_lines(usage::names_of(prediction_schema().headings), 22));
  });
  command->callback([options] { run(*options); });
}

}  // namespace kprof
