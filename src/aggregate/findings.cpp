#include "aggregate/findings.h"

#include <algorithm>

namespace kprof {

void IdleTimes::add(const Selection& selection) {
  const Analysis& analysis = selection.source.analysis;

  for (const Stall& stall : analysis.stalls) {
    if (!selection.windows[stall.window] || stall.duration == 0) continue;
    const Idle idle{stall.module, stall.duration, stall.gaps};
    const auto [entry, is_new] = by_name.try_emplace({stall.cause, stall.culprit, stall.source}, idle);
    if (!is_new) merge_into(entry->second, idle);
  }
}

advice::Claimants Findings::gather(const Selection& selection) {
  advice::Claimants claimants;
  survey.merge({selection.source.analysis, selection.windows, selection.choices, &claimants});
  return claimants;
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
  const Total stake = known->finding.stake + part.finding.stake;
  if (part.best_stake > known->best_stake) {
    known->finding = part.finding;
    known->best_stake = part.best_stake;
  }
  known->finding.stake = stake;
  known->files += part.files;
}

void Findings::finish(const std::vector<advice::Finding>& priced) {
  survey = {};
  for (const advice::Finding& finding : priced) all.push_back({finding, finding.stake, 1});
}

}  // namespace kprof
