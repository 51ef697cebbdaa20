#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "aggregate/digest.h"

namespace kprof {

/// How a rank fared against its peers, over steps or over parts of steps.
struct Meetings {
  Total count = 0;
  Total late = 0;  ///< At so many of them.
  // Sums.
  Total wait = 0;          ///< Its time in collectives, less the least of any peer.
  Total exposed_wait = 0;  ///< As much of that as its own compute does not hide.
  Total lateness = 0;      ///< How long the median of its peers waits for it.

  KPROF_FIELDS(count, late, wait, exposed_wait, lateness)

  bool is_mostly_late() const { return late >= 2 && 4 * late >= 3 * count; }
};

/// A rank, or a GPU where no file names a rank.
struct RankRecord {
  const Digest::File* file = nullptr;
  const Window* first_window = nullptr;
  WindowSums windows;
  Total collectives = 0;
  Total role = 0;  ///< The number of collectives in the last step in which it had peers.

  /// Profilers do not start at the same moment on all ranks. The first collective of a trace makes up for
  /// that, so a step that has it can confirm what other steps show, and no more.
  Meetings opening_steps;
  Meetings later_steps;
  Meetings rounds;  ///< See `Window::rounds`.
  /// It is late more than once, by a tenth of the run in all, and by three times as much as any other rank.
  bool is_latest_by_far = false;

  Total mean(Use use) const { return windows.time[use] / windows.count; }
  Total mean_length() const { return windows.length / windows.count; }

  bool has_peers() const { return opening_steps.count + later_steps.count > 0; }
  /// The steps that the verdict rests on.
  Meetings steps() const;
  /// A sum of `Meetings`, per step. Nothing if the first collective of each trace is all there is to go by.
  std::optional<Total> per_step(Total Meetings::* sum) const;
  Total lateness() const { return per_step(&Meetings::lateness).value_or(0); }
  Total exposed_wait() const { return per_step(&Meetings::exposed_wait).value_or(0); }
  /// Nothing if the trace cannot tell.
  std::optional<bool> is_straggler() const;
};

bool has_ranks(const Digest& digest);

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
