#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "aggregate/lateness.h"

namespace kprof {

using Ranks = std::vector<RankRecord>;

enum class RankVerdict : std::uint8_t {
  // The ranks cannot be compared.
  one_rank,
  no_steps,
  several_runs,
  no_collectives,
  no_peers,
  // They can, but the traces are too short to tell.
  too_few_steps,
  only_first_step,
  // They tell.
  stragglers,
  one_waits,  ///< No rank is late step after step, but one loses much time in waiting.
  none_late,
};

/// How one rank fares among the others, as far as the traces tell. Times are per step.
struct RankWait {
  std::optional<Total> wait;
  std::optional<Total> lateness;
  std::optional<bool> is_straggler;
};

/// It points into its digest.
struct RankComparison {
  /// What the latest straggler spends most time on beyond the median of those that wait for it.
  struct Cause {
    Use use;
    Total excess;
  };

  RankVerdict verdict = RankVerdict::one_rank;
  Ranks all;
  Ranks stragglers;            ///< The latest first.
  std::optional<Cause> cause;  ///< If it explains much of the lateness.
  RankRecord longest_waiting;
  std::map<std::int64_t, RankWait> waits;  ///< By rank, without those that the traces tell nothing about.

  // What the comparison does not cover.
  Ranks without_peers;
  std::size_t roles = 0;  ///< The groups of peers, which are not compared with each other.
  std::int64_t world_size = 0;
};

/// Where no file names a rank, each GPU stands for one.
RankComparison compare_ranks(const Digest& digest);

}  // namespace kprof
