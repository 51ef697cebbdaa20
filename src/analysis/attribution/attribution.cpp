#include <algorithm>
#include <map>

#include "analysis/attribution/gloo.h"
#include "analysis/costs/op_estimator.h"
#include "analysis/id_index.h"
#include "analysis/passes.h"
#include "core/hlo_arguments.h"
#include "core/lists.h"

// A kernel runs long after the op that asked for it has returned. The launch record ties the two: it has the
// kernel's correlation id, and lies inside the op on the host.
//
//     host   [ aten::linear  [ aten::addmm  [cudaLaunchKernel 17] ] ]
//     GPU                                                      [ sm90_gemm 17 ]   -> a call of aten::addmm

namespace kprof {
namespace {

class Attributor {
 public:
  Attributor(const Trace& trace, const OpTree& ops) : trace_(trace), ops_(ops) {}

  CallTable run() && {
    ByLaunch<Launch> launches(trace_.activities.size());
    calls_.reserve(launches.size());
    for (const LaunchId id : launches.ids()) {
      const Activity& activity = trace_.activities[id];
      launches[id].call = activity.in_graph ? call_in_graph(activity) : direct_call(activity);
    }
    return {trace_, std::move(calls_), std::move(launches)};
  }

 private:
  struct ReplayedCall {
    CallId id = absent;
    std::vector<ApiCallId> launches;  // that stand in for its kernels so far
  };

  SpanId op_around(const ApiCall& record, const Activity& activity) {
    const SpanId op = ops_.innermost(Span::Kind::op, place_of(record));
    return op != absent ? op : op_by_external_id(record, activity);
  }

  /// For traces that number the op's thread and the launch's differently. Many versions write the correlation
  /// id in place of the op's, so the op must also have been running at the time.
  SpanId op_by_external_id(const ApiCall& record, const Activity& activity) {
    const std::int64_t id = record.external_id != absent ? record.external_id : activity.external_id;
    if (id == absent || id == record.correlation) return absent;
    if (!spans_by_id_) spans_by_id_.emplace(trace_.spans, &Span::external_id);
    for (const auto& [same_id, op] : spans_by_id_->find(id)) {
      const Span& span = ops_[op];
      if (span.kind == Span::Kind::op && span.start <= record.end && record.start <= span.end) return op;
    }
    return absent;
  }

  CallId new_call(SpanId op, Attribution attribution, Place place, CostSource source = CostSource::op) {
    Call& call = calls_.emplace_back();  // filled in place, since a call is slow to copy
    static_cast<CallSite&>(call) = {op, attribution, source, place,
                                    op == absent ? StringId::empty : ops_[op].name};
    return calls_.id_of(call);
  }

  /// All that one op launches itself is one call.
  CallId call_of(SpanId op, Place place, CostSource source = CostSource::op) {
    if (op == absent) return new_call(absent, Attribution::none, place);
    if (call_of_op_[op] == absent) call_of_op_[op] = new_call(op, Attribution::launch, place, source);
    return call_of_op_[op];
  }

  bool states_collective(SpanId op) const {
    const Arguments* arguments = op == absent ? nullptr : trace_.op_call(ops_[op]).arguments;
    return arguments && std::ranges::count(arguments->items, "collective", &Argument::keyword) > 0;
  }

  bool states_its_cost(const Activity& kernel) {
    const auto is_cost = [&] { return std::holds_alternative<Cost>(estimate_stated_by(kernel, trace_)); };
    return kernel.arguments != absent && cached(stated_costs_, kernel.arguments, is_cost);
  }

  CallId direct_call(const Activity& activity) {
    if (activity.kind == Activity::Kind::host) return call_on_host(activity);
    const ApiCall* record = trace_.record_of(activity);
    const Place place = record ? place_of(*record) : Place();
    // XLA's kernels name their op even where the launch is lost.
    const ApiCall* made = record || activity.capture == absent ? record : &trace_.api_calls[activity.capture];
    const SpanId op = made ? ops_.with_arguments(op_around(*made, activity)) : absent;
    if (!states_its_cost(activity) || states_collective(op)) return call_of(op, place);
    return new_call(op, op == absent ? Attribution::none : Attribution::launch, place, CostSource::kernel);
  }

  /// Each replay of a captured op is a call. Without the capture, only the op around the replay is known.
  CallId call_in_graph(const Activity& activity) {
    const ApiCall* replay = trace_.record_of(activity);
    const Place place = replay ? place_of(*replay) : Place();
    const SpanId captured =
        activity.capture == absent ? absent : op_around(trace_.api_calls[activity.capture], activity);
    if (captured == absent) {
      return new_call(replay ? op_around(*replay, activity) : absent, Attribution::graph, place,
                      states_its_cost(activity) ? CostSource::kernel : CostSource::unknown_replay);
    }
    const bool is_sure = trace_.process_of(ops_[captured].thread) != Thread::stand_in_process;
    // An eager op may stand in for several of a graph's, so a launch that comes again begins another call.
    ReplayedCall& call = replayed_calls_[{captured, activity.correlation}];
    if (call.id == absent || (!is_sure && std::ranges::count(call.launches, activity.capture) > 0))
      call = {new_call(captured, is_sure ? Attribution::graph : Attribution::inferred, place)};
    if (!is_sure) call.launches.push_back(activity.capture);
    return call.id;
  }

  CallId call_on_host(const Activity& row) {
    const SpanId op = ops_[row.span].kind == Span::Kind::op ? row.span : gloo().queuers.at(row.span);
    const bool only_queues = ops_.family_of(op) == Family::communication &&
                             !ops_.name_of(op).starts_with(hlo_op_prefix) && !gloo().timed_ops.contains(op);
    return call_of(op, place_of(ops_[row.span]), only_queues ? CostSource::only_queued : CostSource::op);
  }

  const GlooCalls& gloo() { return gloo_ ? *gloo_ : gloo_.emplace(find_gloo_calls(trace_, ops_)); }

  const Trace& trace_;
  const OpTree& ops_;
  ByCall<Call> calls_;
  BySpan<CallId> call_of_op_ = BySpan<CallId>(trace_.spans.size(), absent);
  std::map<std::pair<SpanId, std::int64_t>, ReplayedCall> replayed_calls_;  // by captured op and replay
  std::map<ArgumentsId, bool> stated_costs_;
  std::optional<IdIndex<SpanId>> spans_by_id_;
  std::optional<GlooCalls> gloo_;
};

}  // namespace

CallTable attribute_launches(const Trace& trace, const OpTree& ops) { return Attributor(trace, ops).run(); }

}  // namespace kprof
