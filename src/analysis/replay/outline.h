#pragma once

#include <map>
#include <span>
#include <vector>

#include "analysis/replay/graph.h"

// What a graph is built from: each process's launches and steps, in the host's order.

namespace kprof::replay {

struct Launched {
  Nanoseconds time;  ///< When the host began to launch it.
  LaunchId launch;
  Nanoseconds idle_before;  ///< How long its whole device had nothing to do.
  Nanoseconds shift = 0;    ///< Puts its times on the host's clock.
};

/// Those whose times are known.
std::map<std::int64_t, std::vector<Launched>> launches_by_process(const Analysis& analysis);

std::vector<GraphStep> chosen_steps(const Analysis& analysis, const ByWindow<bool>& chosen,
                                    std::int64_t process, std::span<const Launched> launches);

}  // namespace kprof::replay
