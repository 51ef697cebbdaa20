#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/launch_geometry.h"
#include "analysis/passes.h"

namespace kprof {
namespace {

/// Finds records by an id that several may share.
class IdIndex {
 public:
  template <typename Record>
  IdIndex(const std::vector<Record>& records, std::int64_t Record::* id) {
    for (Index i = 0; i < std::ssize(records); ++i) {
      if (records[i].*id != absent) entries_.emplace_back(records[i].*id, i);
    }
    if (!std::ranges::is_sorted(entries_)) std::ranges::stable_sort(entries_);
  }

  auto find(std::int64_t id) const { return std::ranges::equal_range(entries_, id, {}, &Entry::first); }

 private:
  using Entry = std::pair<std::int64_t, Index>;
  std::vector<Entry> entries_;
};

class Attributor {
 public:
  Attributor(Analysis& analysis, const OpTree& ops)
      : analysis_(analysis), trace_(analysis.trace), ops_(ops), call_of_op_(trace_.spans.size(), absent) {}

  void attribute(Index launch) {
    Activity& activity = trace_.activities[launch];
    const ApiCall* record = launch_record_of(activity);
    activity.in_graph |= activity.kind == Activity::Kind::graph || (record && record->launches_graph());

    const Index call = activity.in_graph ? call_in_graph(activity, record) : direct_call(activity, record);
    analysis_.launches[launch].call = call;
    if (record) analysis_.launches[launch].record = static_cast<Index>(record - trace_.api_calls.data());
    analysis_.calls[call].launches.push_back(launch);
    analysis_.calls[call].duration += activity.duration;
  }

 private:
  /// Correlation ids repeat between processes, and on AMD even within one.
  const ApiCall* launch_record_of(const Activity& activity) const {
    const auto fitness = [&](const ApiCall& call) {
      const bool is_earlier = !activity.start || call.start <= *activity.start;
      return std::tuple(call.external_id == activity.external_id, is_earlier,
                        is_earlier ? call.start : -call.start);
    };
    const ApiCall* best = nullptr;
    for (const auto& [id, index] : records_.find(activity.correlation)) {
      const ApiCall& call = trace_.api_calls[index];
      if (activity.process != absent && trace_.threads[call.thread].process != activity.process) continue;
      if (!best || fitness(call) > fitness(*best)) best = &call;
    }
    return best;
  }

  Index op_around(const ApiCall& record, const Activity& activity) {
    const Index op = ops_.innermost(Span::Kind::op, place_of(record));
    return op != absent ? op : op_by_external_id(record, activity);
  }

  /// For traces that number the op's thread and the launch's differently. Many versions write the correlation
  /// id in place of the op's, so the op must also have been running at the time.
  Index op_by_external_id(const ApiCall& record, const Activity& activity) {
    const std::int64_t id = record.external_id != absent ? record.external_id : activity.external_id;
    if (id == absent || id == record.correlation) return absent;
    if (!spans_by_id_) spans_by_id_.emplace(trace_.spans, &Span::external_id);
    for (const auto& [same_id, index] : spans_by_id_->find(id)) {
      const Span& span = ops_[index];
      if (span.kind == Span::Kind::op && span.start <= record.end && record.start <= span.end) return index;
    }
    return absent;
  }

  Index new_call(Index op, const ApiCall* record, Attribution attribution) {
    analysis_.calls.push_back(
        {.op = op, .place = record ? place_of(*record) : Place(), .attribution = attribution});
    return static_cast<Index>(analysis_.calls.size() - 1);
  }

  bool states_collective(Index op) const {
    const Index arguments = op == absent ? absent : ops_[op].arguments;
    return arguments != absent &&
           std::ranges::count(trace_.arguments[arguments].items, "collective", &Argument::keyword) > 0;
  }

  /// The profiler copies a collective's description from its op to its kernel. Null for other kernels.
  const Estimate* cost_stated_by(const Activity& activity) {
    constexpr std::string_view op = "record_param_comms";
    if (activity.arguments == absent) return nullptr;
    const Estimate*& known = stated_costs_[activity.arguments];
    if (!known) {
      known = analysis_.keep(estimate(find_op(op), {op, &trace_.arguments[activity.arguments]},
                                      {.world_size = trace_.world_size}));
    }
    return std::holds_alternative<Cost>(*known) ? known : nullptr;
  }

  Index direct_call(const Activity& activity, const ApiCall* record) {
    const Index op = record ? ops_.with_arguments(op_around(*record, activity)) : absent;
    if (const Estimate* own = states_collective(op) ? nullptr : cost_stated_by(activity)) {
      const Index call = new_call(op, record, op == absent ? Attribution::none : Attribution::launch);
      analysis_.calls[call].estimate = own;
      return call;
    }
    if (op == absent) return new_call(absent, record, Attribution::none);
    if (call_of_op_[op] == absent) call_of_op_[op] = new_call(op, record, Attribution::launch);
    return call_of_op_[op];
  }

  /// Each replay of a captured op is a call. Without the capture, only the op around the replay is known.
  Index call_in_graph(const Activity& activity, const ApiCall* replay) {
    const Index captured =
        activity.capture == absent ? absent : op_around(trace_.api_calls[activity.capture], activity);
    if (captured == absent) {
      const Estimate* own = cost_stated_by(activity);
      const Index call = new_call(replay ? op_around(*replay, activity) : absent, replay, Attribution::graph);
      analysis_.calls[call].estimate = own ? own : graph_replay_;
      return call;
    }
    const auto [entry, is_new] = replayed_calls_.try_emplace({captured, activity.correlation});
    if (is_new) entry->second = new_call(captured, replay, Attribution::graph);
    return entry->second;
  }

  Analysis& analysis_;
  Trace& trace_;
  const OpTree& ops_;
  const IdIndex records_{trace_.api_calls, &ApiCall::correlation};
  std::optional<IdIndex> spans_by_id_;
  std::vector<Index> call_of_op_;
  std::map<std::pair<Index, std::int64_t>, Index> replayed_calls_;  // by captured op and replay
  std::map<Index, const Estimate*> stated_costs_;                   // by arguments
  const Estimate* graph_replay_ =
      analysis_.keep(NoCost{Gap::graph_replay, "replayed by a graph whose capture is not in the trace"});
};

}  // namespace

void attribute_launches(Analysis& analysis, const OpTree& ops) {
  std::vector<Activity>& activities = analysis.trace.activities;
  const auto order = [](const Activity& a) { return std::tie(a.start, a.correlation, a.device, a.stream); };
  if (!std::ranges::is_sorted(activities, {}, order)) std::ranges::stable_sort(activities, {}, order);

  analysis.launches.resize(activities.size());
  Attributor attributor(analysis, ops);
  for (Index launch = 0; launch < std::ssize(activities); ++launch) attributor.attribute(launch);
  settle_geometry(analysis);
}

}  // namespace kprof
