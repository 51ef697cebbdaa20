#include "aggregate/stragglers.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/lists.h"
#include "core/statistics.h"
#include "core/units.h"

namespace kprof {
namespace {

using RankRecords = std::map<std::int64_t, RankRecord>;

/// A rank is late if the others wait this share of a step for it.
constexpr double late_share = 0.02;

/// Without GPU work, collectives that are not gloo's are only the calls that queue them.
bool has_timed_collectives(const Window& window) {
  return window.collectives > 0 && (window.time.total() > 0 || window.has_host_collectives);
}

/// One step, as each rank saw it.
using Peers = std::map<std::int64_t, const Window*>;

/// One figure of each of two or more peers, from the least up.
std::vector<Total> spread(const Peers& peers, auto figure) {
  auto figures = transformed(peers, [&](const auto& peer) -> Total { return figure(*peer.second); });
  std::ranges::sort(figures);
  return figures;
}

/// Leaving out its own figure keeps one late rank of two, or half of many, from setting the standard.
Total below_median_of_others(const std::vector<Total>& sorted, Total own) {
  const std::size_t middle = (sorted.size() - 1) / 2;
  return std::max<Total>((own <= sorted[middle] ? sorted[middle + 1] : sorted[middle]) - own, 0);
}

/// A collective that is posted early, as a pipeline's receive is, runs long without holding anything up. So a
/// rank counts as waiting only as far as it has more exposed communication too.
void meet(const Peers& peers, auto time_of, Meetings RankRecord::* tally, RankRecords& records) {
  const auto exposed_of = [](const Window& window) { return window.time[Use::communication]; };
  const bool is_on_host =
      std::ranges::any_of(peers, [](const auto& peer) { return peer.second->has_host_collectives; });
  const std::vector<Total> times = spread(peers, time_of);
  const std::vector<Total> exposed = spread(peers, exposed_of);
  for (const auto& [rank, window] : peers) {
    Meetings meeting{.count = 1,
                     .wait = time_of(*window) - times.front(),
                     .lateness = below_median_of_others(times, time_of(*window))};
    meeting.exposed_wait = meeting.wait;
    if (!is_on_host) {
      meeting.exposed_wait = std::min(meeting.wait, exposed_of(*window) - exposed.front());
      meeting.lateness = std::min(meeting.lateness, below_median_of_others(exposed, exposed_of(*window)));
    }
    meeting.late = share_of(meeting.lateness, window->length) >= late_share ? 1 : 0;
    merge_into(records[rank].*tally, meeting);
  }
}

void compare(const Peers& peers, RankRecords& records) {
  if (peers.size() < 2) return;
  bool is_opening = false;
  std::size_t rounds = Window::most_rounds;
  for (const auto& [rank, window] : peers) {
    is_opening |= window->has_first_collective;
    rounds = std::min(rounds, window->rounds.size());
    records[rank].role = window->collectives;
  }
  meet(
      peers, [](const Window& window) { return window.collective_duration; },
      is_opening ? &RankRecord::opening_steps : &RankRecord::later_steps, records);
  for (std::size_t i = 0; i < rounds; ++i)
    meet(peers, [i](const Window& window) { return window.rounds[i]; }, &RankRecord::rounds, records);
}

void mark_latest_by_far(RankRecords& records) {
  if (records.size() < 2) return;
  auto ranks = transformed(records, [](auto& entry) { return &entry.second; });
  std::ranges::partial_sort(ranks, ranks.begin() + 2, std::greater(),
                            [](const RankRecord* record) { return record->later_steps.lateness; });
  const Meetings& own = ranks[0]->later_steps;
  ranks[0]->is_latest_by_far = own.late >= 2 && 10 * own.lateness >= ranks[0]->windows.length &&
                               own.lateness >= 3 * ranks[1]->later_steps.lateness;
}

/// A collective ends on all its ranks at once, so the rank that arrives last spends the least time in it.
/// That takes only durations, and no clock that hosts share. Ranks with as many collectives in a step are
/// taken to have the same role in it, and are each other's peers.
RankRecords measure_lateness(const Digest& digest) {
  const bool is_by_rank = has_ranks(digest);
  RankRecords records;
  std::map<std::tuple<const Digest::File*, std::int64_t, std::int64_t>, std::int64_t> gpus;
  std::map<std::pair<std::int64_t, Total>, Peers> peers;
  for (const Digest::File& file : digest.files) {
    for (const Window& window : file.windows) {
      if (is_by_rank ? !file.rank : window.collectives == 0) continue;
      const std::int64_t rank =
          file.rank ? *file.rank
                    : gpus.try_emplace({&file, window.process, window.device}, gpus.size()).first->second;
      RankRecord& record = records[rank];
      if (!record.file) std::tie(record.file, record.first_window) = std::pair(&file, &window);
      record.windows.add(window);
      if (!has_timed_collectives(window) || !window.is_whole()) continue;
      record.collectives += window.collectives;
      peers[{window.step, window.collectives}].emplace(rank, &window);
    }
  }
  for (const auto& [step, group] : peers) compare(group, records);
  mark_latest_by_far(records);
  return records;
}

bool is_straggler(const RankRecord& rank) { return rank.is_straggler().value_or(false); }

std::optional<RankComparison::Cause> likely_cause(const Ranks& ranks, const RankRecord& late) {
  const Ranks waiting = filtered(
      ranks, [&](const RankRecord& other) { return other.role == late.role && !is_straggler(other); });
  if (waiting.empty()) return std::nullopt;

  const Total least_excess = late.lateness() / 4;
  std::optional<RankComparison::Cause> cause;
  for (const Use use : {Use::compute, Use::copy, Use::launch, Use::sync, Use::data, Use::host}) {
    const auto others = transformed(waiting, [&](const RankRecord& other) { return other.mean(use); });
    const Total excess = late.mean(use) - median(others);
    if (excess > (cause ? cause->excess : least_excess)) cause = {use, excess};
  }
  return cause;
}

/// Fills in what its verdict rests on.
RankVerdict judge(const Digest& digest, RankComparison& result) {
  using enum RankVerdict;
  const auto is_another = [&](const Digest::File& file) { return file.rank != digest.files.front().rank; };
  if (result.all.size() < 2) return std::ranges::any_of(digest.files, is_another) ? no_steps : one_rank;
  for (const Digest::File& file : digest.files) {
    if (file.diagnostics.count(Anomaly::repeated_rank) > 0) return several_runs;
  }

  const Ranks compared = filtered(result.all, &RankRecord::has_peers);
  if (compared.empty())
    return std::ranges::max(result.all, {}, &RankRecord::collectives).collectives > 0 ? no_peers
                                                                                      : no_collectives;
  std::set<Total> roles;
  for (const RankRecord& rank : compared) roles.insert(rank.role);
  result.roles = roles.size();
  result.without_peers = filtered(result.all, std::not_fn(&RankRecord::has_peers));
  result.world_size = std::ranges::max_element(digest.files, {}, &Digest::File::world_size)->world_size;

  result.stragglers = filtered(result.all, is_straggler);
  if (!result.stragglers.empty()) {
    std::ranges::stable_sort(result.stragglers, std::greater(), &RankRecord::lateness);
    result.cause = likely_cause(result.all, result.stragglers.front());
    return stragglers;
  }
  if (!std::ranges::all_of(compared, [](const RankRecord& rank) { return rank.is_straggler().has_value(); }))
    return compared.front().later_steps.count == 0 ? only_first_step : too_few_steps;
  const RankRecord& longest = result.longest_waiting =
      std::ranges::max(compared, {}, &RankRecord::exposed_wait);
  return share_of(longest.exposed_wait(), longest.mean_length()) >= late_share ? one_waits : none_late;
}

}  // namespace

Meetings RankRecord::steps() const {
  Meetings steps = later_steps;
  if (steps.count > 0) merge_into(steps, {.count = opening_steps.late, .late = opening_steps.late});
  return steps;
}

std::optional<Total> RankRecord::per_step(Total Meetings::* sum) const {
  if (later_steps.count > 0) return later_steps.*sum / later_steps.count;
  if (rounds.count > 0) return rounds.*sum / opening_steps.count;
  return std::nullopt;
}

std::optional<bool> RankRecord::is_straggler() const {
  const Meetings evidence = steps();
  if (evidence.is_mostly_late() || is_latest_by_far) return true;
  if (later_steps.count > 1) return false;
  if (later_steps.count == 1 && later_steps.late == 0 && opening_steps.count > 0) return false;
  // One step does not clear a rank, but can show it to be late from its start to its end.
  return rounds.count >= 3 && rounds.late == rounds.count ? std::optional(true) : std::nullopt;
}

bool has_ranks(const Digest& digest) {
  return std::ranges::any_of(digest.files, [](const Digest::File& file) { return file.rank.has_value(); });
}

RankComparison compare_ranks(const Digest& digest) {
  const RankRecords records = measure_lateness(digest);
  RankComparison result;
  for (const auto& [rank, record] : records) result.all.push_back(record);
  result.verdict = judge(digest, result);
  if (result.verdict <= RankVerdict::no_peers || !has_ranks(digest)) return result;

  for (const auto& [rank, record] : records) {
    // What follows the first collective of an only step may still be the ranks falling into line.
    if (!record.has_peers() || (record.later_steps.count == 0 && result.stragglers.empty())) continue;
    result.waits[rank] = {record.per_step(&Meetings::wait), record.per_step(&Meetings::lateness),
                          record.is_straggler()};
  }
  return result;
}

}  // namespace kprof
