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
  Total files;
  WindowSums windows;
};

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
    {always({"saving_ns", "Saves up to", duration, "per step and device; no two findings count the same time"}),
     [](const AdviceRow& r) { return Cell(r.windows.mean_of(r.finding.saving)); }},
    {always({"saving_share", "Of a step", share, "the same, as a share of the wall time"}),
     [](const AdviceRow& r) { return Cell(share_of(r.finding.saving, r.windows.length)); }},
    {always({"evidence", "Evidence", text, "from the file where it saves most"}),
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
     [](const AdviceRow& r) { return Cell(r.files); }},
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

Table advice_rows(const View& /*view*/, const Query& query, const Digest& digest) {
  const WindowSums windows = digest.windows();
  std::vector<AdviceRow> rows;
  for (const MergedFinding* merged : digest.findings.ranked())
    rows.push_back({merged->finding, change_for(merged->finding, digest), merged->files, windows});
  Table table = advice_schema.table(query, std::move(rows));
  if (table.row_count == 0) table.notes.emplace_back(no_advice(digest));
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
  static const View view{"advice",      "All the advice, with its evidence",
                         advice_schema, "title,saving_ns,saving_share,evidence,change,module,source,range",
                         advice_rows,   parts_of<Findings>()};
  return view;
}

const View& idle_view() {
  static const View view{
      "idle", "Idle time, by cause and culprit", idle_schema, "all", idle_rows, parts_of<IdleTimes>()};
  return view;
}

}  // namespace kprof
