#include <algorithm>
#include <set>

#include "analysis/losses/signs.h"
#include "analysis/passes.h"
#include "ops/op_traits.h"

// Profilers drop records when their buffers fill up, and garble times. docs/inputs.md says what is noticed.

namespace kprof {
namespace {

/// No CPU does 300 TFLOP/s, even if a profiler has rounded the op's time down by a microsecond.
constexpr Total most_cpu_flops_per_ns = 300'000;
constexpr Total coarsest_tick = 1000;

class LostWorkFinder {
 public:
  LostWorkFinder(const CallTable& table, const OpTree& ops) : table_(table), trace_(table.trace), ops_(ops) {}

  Losses run(const Steps& steps) && {
    const std::vector<const ApiCall*> missing = launches_without_kernels(trace_);
    if (!missing.empty()) add_missing(missing);
    for (const ApiCall* replay : partial_replays(trace_, steps)) {
      losses_.signs.push_back({Anomaly::partial_replay, op_around(*replay), replay->start});
      add_lost(place_of(*replay), replay->end);
    }
    for (const SpanId op : ops_past_the_cut(table_, ops_)) add_lost(place_of(ops_[op]), max_time);
    const auto has_start = [](const Activity& a) { return a.start.has_value(); };  // PyProf's files have none
    if (table_.is_host_only()) {
      if (!missing.empty() || ran_on_a_gpu()) distrust_host_rows(missing.empty());
    } else if (std::ranges::any_of(trace_.activities, has_start) || is_told(Anomaly::missing_time)) {
      add_garbled();
    }
    std::ranges::sort(losses_.lost, {}, [](const LostLaunch& lost) { return lost.place.time; });
    return std::move(losses_);
  }

 private:
  bool is_told(Anomaly anomaly) const { return trace_.diagnostics.count(anomaly) > 0; }

  std::string_view op_around(const ApiCall& record) const {
    const SpanId op = ops_.innermost(Span::Kind::op, place_of(record));
    return op == absent ? trace_.strings[record.name] : ops_.name_of(op);
  }

  void add_lost(Place place, Nanoseconds returned) {
    losses_.lost.push_back({place, syncs_.next_return({place.thread, returned})});
  }

  void add_missing(const std::vector<const ApiCall*>& missing) {
    std::set<SpanId> bereft_ops;
    for (const ApiCall* record : missing) {
      if (!is_told(Anomaly::missing_kernels))
        losses_.signs.push_back({Anomaly::missing_kernels, op_around(*record), record->start});
      add_lost(place_of(*record), record->end);
      if (!record->launches_graph())
        bereft_ops.insert(ops_.with_arguments(ops_.innermost(Span::Kind::op, place_of(*record))));
    }
    bereft_ops.erase(absent);
    losses_.calls.resize(table_.calls.size());
    for (const CallId id : table_.calls.ids())
      losses_.calls[id].is_timed = !bereft_ops.contains(table_.calls[id].op);
  }

  void add_garbled() {
    const ByLaunch<Nanoseconds> deadlines = find_deadlines(trace_, syncs_);
    const ByLaunch<bool> starts = impossible_starts(trace_, deadlines);
    const ByLaunch<bool> durations = impossible_durations(table_, deadlines, starts);
    for (const LaunchId id : trace_.activities.ids()) {
      const Activity& activity = trace_.activities[id];
      if (activity.start && !starts[id] && !durations[id]) continue;

      const ApiCall* record = trace_.record_of(activity);
      const Nanoseconds time = record ? record->start : activity.start.value_or(-max_time);
      if (durations[id] && activity.start &&
          (activity.duration > 0 || !is_told(Anomaly::negative_duration))) {
        losses_.signs.push_back({Anomaly::impossible_duration, trace_.strings[activity.name], time});
      } else if (starts[id]) {
        losses_.signs.push_back({Anomaly::impossible_start, trace_.strings[activity.name], time});
      }
      losses_.calls.resize(table_.calls.size());
      losses_.launches.resize(table_.launches.size());
      losses_.launches[id].is_garbled = starts[id] || durations[id];
      losses_.calls[table_.launches[id].call].is_timed &= !losses_.launches[id].is_garbled;
      if (record) add_lost(place_of(*record), record->end);
      if (!record && activity.start) add_lost({absent, time}, time);
    }
  }

  /// A profile of only the CPU's side of a GPU job has ops that exist for GPUs alone, or rates that no CPU
  /// has.
  bool ran_on_a_gpu() const {
    const PerName<bool> needs_gpu(trace_.strings, is_gpu_only);
    Total flops = 0;
    Total impossible_flops = 0;
    for (const Call& call : table_.calls) {
      if (call.op != absent && needs_gpu[ops_[call.op].name] &&
          is_matrix_work(table_.launches[call.launches.front()].family))
        return true;
      const Total own = call.cost() ? call.cost()->work.flops.value() : 0;
      flops += own;
      if (own > most_cpu_flops_per_ns * std::max(call.duration, coarsest_tick)) impossible_flops += own;
    }
    return 2 * impossible_flops > flops || is_told(Anomaly::gpu_not_traced);
  }

  void distrust_host_rows(bool has_no_launches) {
    if (has_no_launches && !is_told(Anomaly::gpu_not_traced)) {
      losses_.signs.push_back(
          {Anomaly::gpu_not_traced, "the ops only queue it; add ProfilerActivity.CUDA", -max_time});
    }
    losses_.calls.assign(table_.calls.size(), {.is_timed = false});
    for (const Call& call : table_.calls) {
      if (has_no_launches && call.cost() && call.cost()->work.flops > 0)
        add_lost(call.place, call.place.time);
    }
  }

  const CallTable& table_;
  const Trace& trace_;
  const OpTree& ops_;
  const CallsOfKind syncs_{trace_, ApiCall::Kind::device_sync};
  Losses losses_;
};

}  // namespace

Losses find_lost_work(const CallTable& table, const OpTree& ops, const Steps& steps) {
  return LostWorkFinder(table, ops).run(steps);
}

}  // namespace kprof
