#include "reports/digest.h"

#include <algorithm>

namespace kprof {
namespace {

std::int64_t first_process(const Analysis& analysis) {
  for (const Call& call : analysis.calls) {
    if (call.place.thread != absent) return analysis.trace.threads[call.place.thread].process;
  }
  return absent;
}

}  // namespace

Digest::Digest(const Needs& needs) {
  for (const auto& [name, groups] : needs.groupings) groupings.try_emplace(name, groups.keys, groups.shown);
}

Digest::Digest(const Needs& needs, const Source& source) : Digest(needs) {
  const Analysis& analysis = source.analysis;
  const std::vector<bool> chosen = needs.filter.select_windows(analysis);
  File& file =
      files.emplace_back(source.file, analysis.trace.rank, analysis.trace.world_size, first_process(analysis),
                         analysis.diagnostics, devices_without_peaks(analysis));
  file.provenance = provenance_of(analysis);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Window& window = analysis.windows[i];
    if (chosen[i]) file.windows.push_back(window);
    if (!chosen[i] && needs.filter.allows(window)) file.left_out.push_back(window);
  }
  std::ranges::copy_if(
      analysis.slowest_steps, std::back_inserter(file.slowest_steps), [&](const SlowStep& slow) {
        const auto is_it = [&](const Window& window) { return window.step == slow.step; };
        return std::ranges::any_of(file.windows, is_it) || std::ranges::any_of(file.left_out, is_it);
      });
  for (const Call& call : analysis.calls) duration += call.duration;

  const std::vector<LaunchRef> launches = needs.filter.select(source);
  for (auto& [name, grouping] : groupings) {
    const bool is_per_step = needs.groupings.at(name).is_per_step;
    for (const LaunchRef& ref : launches) {
      if (!is_per_step || (chosen[ref.call().window] && !ref.launch().is_garbled)) grouping.add(ref);
    }
  }
  if (groupings.contains("module")) {
    for (const LaunchRef& ref : launches) modules.add(ref);
  }
  if (needs.overview) overview.add(source, launches);
  if (needs.advice) add_advice(analysis, chosen);
  if (needs.step_costs) step_costs = step_costs_of(analysis, launches, chosen);
}

void Digest::add_advice(const Analysis& analysis, const std::vector<bool>& chosen) {
  const auto text = [&](StringId id) { return std::string(analysis.trace.strings[id]); };
  for (const Stall& stall : analysis.stalls) {
    if (chosen[stall.window])
      add_idle({stall.cause, stall.culprit, text(stall.source)},
               {text(stall.module), stall.duration, stall.gaps});
  }
  for (const advice::Finding& finding : advice::advise(analysis, chosen))
    add_finding({finding, finding.saving, 1});
}

void Digest::add_idle(const IdleName& name, const Idle& part) {
  const auto [entry, is_new] = idle.try_emplace(name, part);
  if (is_new) return;
  if (entry->second.module != part.module) entry->second.module.clear();
  entry->second.duration += part.duration;
  entry->second.gaps += part.gaps;
}

void Digest::add_finding(const MergedFinding& part) {
  const auto known = std::ranges::find_if(findings, [&](const MergedFinding& merged) {
    return merged.finding.rule == part.finding.rule && merged.finding.subject == part.finding.subject;
  });
  if (known == findings.end()) return findings.push_back(part);
  const Total saving = known->finding.saving + part.finding.saving;
  if (part.best_saving > known->best_saving) {
    known->finding = part.finding;
    known->best_saving = part.best_saving;
  }
  known->finding.saving = saving;
  known->files += part.files;
}

void Digest::merge(const Digest& other, const Needs& needs) {
  duration += other.duration;
  // A stored digest was made without the filter. Its rank is all that can still be filtered by.
  if (!std::ranges::all_of(other.files,
                           [&](const File& file) { return needs.filter.allows_rank(file.rank); }))
    return;
  files.insert(files.end(), other.files.begin(), other.files.end());
  for (auto& [name, grouping] : groupings) grouping.merge(other.groupings.at(name));
  if (groupings.contains("module")) {
    for (const ModuleTree::Node& node : other.modules.nodes()) modules.merge(node.path, node.totals);
  }
  if (needs.overview) overview.merge(other.overview);
  if (needs.advice) {
    for (const auto& [name, part] : other.idle) add_idle(name, part);
    for (const MergedFinding& part : other.findings) add_finding(part);
  }
  if (needs.step_costs) {
    for (const auto& [name, cost] : other.step_costs) step_costs[name].merge(cost);
  }
}

WindowSums Digest::windows() const {
  WindowSums sums;
  for (const File& file : files) {
    for (const Window& window : file.windows)
      sums.merge({.count = 1, .length = window.length, .time = window.time});
  }
  return sums;
}

bool Digest::has_steps() const {
  return std::ranges::any_of(
      files, [](const File& file) { return !file.windows.empty() && file.windows[0].step != absent; });
}

}  // namespace kprof
