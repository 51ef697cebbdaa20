#include "aggregate/digest.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace kprof {
namespace {

std::int64_t first_process(const Source& source) {
  for (const Call& call : source.own_calls()) {
    if (call.place.thread != absent) return source.analysis.trace.threads[call.place.thread].process;
  }
  return absent;
}

}  // namespace

Digest::Digest(const Needs& needs)
    : parts_(needs.parts), filter_(needs.filter), has_slack_(needs.has_slack), replay_needs_(needs.replay) {
  for (const auto& [name, by] : needs.groupings) groupings.try_emplace(name, by);
}

Digest::Digest(const Needs& needs, const Source& source) : Digest(needs) {
  const Analysis& analysis = source.analysis;
  add(source, {filter_.basis_of(analysis.windows)});
  finish({analysis.windows, analysis.slowest_steps, analysis.diagnostics});
}

void Digest::add(const Source& piece, Verdicts verdicts) {
  const Trace& trace = piece.analysis.trace;
  const File file{
      piece.file,          trace.rank, trace.world_size, first_process(piece), devices_without_peaks(piece),
      provenance_of(piece)};
  add_piece(file);
  duration += file.provenance.duration;
  if (parts_.empty() && groupings.empty()) return;

  if (is_needed(memory) || trace.activities.empty()) memory.add(piece, filter_);
  const Selection selection(piece, filter_, verdicts);
  if (has_slack_) piece.find_slack();
  for (auto& [name, grouping] : groupings) grouping.add(selection);
  for_each_field(*this, [&](auto& part, auto /*index*/) {
    if constexpr (requires { part.add(selection); }) {
      if (is_needed(part)) part.add(selection);
    }
  });
  const advice::Claimants claimants = is_needed(findings) ? findings.gather(selection) : advice::Claimants();
  if (is_needed(replays) && verdicts.is_replayed) replays.add(selection, claimants, replay_needs_);
}

void Digest::add_piece(const File& piece) {
  if (!unfinished_) {
    unfinished_ = piece;
    return;
  }
  if (unfinished_->process == absent) unfinished_->process = piece.process;
  merge_into(unfinished_->devices_without_peaks, piece.devices_without_peaks);
  unfinished_->provenance.extend(piece.provenance);
}

void Digest::finish(const TraceEnd& end) {
  File& file = files.emplace_back(std::exchange(unfinished_, std::nullopt).value());
  file.diagnostics = end.diagnostics;
  const Basis basis = filter_.basis_of(end.windows);
  std::set<std::int64_t> steps;
  for (const Window& window : end.windows) {
    if (!filter_.allows(window)) continue;
    const bool is_chosen = filter_.allows_rank(file.rank) && filter_.chooses(window, basis);
    (is_chosen ? file.windows : file.left_out).push_back(window);
    steps.insert(window.step);
  }
  std::ranges::copy_if(end.slowest_steps, std::back_inserter(file.slowest_steps),
                       [&](const SlowStep& slow) { return steps.contains(slow.step); });

  for (auto& [name, grouping] : groupings) grouping.finish(end.windows);
  for_each_field(*this, [&](auto& part, auto /*index*/) {
    if constexpr (requires { part.finish(end.windows); }) part.finish(end.windows);
  });
  findings.finish(replays.finish(findings.survey.findings(), replay_needs_, file.name, file.rank));
}

void Digest::merge(Digest other) {
  duration += other.duration;
  // A stored digest was made without the filter. Its rank is all that can still be filtered by.
  if (!std::ranges::all_of(other.files, [&](const File& file) { return filter_.allows_rank(file.rank); }))
    return;

  std::ranges::move(other.files, std::back_inserter(files));
  if (other.unfinished_) add_piece(*other.unfinished_);
  for (auto& [name, grouping] : groupings) grouping.merge(std::move(other.groupings.at(name)));
  if (!is_needed(memory) && other.duration == 0) memory.merge(other.memory);
  for_each_field(*this, [&](auto& part, auto index) {
    if (is_needed(part)) merge_into(part, std::get<index()>(other.fields()));
  });
}

WindowSums Digest::windows() const {
  WindowSums sums;
  for (const File& file : files) {
    for (const Window& window : file.windows) sums.add(window);
  }
  return sums;
}

bool Digest::has_only_memory() const {
  const auto has_launches = [](const File& file) { return file.provenance.launches > 0; };
  return !memory.devices.empty() && std::ranges::none_of(files, has_launches);
}

bool Digest::has_steps() const {
  return std::ranges::any_of(
      files, [](const File& file) { return !file.windows.empty() && file.windows[0].step != absent; });
}

}  // namespace kprof
