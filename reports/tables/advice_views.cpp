#include <algorithm>

#include "core/lists.h"
#include "core/units.h"
#include "reports/pages/sentences.h"
#include "reports/tables/views.h"

namespace kprof {
namespace {

using enum Unit;

struct AdviceRow {
  advice::Finding finding;
  std::string change;
  std::string whatif;
  PricedFinding price;
  double step;
  std::string reason;
};

Cell time_cell(std::optional<Total> time) { return time ? Cell(*time) : Cell(); }
Cell share_cell(std::optional<Total> time, double step) {
  return time ? Cell(static_cast<double>(*time) / step) : Cell();
}

struct IdleRow {
  IdleName name;
  Idle idle;
  WindowSums windows;
};

// clang-format off
const SchemaOf<AdviceRow> advice_schema("advice", {
    {always({"rule", "Rule", text, "the rule that found it"}),
     [](const AdviceRow& r) { return Cell(r.finding.rule); }},
    {always({"title", "Finding", text, "what is wrong"}),
     [](const AdviceRow& r) { return Cell(r.finding.title); }},
    {{"saving_ns", "Saves up to", duration, "per step, by a replay with only this change"},
     [](const AdviceRow& r) { return time_cell(r.price.saving); }},
    {{"saving_share", "Of a step", share, "the same, as a share of the step"},
     [](const AdviceRow& r) { return share_cell(r.price.saving, r.step); }},
    {always({"evidence", "Evidence", text, "from the file where it takes the most time"}),
     [](const AdviceRow& r) { return Cell(r.finding.evidence); }},
    {always({"change", "Change", text, "what to do"}),
     [](const AdviceRow& r) { return Cell(r.change); }},
    {{"module", "Module", text, "the innermost module that holds most of it"},
     [](const AdviceRow& r) { return Cell(r.finding.module); }},
    {{"source", "Source", text, "the line that has the most of its time, if a quarter or more"},
     [](const AdviceRow& r) { return Cell(r.finding.source); }},
    {{"range", "Range", text, "likewise the innermost user range"},
     [](const AdviceRow& r) { return Cell(r.finding.range); }},
    {always({"files", "Files", count, "how many of the files have it"}),
     [](const AdviceRow& r) { return Cell(r.price.merged->files); }},
    {{"cumulative_ns", "So far", duration, "what it saves together with the findings that rank above it"},
     [](const AdviceRow& r) { return time_cell(r.price.saving_so_far); }},
    {{"cumulative_share", "So far, of a step", share, "the same, as a share of the step"},
     [](const AdviceRow& r) { return share_cell(r.price.saving_so_far, r.step); }},
    {always({"whatif", "What if", text, "the change that has kprof whatif replay it"}),
     [](const AdviceRow& r) { return Cell(r.whatif); }},
    {{"reason", "Reason", text, "why a saving is missing or rough"},
     [](const AdviceRow& r) { return Cell(r.reason); }},
});

const SchemaOf<IdleRow> idle_schema("idle", {
    {always({"cause", "Cause", text, "launch, sync, data, host or other"}),
     [](const IdleRow& r) { return Cell(name_of(r.name.cause)); }},
    {{"culprit", "Culprit", text, "the op, range or API call responsible"},
     [](const IdleRow& r) { return Cell(r.name.culprit); }},
    {always({"idle_ns", "Idle", duration, "per step and device"}),
     [](const IdleRow& r) { return Cell(r.windows.mean_of(r.idle.duration)); }},
    {always({"share", "Of a step", share, "the same, as a share of the wall time"}),
     [](const IdleRow& r) { return Cell(share_of(r.idle.duration, r.windows.length)); }},
    {always({"gaps", "Gaps", count, "how many stretches of idle time, over all steps"}),
     [](const IdleRow& r) { return Cell(r.idle.gaps); }},
    {{"source", "Source", text, "file:line of the innermost frame outside PyTorch"},
     [](const IdleRow& r) { return Cell(r.name.source); }},
    {{"module", "Module", text, "if it is always the same"},
     [](const IdleRow& r) { return Cell(r.idle.module); }},
});
// clang-format on

std::string whatif_for(const advice::Finding& finding) {
  constexpr auto plain = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"launch_bound", "graphs"}, {"host_syncs", "no-syncs"}, {"data_loading", "data=0"}});
  const auto* found =
      std::ranges::find(plain, finding.rule, &std::pair<std::string_view, std::string_view>::first);
  return found == plain.end() ? "advice:" + finding.rule : std::string(found->second);
}

std::string why_rough(const PricedFinding& price, const Job& job) {
  if (!job.predicts()) return why_no_prediction(job);
  if (job.has_only_bounds()) return "a summary is from before replays, so this is the exposed time";
  if (job.is_rough) return std::string(why_ranks_are_rough);
  return price.is_partial ? "ranks order their findings differently, so the cumulative saving may be too low"
                          : "";
}

Table advice_rows(const View& /*view*/, const Query& query, const Digest& digest) {
  const Job job(digest);
  std::vector<AdviceRow> rows;
  for (const PricedFinding& price : priced_findings(digest, job)) {
    const advice::Finding& finding = price.merged->finding;
    rows.push_back({finding, change_for(finding, digest), whatif_for(finding), price, job.replayed(),
                    why_rough(price, job)});
  }
  const std::vector<bool> are_partial =
      transformed(rows, [](const AdviceRow& row) { return row.price.is_partial; });
  Table all = advice_schema.all(std::move(rows));
  all.accuracy = [are_partial, is_rough = job.is_rough](std::size_t row, std::size_t column) {
    const std::string_view name = advice_schema.headings[column]->name;
    const bool is_guess = name.starts_with("cumulative_") ? is_rough || are_partial[row]
                                                          : is_rough && name.starts_with("saving_");
    return is_guess ? Accuracy::assumed : Accuracy::exact;
  };
  Table table = select(query, all);
  table.notes = table.row_count == 0 ? std::vector{std::string(no_advice(digest))} : replay_notes(job);
  return table;
}

Table idle_rows(const View& /*view*/, const Query& query, const Digest& digest) {
  const WindowSums windows = digest.windows();
  auto rows = transformed(digest.idle.by_name,
                          [&](const auto& idle) { return IdleRow{idle.first, idle.second, windows}; });
  std::ranges::stable_sort(rows, std::greater(), [](const IdleRow& row) { return row.idle.duration; });
  return idle_schema.table(query, std::move(rows));
}

}  // namespace

const View& advice_view() {
  static const View view{
      "advice",      "All the advice, with its evidence",
      advice_schema, "title,saving_ns,saving_share,cumulative_ns,evidence,change,module,source,range",
      advice_rows,   parts_of<Findings, Replays>()};
  return view;
}

const View& idle_view() {
  static const View view{
      "idle", "Idle time, by cause and culprit", idle_schema, "all", idle_rows, parts_of<IdleTimes>()};
  return view;
}

}  // namespace kprof
