#include "aggregate/stragglers.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "core/statistics.h"
#include "core/units.h"

namespace kprof {
namespace {

Ranks ranks_where(const Ranks& ranks, auto passes) {
  Ranks found;
  std::ranges::copy_if(ranks, std::back_inserter(found), passes);
  return found;
}

bool is_straggler(const RankRecord& rank) { return rank.is_straggler().value_or(false); }

std::optional<RankComparison::Cause> likely_cause(const Ranks& ranks, const RankRecord& late) {
  const Ranks waiting = ranks_where(
      ranks, [&](const RankRecord& other) { return other.role == late.role && !is_straggler(other); });
  if (waiting.empty()) return std::nullopt;

  const Total least_excess = late.lateness() / 4;
  std::optional<RankComparison::Cause> cause;
  for (const Use use : {Use::compute, Use::copy, Use::launch, Use::sync, Use::data, Use::host}) {
    std::vector<Total> others;
    for (const RankRecord& other : waiting) others.push_back(other.mean(use));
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
  const auto is_repeated = [](const Digest::File& file) {
    return file.diagnostics.count(Anomaly::repeated_rank) > 0;
  };
  if (std::ranges::any_of(digest.files, is_repeated)) return several_runs;

  const Ranks compared = ranks_where(result.all, &RankRecord::has_peers);
  if (compared.empty())
    return std::ranges::max(result.all, {}, &RankRecord::collectives).collectives > 0 ? no_peers
                                                                                      : no_collectives;
  std::set<Total> roles;
  for (const RankRecord& rank : compared) roles.insert(rank.role);
  result.roles = roles.size();
  result.without_peers = ranks_where(result.all, std::not_fn(&RankRecord::has_peers));
  result.world_size = std::ranges::max_element(digest.files, {}, &Digest::File::world_size)->world_size;

  result.stragglers = ranks_where(result.all, is_straggler);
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
