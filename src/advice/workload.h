#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "advice/background.h"
#include "core/per_name.h"
#include "ops/devices/features.h"

namespace kprof::advice {

/// The part of PyTorch that makes a call on the user's behalf. `ddp` also stands for its look-alikes.
enum class Wrapper : std::uint8_t { none, ddp, fsdp1, fsdp2 };

/// Which FSDP does its own work in a range of this name.
Wrapper fsdp_hook_in(std::string_view range);

/// The call that stands for others in a finding's words. It outlasts its Analysis.
struct Example {  // NOLINT(clang-analyzer-optin.performance.Padding): grouped by meaning
  /// Of two examples, the one with the greater rank stays.
  std::tuple<double, std::int64_t, Nanoseconds> rank;
  std::string label;
  std::string caller;
  std::string kernel;
  Family family = Family::other;
  Total blocks = 0;
  bool in_graph = false;
  std::shared_ptr<const Cost> cost;  ///< Null if it has none.
  FlopRate rate;
  bool has_roofline = false;
  // Of its device:
  DeviceFeatures features;
  std::optional<DevicePeaks> peaks;
  std::int64_t multiprocessors = 0;

  bool operator<(const Example& other) const { return rank < other.rank; }
};

/// An analysis, arranged once for all the rules. Calls that are not wholly timed are left out.
class Workload {
 public:
  Workload(const Analysis& analysis, const ByWindow<bool>& windows);

  const Analysis& analysis() const { return analysis_; }
  bool is_chosen(WindowId window) const { return windows_[window]; }
  /// Those of the chosen windows, in order.
  const std::vector<const Call*>& calls() const { return calls_; }
  /// The calls of each stream, in order. Those of other windows are there too, so that a call's neighbours do
  /// not depend on the choice.
  const std::vector<std::vector<const Call*>>& streams() const { return streams_; }
  std::vector<const Stall*> stalls(Use cause) const;

  const Activity& activity(LaunchId launch) const { return analysis_.trace.activities[launch]; }
  const Launch& launch(LaunchId launch) const { return analysis_.launches[launch]; }
  std::string_view text(StringId id) const { return analysis_.trace.strings[id]; }
  LaunchId main_launch(const Call& call) const { return analysis_.main_launch(call); }
  Family family(const Call& call) const { return launch(main_launch(call)).family; }
  /// Its op without "aten::", or else its kernel's short name.
  std::string label(const Call& call) const;
  /// The FSDP that makes the call, if one does.
  Wrapper fsdp_around(const Call& call) const;

  /// Makes the call the example if it has the greatest weight so far. A tie goes to the smaller `size`, and
  /// then to the earlier call.
  void offer(std::optional<Example>& example, const Call& call, double weight, std::int64_t size = 0) const;

 private:
  void find_fsdp_hooks();

  const Analysis& analysis_;
  const ByWindow<bool>& windows_;

  std::vector<const Call*> calls_;
  std::vector<std::vector<const Call*>> streams_;
  PerName<std::string> op_labels_;
  PerName<std::string> kernel_labels_;
  /// The outermost ranges of FSDP's own work, by thread and end.
  std::map<std::pair<ThreadId, Nanoseconds>, std::pair<Nanoseconds, Wrapper>> fsdp_hooks_;
};

DeviceFeatures device_features(const Analysis& analysis, DeviceId device,
                               bool kernels_imply_tensor_cores = false);

/// Null if there is no cost, or its problem is of another kind.
template <typename Kind>
const Kind* problem_of(const Cost* cost) {
  return cost ? std::get_if<Kind>(&cost->problem) : nullptr;
}

inline Total blocks_in(const Geometry::Extent& grid) { return Total{grid[0]} * grid[1] * grid[2]; }

/// No kernel does the call's work in less: its roofline, and the time to start a kernel.
double least_time(const Call& call);

/// A call that reaches so much of its roofline has little to gain from a better shape.
bool runs_well(const Call& call);

}  // namespace kprof::advice
