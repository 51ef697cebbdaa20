#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/replay/sketch.h"

namespace kprof::replay {

/// Ranks that run as many collectives in the same steps, replayed together. A collective ends when the last
/// of its ranks has arrived, and then takes the shortest time that any of them spent in it:
///
///     rank 0    [ compute ][ waits ···· | transfer ]
///     rank 1    [ compute ············ ][ transfer ]
///
/// Collectives are matched by their place in the step, and only if they end at about the same time. So those
/// of different groups stay apart, and one that matches nothing keeps the time that it had.
class Peers {
 public:
  /// For each rank, the same consecutive steps.
  explicit Peers(std::vector<std::span<const SharedStep>> ranks);

  /// Do most of their collectives match?
  bool are_matched() const { return 2 * matched_ > count_; }

  /// `sketches` are like the steps.
  Passage passage(const std::vector<std::span<const Sketch>>& sketches) const;

  /// Goes back along the path that was measured, to the last arrival at each collective. It needs the legs.
  void trace_path(Side end,
                  const std::function<void(std::size_t rank, const PathName&, double)>& visit) const;

 private:
  void find_clocks();
  std::vector<std::uint32_t> match(std::size_t step, std::size_t place, bool is_strict) const;
  double time_of(std::size_t rank, Nanoseconds time) const;
  double latest(std::array<Nanoseconds, 2> SharedStep::* times, std::size_t step, Side side) const;
  void replay_step(std::size_t step, const std::vector<std::span<const Sketch>>& sketches,
                   std::vector<Sides>& delays) const;

  std::vector<std::span<const SharedStep>> ranks_;
  std::vector<double> clocks_;  // how far each is ahead of the first's
  /// By step and collective, for each rank: the last of its group to arrive.
  std::vector<std::vector<std::vector<std::uint32_t>>> last_arrivals_;
  std::size_t count_ = 0;
  std::size_t matched_ = 0;
};

}  // namespace kprof::replay
