#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "aggregate/digest.h"

namespace kprof {

/// A rank is late if the others wait this share of a step for it.
inline constexpr double late_share = 0.02;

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

using RankRecords = std::map<std::int64_t, RankRecord>;

bool has_ranks(const Digest& digest);

/// A collective ends on all its ranks at once, so the rank that arrives last spends the least time in it.
/// That takes only durations, and no clock that hosts share. Ranks with as many collectives in a step are
/// taken to have the same role in it, and are each other's peers.
RankRecords measure_lateness(const Digest& digest);

}  // namespace kprof
