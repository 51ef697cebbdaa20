#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "analysis/wall_time.h"
#include "ops/catalog.h"
#include "ops/devices/roofline.h"
#include "ops/estimate.h"
#include "ops/kernels/kernel_traits.h"
#include "ops/kernels/tensor_core_rules.h"
#include "trace/span_index.h"
#include "trace/trace.h"

namespace kprof {

/// How launches came by their op.
enum class Attribution : std::uint8_t { none, launch, graph, inferred };
enum class Direction : std::uint8_t { none, forward, backward, recompute };
enum class Status : std::uint8_t { modelled, unmodelled, unattributed };
/// What `tensor_core` rests on, from the weakest to the strongest.
enum class Evidence : std::uint8_t { none, rate, name, instructions };
/// The likely cause of a rate above the device's limit.
enum class Excess : std::uint8_t { none, cache, winograd_or_fft, estimate, peak };

constexpr std::string_view name_of(Attribution value) {
  return std::array{"none", "launch", "graph", "inferred"}[static_cast<std::size_t>(value)];
}
constexpr std::string_view name_of(Direction value) {
  return std::array{"", "forward", "backward", "recompute"}[static_cast<std::size_t>(value)];
}
constexpr std::string_view name_of(Status value) {
  return std::array{"modelled", "unmodelled", "unattributed"}[static_cast<std::size_t>(value)];
}
constexpr std::string_view name_of(Evidence value) {
  return std::array{"", "rate", "name", "instructions"}[static_cast<std::size_t>(value)];
}

constexpr std::string_view name_of(Excess value) {
  return std::array{"", "cache", "winograd_or_fft", "estimate", "peak"}[static_cast<std::size_t>(value)];
}

/// Where in the program a call belongs.
struct Context {
  Direction direction = Direction::none;
  StringId module{};
  StringId source{};
  StringId range{};
};

/// One call of an op, with the launches that it made itself. A launch without an op is a call of its own.
struct Call {
  Index op = absent;  ///< A span.
  Place place;        ///< Of its first launch on the host. No thread if the trace lacks that record.
  Attribution attribution = Attribution::none;
  std::vector<Index> launches;
  Total duration = 0;  ///< Of all its launches.

  StringId caller{};
  std::string_view op_class;
  Context context;
  Index forward_op = absent;  ///< For a backward call, the span of the op that it differentiates.
  Index window = absent;
  std::int64_t step = absent;

  const Estimate* estimate = nullptr;
  std::optional<Roofline> roofline;
  Excess excess = Excess::none;
  bool is_timed = true;       ///< The trace has all its launches, with durations that can be true.
  bool is_disproved = false;  ///< No device of its kind does that cost in that time.

  const Cost* cost() const { return std::get_if<Cost>(estimate); }
  /// Can its cost be set against its time?
  bool has_rate() const { return cost() && is_timed && !is_disproved && duration > 0; }
  /// For a call that has a cost.
  Accuracy accuracy() const {
    return attribution == Attribution::inferred ? Accuracy::assumed : cost()->accuracy;
  }
  Status status() const {
    if (cost()) return Status::modelled;
    const bool has_op = op != absent && std::get<NoCost>(*estimate).gap != Gap::graph_replay;
    return has_op ? Status::unmodelled : Status::unattributed;
  }
};

/// What the analysis adds to an Activity.
struct Launch {
  Index call = absent;
  Index device = absent;        ///< In the trace's list. Absent for a host row.
  Index record = absent;        ///< The API call that launched it.
  Work work;                    ///< Its part of the call's cost.
  Nanoseconds exposed = 0;      ///< Its part of the device's busy time. Each instant belongs to one launch.
  Nanoseconds launch_wait = 0;  ///< The launch-bound idle time just before it.
  KernelTraits traits;
  Family family = Family::other;
  TensorCoreUse tensor_core = TensorCoreUse::no;
  Evidence evidence = Evidence::none;
  bool is_garbled = false;  ///< Its times are lost or impossible. Sums keep it, and nothing else does.
};

/// A launch that has no place on a device's timeline: its kernel is missing, or that kernel's times are.
struct LostLaunch {
  Place place;
  Nanoseconds done_by = max_time;  ///< When the host next had waited for the whole device.
};

/// A trace and all that follows from it. Calls point into it, so it moves but is never copied.
struct Analysis {
  Trace trace;                   ///< With its activities in order of time.
  std::vector<Launch> launches;  ///< One for each activity.
  std::vector<Call> calls;       ///< In the order of their first launches.
  std::vector<Window> windows;
  std::vector<Stall> stalls;
  std::vector<LostLaunch> lost;                   ///< In order of time.
  std::vector<SlowStep> slowest_steps;            ///< One for each device that has slow steps.
  std::vector<std::optional<DevicePeaks>> peaks;  ///< One for each of the trace's devices.
  std::deque<Estimate> estimates;
  Diagnostics diagnostics;  ///< The trace's, and what the analysis found.
  /// In a trace without steps, when the first matrix work begins. Copies and waits before it are start-up.
  Nanoseconds end_of_start_up = -max_time;

  const Estimate* keep(Estimate estimate) { return &estimates.emplace_back(std::move(estimate)); }
  bool is_host_only() const {
    return !trace.activities.empty() && trace.activities.front().kind == Activity::Kind::host;
  }

  /// That of its op, where it has one: some traces give the launch record another thread, or another process.
  Index thread_of(const Call& call) const {
    return call.attribution == Attribution::launch ? trace.spans[call.op].thread : call.place.thread;
  }
  std::string_view op_of(const Call& call) const {
    return call.op == absent ? std::string_view() : trace.strings[trace.spans[call.op].name];
  }
};

/// What kprof knows beyond the trace. Users can extend it.
struct Knowledge {
  TensorCoreRules tensor_core_rules;
  OpCatalog ops;
  PeakTable peaks;
  std::string step_range;  ///< The name of the ranges that are steps, with wildcards. Empty to find them.
};

Analysis analyse(Trace trace, const Knowledge& knowledge = {});

}  // namespace kprof
