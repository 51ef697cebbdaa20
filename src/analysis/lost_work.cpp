#include <algorithm>
#include <set>

#include "analysis/garbled_times.h"
#include "analysis/missing_kernels.h"
#include "analysis/passes.h"

// Profilers drop records when their buffers fill up, and garble times. docs/inputs.md says what is noticed.

namespace kprof {
namespace {

class LostWorkFinder {
 public:
  LostWorkFinder(Analysis& analysis, const OpTree& ops)
      : analysis_(analysis), trace_(analysis.trace), ops_(ops) {}

  void run(const Steps& steps) {
    const std::vector<const ApiCall*> missing = launches_without_kernels(analysis_);
    add_missing(missing);
    for (const ApiCall* replay : partial_replays(analysis_, steps)) {
      trace_.diagnostics.note(Anomaly::partial_replay, op_around(*replay));
      add_lost(place_of(*replay), replay->end);
    }
    for (const Index op : ops_past_the_cut(analysis_, ops_)) add_lost(place_of(ops_[op]), max_time);

    if (analysis_.is_host_only()) {
      if (!missing.empty() || ran_on_a_gpu()) distrust_host_rows(missing.empty());
    } else if (has_clock()) {
      add_garbled();
    }
    std::ranges::sort(analysis_.lost, {}, [](const LostLaunch& lost) { return lost.place.time; });
  }

 private:
  std::string_view op_around(const ApiCall& record) const {
    const Index op = ops_.innermost(Span::Kind::op, place_of(record));
    return op == absent ? trace_.strings[record.name] : ops_.name_of(op);
  }

  void add_lost(Place place, Nanoseconds returned) {
    analysis_.lost.push_back({place, syncs_.next_return({place.thread, returned})});
  }

  void add_missing(const std::vector<const ApiCall*>& missing) {
    if (!missing.empty() && trace_.diagnostics.count(Anomaly::missing_kernels) == 0)
      trace_.diagnostics.note(Anomaly::missing_kernels, op_around(*missing.front()), std::ssize(missing));
    std::set<Index> bereft_ops;
    for (const ApiCall* record : missing) {
      add_lost(place_of(*record), record->end);
      if (!record->launches_graph())
        bereft_ops.insert(ops_.with_arguments(ops_.innermost(Span::Kind::op, place_of(*record))));
    }
    for (Call& call : analysis_.calls) call.is_timed = call.op == absent || !bereft_ops.contains(call.op);
  }

  void add_garbled() {
    const std::vector<bool> starts = impossible_starts(analysis_, syncs_);
    const std::vector<bool> durations = impossible_durations(analysis_, syncs_, starts);
    const bool zeros_are_told = trace_.diagnostics.count(Anomaly::negative_duration) > 0;
    for (Index i = 0; i < std::ssize(trace_.activities); ++i) {
      const Activity& activity = trace_.activities[i];
      if (durations[i] && activity.start && (activity.duration > 0 || !zeros_are_told)) {
        trace_.diagnostics.note(Anomaly::impossible_duration, trace_.strings[activity.name]);
      } else if (starts[i]) {
        trace_.diagnostics.note(Anomaly::impossible_start, trace_.strings[activity.name]);
      }
      Launch& launch = analysis_.launches[i];
      launch.is_garbled = starts[i] || durations[i];
      analysis_.calls[launch.call].is_timed &= !launch.is_garbled;
      if (!launch.is_garbled && activity.start) continue;
      const ApiCall* record = launch.record == absent ? nullptr : &trace_.api_calls[launch.record];
      if (record) add_lost(place_of(*record), record->end);
      if (!record && activity.start) add_lost({absent, *activity.start}, *activity.start);
    }
  }

  /// A profile of only the CPU's side of a GPU job has ops that exist for GPUs alone, or rates that no CPU
  /// has.
  bool ran_on_a_gpu() const {
    constexpr Total most_flops_per_ns = 300'000;
    const PerName<bool> needs_gpu(trace_.strings, [](std::string_view op) {
      return op.starts_with("aten::cudnn_") || op.starts_with("aten::miopen_") ||
             op == "aten::_flash_attention_forward" || op == "aten::_efficient_attention_forward";
    });
    Total flops = 0;
    Total impossible_flops = 0;
    for (const Call& call : analysis_.calls) {
      if (call.op != absent && needs_gpu[ops_[call.op].name] &&
          is_matrix_work(analysis_.launches[call.launches.front()].family))
        return true;
      const Total own = call.cost() ? call.cost()->work.flops.value() : 0;
      flops += own;
      if (own > most_flops_per_ns * std::max<Total>(call.duration, 1000)) impossible_flops += own;
    }
    return 2 * impossible_flops > flops || trace_.diagnostics.count(Anomaly::gpu_not_traced) > 0;
  }

  void distrust_host_rows(bool has_no_launches) {
    if (has_no_launches && trace_.diagnostics.count(Anomaly::gpu_not_traced) == 0)
      trace_.diagnostics.note(Anomaly::gpu_not_traced, "the ops only queue it; add ProfilerActivity.CUDA");
    for (Call& call : analysis_.calls) {
      call.is_timed = false;
      if (has_no_launches && call.cost() && call.cost()->work.flops > 0)
        add_lost(call.place, call.place.time);
    }
  }

  /// PyProf's files have durations only.
  bool has_clock() const {
    return std::ranges::any_of(trace_.activities, [](const Activity& a) { return a.start.has_value(); }) ||
           trace_.diagnostics.count(Anomaly::missing_time) > 0;
  }

  Analysis& analysis_;
  Trace& trace_;
  const OpTree& ops_;
  CallsNamed syncs_{trace_, "DeviceSynchronize"};
};

}  // namespace

void find_lost_work(Analysis& analysis, const OpTree& ops, const Steps& steps) {
  LostWorkFinder(analysis, ops).run(steps);
}

}  // namespace kprof
