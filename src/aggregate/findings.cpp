#include "aggregate/findings.h"

#include <algorithm>

#include "core/lists.h"

namespace kprof {

void IdleTimes::add(const Selection& selection) {
  const Analysis& analysis = selection.source.analysis;

  for (const Stall& stall : analysis.stalls) {
    if (!selection.windows[stall.window]) continue;
    const Idle idle{stall.module, stall.duration, stall.gaps};
    const auto [entry, is_new] = by_name.try_emplace({stall.cause, stall.culprit, stall.source}, idle);
    if (!is_new) merge_into(entry->second, idle);
  }
}

void Findings::add(const Selection& selection) {
  survey.merge({selection.source.analysis, selection.windows, selection.choices});
}

void Findings::merge(const Findings& other) {
  survey.merge(other.survey);
  for (const MergedFinding& part : other.all) merge_one(part);
}

void Findings::merge_one(const MergedFinding& part) {
  const auto known = std::ranges::find_if(all, [&](const MergedFinding& merged) {
    return merged.finding.rule == part.finding.rule && merged.finding.subject == part.finding.subject;
  });
  if (known == all.end()) return all.push_back(part);
  const Total saving = known->finding.saving + part.finding.saving;
  if (part.best_saving > known->best_saving) {
    known->finding = part.finding;
    known->best_saving = part.best_saving;
  }
  known->finding.saving = saving;
  known->files += part.files;
}

void Findings::finish(std::span<const Window> /*final_windows*/) {
  for (const advice::Finding& finding : std::exchange(survey, {}).findings())
    all.push_back({finding, finding.saving, 1});
}

std::vector<const MergedFinding*> Findings::ranked() const {
  auto findings = transformed(all, [](const MergedFinding& merged) { return &merged; });
  std::ranges::stable_sort(findings, std::greater(),
                           [](const auto* merged) { return merged->finding.saving; });
  return findings;
}

}  // namespace kprof
