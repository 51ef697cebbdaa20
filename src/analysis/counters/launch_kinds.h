#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/calls.h"

namespace kprof {

/// What tells one kernel launch's work from another's, so that what is measured of one holds for the rest.
struct LaunchKind {
  std::string kernel;
  Geometry::Extent grid;
  Geometry::Extent block;
  std::string call;  ///< Its op with the sizes, and its place in the call.
  /// Where the sizes are not known, its place in its step stands for them. Outside steps, no two are alike.
  bool has_sizes;
  std::tuple<Phase, std::int64_t, std::int64_t> place;

  friend auto operator<=>(const LaunchKind&, const LaunchKind&) = default;
};

/// The kernels that one device ran in one window, in the order that the host launched them.
using LaunchRun = std::vector<std::pair<LaunchId, LaunchKind>>;

/// Visits the windows in order of time, and a margin one step at a time. `wants` picks kernels by name.
void for_each_window(const CallTable& table, const ByWindow<Window>& windows,
                     const std::function<bool(std::string_view)>& wants,
                     const std::function<void(const Window&, const LaunchRun&)>& visit);

}  // namespace kprof
