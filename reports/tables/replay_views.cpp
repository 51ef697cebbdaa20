#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/lists.h"
#include "core/units.h"
#include "ops/kernels/kernel_name.h"
#include "reports/pages/sentences.h"
#include "reports/tables/views.h"

namespace kprof {
namespace {

using enum Unit;

struct SharedPathRow : PathRow {
  double step;
};

struct PredictionRow {
  std::string changes;
  double measured;
  double replayed;
  std::optional<Prediction> after;
  Bottleneck bound_before;
  Bottleneck bound_after;
  Total steps;
  std::optional<double> inferred_share;
  bool is_guess;
  std::string reason;

  Cell if_predicted(auto figure) const { return after ? Cell(figure(after->time)) : Cell(); }
};
using P = const PredictionRow&;

Total rounded(double time) { return std::llround(std::clamp(time, 0.0, static_cast<double>(max_time))); }

// clang-format off
const SchemaOf<SharedPathRow> path_schema("critical_path", {
    {always({"kind", "Kind", text, "kernel, collective, memcpy, memset, graph, host, data or latency"}),
     [](const SharedPathRow& r) { return Cell(r.name.kind); }},
    {{"name", "Name", text, "the op, else the kernel, API call, line or range", [](std::string_view name) {
        return name.starts_with("void ") || name.size() > 60 ? short_kernel_name(name) : std::string(name); }},
     [](const SharedPathRow& r) { return Cell(r.name.name); }},
    {always({"path_ns", "On the path", duration, "per step; the rows add up to the replayed step"}),
     [](const SharedPathRow& r) { return Cell(r.time); }},
    {always({"share", "Of a step", share, "the same, as a share of the step"}),
     [](const SharedPathRow& r) { return Cell(static_cast<double>(r.time) / r.step); }},
    {{"rank", "Rank", id, "where most of it is, if ranks are replayed together"},
     [](const SharedPathRow& r) { return r.rank ? Cell(Total{*r.rank}) : Cell(); }},
});

const SchemaOf<PredictionRow> whatif_schema("whatif", {
    {{"change", "Change", text, "all that were given"},
     [](P r) { return Cell(r.changes); }},
    {always({"measured_ns", "Measured", duration, "the mean time from the end of one step's GPU work to the end of the next's"}),
     [](P r) { return Cell(rounded(r.measured)); }},
    {always({"replayed_ns", "Replayed", duration, "the same in a replay with nothing changed"}),
     [](P r) { return Cell(rounded(r.replayed)); }},
    {{"predicted_ns", "Predicted", duration, "the same with the changes"},
     [](P r) { return r.if_predicted(rounded); }},
    {{"change_ns", "Change", time_change, "predicted less replayed"},
     [](P r) { return r.if_predicted([&](double time) { return rounded(time) - rounded(r.replayed); }); }},
    {{"speedup", "Speedup", rate, "replayed over predicted"},
     [](P r) { return r.after && r.after->time >= 1 ? Cell(r.replayed / r.after->time) : Cell(); }},
    {{"bound_before", "Bound by", text, "what takes most of the critical path: gpu, communication, host or data"},
     [](P r) { return Cell(r.bound_before.name); }},
    {{"bound_after", "Then by", text, "the same with the changes"},
     [](P r) { return Cell(r.bound_after.name); }},
    {always({"steps", "Steps", count, "that the figures rest on, over all ranks"}),
     [](P r) { return Cell(r.steps); }},
    {{"inferred_share", "Inferred", share, "of the waits between streams and of the host, those that the trace does not record"},
     [](P r) { return r.inferred_share ? Cell(*r.inferred_share) : Cell(); }},
    {always({"rough", "Rough", text, "yes if it rests on a guess, at kernels that never ran or at waits for other ranks"}),
     [](P r) { return Cell(r.is_guess ? "yes" : "no"); }},
    {{"reason", "Reason", text, "why the prediction is missing or rough"},
     [](P r) { return Cell(r.reason); }},
});
// clang-format on

void refuse_old_summary(const Job& job) {
  if (job.has_only_bounds())
    throw UsageError("a summary is older than the replay; give the traces that it was made from");
}

Table path_rows(const View& /*view*/, const Query& query, const Digest& digest) {
  const Job job(digest);
  refuse_old_summary(job);
  std::vector<SharedPathRow> rows;
  if (job.is_faithful())
    rows = transformed(job.critical_path(),
                       [&](const PathRow& row) { return SharedPathRow{row, job.replayed()}; });
  Table table = path_schema.table(query, std::move(rows));
  table.notes = replay_notes(job);
  if (job.is_faithful())
    table.notes.insert(table.notes.begin(), bound_sentence("A step takes", job.replayed(), job.bottleneck()));
  return table;
}

void refuse_unmatched(const replay::Change& change, const replay::Matches& matches) {
  constexpr std::size_t most_listed = 12;
  constexpr std::size_t width = 60;
  if (matches.count > 0) return;
  std::vector<std::string> others;
  for (const auto& [other, time] : greatest_first(matches.others)) {
    if (others.size() < most_listed) others.push_back(ellipsize(other, width));
  }
  if (matches.others.size() > most_listed)
    others.push_back(fmt::format("{} more", matches.others.size() - most_listed));
  const std::string_view hint =
      change.kind == replay::Change::Kind::device ? " (the traced GPU's peaks must be known too)" : "";
  throw UsageError("--change {} matches nothing in the steps{}; {}", change.text, hint,
                   others.empty() ? "there is no advice" : "these would: " + listed(others));
}

}  // namespace

const View& critical_path_view() {
  static const View view{"critical_path", "What sets a step's length, by op, kernel and host work",
                         path_schema,     "all",
                         path_rows,       parts_of<Replays>()};
  return view;
}

const Schema& prediction_schema() { return whatif_schema; }

Table prediction_table(const Query& query, const Digest& digest, std::span<const replay::Change> changes) {
  const Job job(digest);
  refuse_old_summary(job);
  if (job.all().steps == 0) throw FileError("nothing can be predicted: {}", why_no_prediction(job));
  PredictionRow row{.changes = replay::text_of(changes),
                    .measured = job.measured(),
                    .replayed = job.replayed(),
                    .steps = job.steps(),
                    .is_guess = std::ranges::any_of(changes, &replay::Change::is_guess)};
  if (job.waits > 0) row.inferred_share = share_of(job.inferred_waits, job.waits);
  if (row.is_guess) row.reason = "kernels that never ran are taken to be as efficient as those that did";
  if (job.is_rough) std::tie(row.is_guess, row.reason) = std::pair(true, why_ranks_are_rough);
  for (const replay::Change& change : changes) {
    const auto& matches = digest.replays.stored.matches;
    if (matches.contains(change.text)) refuse_unmatched(change, matches.at(change.text));
  }
  std::vector<std::string> notes = replay_notes(job);
  if (job.predicts()) {
    row.after = job.with_changes(row.changes);
    row.bound_before = job.bottleneck();
    row.bound_after = job.bottleneck(row.changes);
    notes.insert(notes.begin(), bound_sentence("A step takes", row.replayed, row.bound_before));
    const char* opening = row.is_guess ? "By a rough guess, it would take" : "It would take";
    if (!changes.empty())
      notes.insert(notes.begin() + 1, bound_sentence(opening, row.after->time, row.bound_after));
    const auto names_op = [](const replay::Change& change) {
      return change.kind == replay::Change::Kind::op;
    };
    if (job.has_gpu_work && row.bound_after.name == "host" && std::ranges::any_of(changes, names_op))
      notes.emplace_back(
          "The host's time for an op that launches work stays as it is; host=F and graphs change that.");
  } else {
    row.reason = why_no_prediction(job);
  }

  Table all = whatif_schema.all({row});
  all.accuracy = [is_guess = row.is_guess](std::size_t, std::size_t column) {
    const std::string_view name = whatif_schema.headings[column]->name;
    const bool is_predicted = name == "predicted_ns" || name == "change_ns" || name == "speedup";
    return is_guess && is_predicted ? Accuracy::assumed : Accuracy::exact;
  };
  Table table = select(query, all);
  table.notes = std::move(notes);
  return table;
}

}  // namespace kprof
