#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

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
  std::int64_t step = absent;

  const Estimate* estimate = nullptr;

  const Cost* cost() const { return std::get_if<Cost>(estimate); }
  Status status() const {
    if (cost()) return Status::modelled;
    const bool has_op = op != absent && std::get<NoCost>(*estimate).gap != Gap::graph_replay;
    return has_op ? Status::unmodelled : Status::unattributed;
  }
};

/// What the analysis adds to an Activity.
struct Launch {
  Index call = absent;
  Index device = absent;  ///< In the trace's list, if it describes the device.
  Work work;              ///< Its part of the call's cost.
  KernelTraits traits;
  Family family = Family::other;
  TensorCoreUse tensor_core = TensorCoreUse::no;
  Evidence evidence = Evidence::none;
};

/// A trace and all that follows from it. Calls point into it, so it moves but is never copied.
struct Analysis {
  Trace trace;                   ///< With its activities in order of time.
  std::vector<Launch> launches;  ///< One for each activity.
  std::vector<Call> calls;       ///< In the order of their first launches.
  std::deque<Estimate> estimates;

  std::string_view op_of(const Call& call) const {
    return call.op == absent ? std::string_view() : trace.strings[trace.spans[call.op].name];
  }
};

/// What kprof knows about kernels and ops. Users can extend it.
struct Knowledge {
  TensorCoreRules tensor_core_rules;
};

Analysis analyse(Trace trace, const Knowledge& knowledge = {});

}  // namespace kprof
