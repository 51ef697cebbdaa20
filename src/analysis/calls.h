#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/wall_time.h"
#include "ops/devices/roofline.h"
#include "ops/estimate.h"
#include "ops/kernels/kernel_traits.h"
#include "ops/kernels/tensor_core_rules.h"
#include "trace/span_index.h"

// What the analysis knows of each launch and each call. Both are put together from parts, and each part is
// the result of the one pass in passes.h that its comment names.

namespace kprof {

struct Call;
using CallId = Id<Call>;
template <typename Item>
using ByCall = ById<CallId, Item>;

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

/// Where a call's cost is to come from.
enum class CostSource : std::uint8_t {
  op,              ///< Its op's arguments.
  kernel,          ///< Its kernel's, as a collective may have them.
  unknown_replay,  ///< Nowhere: a graph replayed it, and its capture is not in the trace.
  only_queued,     ///< Nowhere: it queues a collective whose time is not in the trace.
};

/// From `attribute_launches`.
struct CallSite {
  SpanId op = absent;
  Attribution attribution = Attribution::none;
  CostSource cost_source = CostSource::op;
  Place place;  ///< Of its first launch on the host. No thread if the trace lacks that record.
  /// That of its op, unless a later pass has a better one: a collective's kind, or its role in a model.
  StringId op_name{};
};

/// Where in the program a call belongs.
struct Context {
  Direction direction = Direction::none;
  StringId module{};
  StringId source{};
  StringId range{};
};

/// From `find_origins`.
struct CallOrigin {
  std::string_view op_class;
  Context context;
  StringId caller{};
  SpanId forward_op = absent;  ///< For a backward call, the op that it differentiates.
};

/// From `find_batches`.
struct CallBatch {
  const Batch* batch = nullptr;  ///< Of the serving step that made it.
};

/// From `estimate_costs`.
struct CallCost {
  const Estimate* estimate = nullptr;
};

/// From `find_lost_work`.
struct CallLoss {
  bool is_timed = true;  ///< The trace has all its launches, with durations that can be true.
};

/// From `find_overlaps`.
struct CallOverlap {
  Nanoseconds overlap = 0;  ///< Of all its launches.
};

/// From `build_timeline`.
struct CallStep {
  WindowId window = absent;
  Phase phase = Phase::none;
  std::int64_t step = absent;
};

/// From `rate_calls`.
struct CallRating {
  std::optional<Roofline> roofline;
  Excess excess = Excess::none;
  bool is_disproved = false;  ///< No device of its kind does that cost in that time.
};

/// One call of an op, with the launches that it made itself. A launch without an op is a call of its own.
struct Call : CallSite, CallOrigin, CallBatch, CallCost, CallLoss, CallOverlap, CallStep, CallRating {
  std::span<const LaunchId> launches;  ///< In order of time.
  Total duration = 0;                  ///< Of all of them.

  /// What rates are taken over.
  Total running_time() const { return duration - overlap; }
  const Cost* cost() const { return std::get_if<Cost>(estimate); }
  /// Can its cost be set against its time?
  bool has_rate() const { return cost() && is_timed && !is_disproved && duration > 0; }
  /// For a call that has a cost.
  Accuracy accuracy() const {
    return attribution == Attribution::inferred ? Accuracy::assumed : cost()->accuracy;
  }
  Status status() const {
    if (cost()) return Status::modelled;
    return has_own_op() ? Status::unmodelled : Status::unattributed;
  }
  /// The op around a graph's launch is not that of its kernels.
  bool has_own_op() const {
    return op_name != StringId::empty &&
           (cost() || std::get<NoCost>(*estimate).why != WhyNoCost::graph_replay);
  }
};

/// From `describe_kernels`.
struct KernelFacts {
  DeviceId device = absent;  ///< Absent for a host row.
  KernelTraits traits;
  TensorCoreUse tensor_core = TensorCoreUse::no;
  Evidence evidence = Evidence::none;
};

/// From `estimate_costs`.
struct LaunchCost {
  Work work;  ///< Its part of the call's cost.
  Family family = Family::other;
};

/// From `find_lost_work`.
struct LaunchLoss {
  bool is_garbled = false;  ///< Its times are lost or impossible. Sums keep it, and nothing else does.
};

/// From `find_overlaps`.
struct LaunchOverlap {
  Nanoseconds overlap = 0;  ///< The part of its duration in which the kernel ahead of it still ran.
};

/// From `build_timeline`.
struct LaunchTime {
  Nanoseconds exposed = 0;      ///< Its part of the device's busy time. Each instant belongs to one launch.
  Nanoseconds launch_wait = 0;  ///< The launch-bound idle time just before it.
};

/// What the analysis adds to the trace's Activity with the same id.
struct Launch : KernelFacts, LaunchCost, LaunchLoss, LaunchOverlap, LaunchTime {
  CallId call = absent;
};

struct LaunchCount {
  std::int64_t launches = 0;
  Total duration = 0;
};

/// A trace's launches, grouped into calls. It moves, but cannot be copied.
class CallTable {
 public:
  /// Calls are in the order of their first launches, and each has at least one.
  CallTable(const Trace& of_trace, ByCall<Call> all_calls, ByLaunch<Launch> all_launches);
  CallTable(CallTable&&) = default;

  const Trace& trace;
  ByCall<Call> calls;
  ByLaunch<Launch> launches;

  const Call& call_of(LaunchId launch) const { return calls[launches[launch].call]; }
  /// The launch that carries the call's cost, or else its longest.
  LaunchId main_launch(const Call& call) const {
    return std::ranges::max(call.launches, {}, [&](LaunchId id) {
      return std::pair(launches[id].work != Work(), trace.activities[id].duration);
    });
  }
  bool is_host_only() const {
    return !trace.activities.empty() && trace.activities.front().kind == Activity::Kind::host;
  }
  /// That of its op, where it has one: some traces give the launch record another thread, or another process.
  ThreadId thread_of(const Call& call) const {
    return call.attribution == Attribution::launch ? trace.spans[call.op].thread : call.place.thread;
  }
  /// When the host made it, or else when it began on the device.
  Nanoseconds time_of(const Call& call) const {
    return call.place.thread != absent ? call.place.time
                                       : trace.activities[call.launches.front()].start.value_or(-max_time);
  }
  std::string_view op_of(const Call& call) const { return trace.strings[call.op_name]; }

  /// For after launches have been given other calls.
  CallTable regrouped() &&;

 private:
  std::vector<LaunchId> launches_by_call_;  // what `Call::launches` points into
};

}  // namespace kprof
