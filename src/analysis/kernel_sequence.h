#pragma once

#include <map>
#include <vector>

#include "analysis/analysis.h"
#include "analysis/run_matcher.h"

namespace kprof {

/// Its kernels have no launch record, or were replayed by a graph whose capture is unknown.
bool lacks_op(const Call& call);
bool has_op(const Call& call);

/// The kernels of each stream in order, one stream after another. Graphs spread over streams as they like, so
/// each device's replays are one lane. Kernels have the same token if their names, grids and blocks are the
/// same, or only their names where some launch of that name lacks the others.
class KernelSequence {
 public:
  explicit KernelSequence(const Analysis& analysis);

  std::vector<RunMatcher::Item> items;
  std::vector<Index> launches;      ///< By place. Absent at an edge.
  std::vector<std::size_t> places;  ///< By launch. Zero for what is no kernel.

  bool in_one_lane(std::size_t a, std::size_t b) const;

  /// The kernel with an op and with the token of `like` that starts nearest to `time` on the device of
  /// `beside`. Absent unless it is much nearer than the next.
  Index known_kernel_near(Index like, const Activity& beside, Total time) const;

 private:
  void add(Index launch, RunMatcher::Item item);

  const Trace& trace_;
  std::vector<std::size_t> lane_ends_;
  std::map<std::array<std::int64_t, 3>, std::vector<Index>> known_;  // by token, process and device
};

}  // namespace kprof
