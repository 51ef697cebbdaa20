#pragma once

#include <map>
#include <vector>

#include "analysis/attribution/run_matcher.h"
#include "analysis/calls.h"

namespace kprof {

/// Its kernels have no launch record, or were replayed by a graph whose capture is unknown.
bool lacks_op(const Call& call);
bool has_op(const Call& call);

/// The kernels of each stream in order, one stream after another. Graphs spread over streams as they like, so
/// each device's replays count as one stream. Kernels have the same token if their names, grids and blocks
/// are the same, or only their names where some launch of that name lacks the others.
class KernelSequence {
 public:
  explicit KernelSequence(const CallTable& table);

  std::vector<RunMatcher::Item> items;
  std::vector<LaunchId> launches;  ///< By place. Absent at an edge.
  ByLaunch<std::size_t> places;    ///< By launch. Zero for what is no kernel.

  bool in_one_stream(std::size_t a, std::size_t b) const;

  /// The kernel with an op and with the token of `like` that starts nearest to `time` on the device of
  /// `beside`. Absent unless it is much nearer than the next.
  LaunchId known_kernel_near(LaunchId like, const Activity& beside, Total time) const;

 private:
  void add(LaunchId launch, RunMatcher::Item item);

  const Trace& trace_;
  std::vector<std::size_t> stream_ends_;
  std::map<std::array<std::int64_t, 3>, std::vector<LaunchId>> known_;  // by token, process and device
};

}  // namespace kprof
