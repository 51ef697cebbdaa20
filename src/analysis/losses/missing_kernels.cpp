#include <algorithm>
#include <map>
#include <set>

#include "analysis/losses/api_calls.h"
#include "analysis/losses/signs.h"
#include "core/lists.h"

namespace kprof {
namespace {

/// kprof's recordings do not hold where a capture begins, but the recorder counts what it misses.
bool may_lack_kernels(const Trace& trace) {
  using enum Anomaly;
  return !trace.counts_its_losses ||
         std::ranges::any_of(
             std::array{missing_kernels, dropped_records, incomplete, takeover, size_cap, damaged_table},
             [&](Anomaly anomaly) { return trace.diagnostics.count(anomaly) > 0; });
}

void drop_captured(const Trace& trace, std::vector<const ApiCall*>& records) {
  const CallsOfKind begins(trace, ApiCall::Kind::begin_capture);
  const CallsOfKind ends(trace, ApiCall::Kind::end_capture);
  std::erase_if(records, [&](const ApiCall* record) {
    const Place place{record->thread, record->start};
    return ends.last_start(place) < begins.last_start(place) ||
           ends.next_return(place) < begins.next_return(place);
  });
}

/// How often a replay runs each kernel, by its name and grid.
using Kernels = std::map<std::pair<StringId, Geometry::Extent>, int>;
using Replays = std::map<ApiCallId, Kernels>;  // by launch record
using GraphKey = std::array<std::int64_t, 3>;  // the process, and an id or a place among so many

/// Where the trace gives graphs no ids, a replay is likely of the same graph as those at its place in other
/// steps.
std::map<GraphKey, Replays> replays_by_graph(const Trace& trace, const Steps& steps) {
  Replays replays;
  std::map<ApiCallId, std::int64_t> ids;
  for (const Activity& kernel : trace.activities) {
    const ApiCall* record = trace.record_of(kernel);
    if (kernel.kind != Activity::Kind::kernel || !record || !record->launches_graph()) continue;
    ++replays[kernel.record][{kernel.name, kernel.geometry.grid}];
    ids[kernel.record] = kernel.graph;
  }
  std::map<GraphKey, Replays> graphs;
  std::map<std::pair<std::int64_t, const Step*>, std::vector<ApiCallId>> without_id;
  for (const auto& [record, id] : ids) {
    const ApiCall& call = trace.api_calls[record];
    const std::int64_t process = trace.process_of(call.thread);
    if (id > 0) {
      graphs[{process, id, 0}].insert(replays.extract(record));
    } else if (const Step* step = steps.at({call.thread, call.start})) {
      without_id[{process, step}].push_back(record);
    }
  }
  for (auto& [where, records] : without_id) {
    std::ranges::sort(records, {}, [&](ApiCallId record) { return trace.api_calls[record].start; });
    for (std::int64_t i = 0; i < std::ssize(records); ++i)
      graphs[{where.first, i, std::ssize(records)}].insert(replays.extract(records[i]));
  }
  return graphs;
}

/// Loss is by chance, so a list of kernels that comes twice is a graph of its own. So is one with kernels
/// that no other replay has, as for another batch size.
void add_partial(const Replays& replays, std::vector<ApiCallId>& partial) {
  std::map<Kernels, int> repeats;
  Kernels replays_with;
  Kernels most;
  std::size_t most_kinds = 0;
  for (const auto& [record, kernels] : replays) {
    ++repeats[kernels];
    most_kinds = std::max(most_kinds, kernels.size());
    for (const auto& [kernel, count] : kernels) {
      ++replays_with[kernel];
      most[kernel] = std::max(most[kernel], count);
    }
  }
  for (const auto& [record, kernels] : replays) {
    if (repeats[kernels] > 1) continue;
    Total all = 0;
    Total unique = 0;
    bool has_fewer = false;
    for (const auto& [kernel, count] : kernels) {
      all += count;
      if (replays_with[kernel] == 1) unique += count;
      has_fewer |= count < most[kernel];
    }
    if (50 * unique <= all && (has_fewer || kernels.size() < most_kinds)) partial.push_back(record);
  }
}

}  // namespace

std::vector<const ApiCall*> launches_without_kernels(const Trace& trace) {
  if (trace.api_calls.empty()) return {};
  ById<ApiCallId, bool> has_kernel(trace.api_calls.size());
  for (const Activity& activity : trace.activities) {
    for (const ApiCallId record : {activity.record, activity.capture}) {
      if (record != absent) has_kernel[record] = true;
    }
  }

  const bool checks_all = may_lack_kernels(trace);
  const auto is_answered = [&](const ApiCall* call) {
    return call->is_captured || has_kernel[trace.api_calls.id_of(*call)];
  };
  std::vector<const ApiCall*> calls;
  for (const ApiCall& call : trace.api_calls) {
    if (call.launches_graph() || (checks_all && call.launches_kernel())) calls.push_back(&call);
  }
  if (std::ranges::all_of(calls, is_answered)) return {};

  // The driver's call inside the runtime's is the same launch, and so is a second one with its id.
  std::set<std::pair<std::int64_t, std::int64_t>> answered;
  const auto id_of = [&](const ApiCall* c) { return std::pair(trace.process_of(c->thread), c->correlation); };
  for (const ApiCall& call : trace.api_calls) {
    if (is_answered(&call)) answered.insert(id_of(&call));
  }
  std::ranges::sort(calls, {}, [](const ApiCall* c) { return std::tuple(c->thread, c->start, -c->end); });
  std::vector<const ApiCall*> missing;
  for (auto first = calls.begin(); first != calls.end();) {
    const auto last = std::find_if(first + 1, calls.end(), [&](const ApiCall* inner) {
      return inner->thread != (*first)->thread || inner->start >= (*first)->end;
    });
    if (std::none_of(first, last, [&](const ApiCall* call) { return answered.contains(id_of(call)); }))
      missing.push_back(*first);
    first = last;
  }
  drop_captured(trace, missing);
  return missing;
}

std::vector<const ApiCall*> partial_replays(const Trace& trace, const Steps& steps) {
  if (std::ranges::none_of(trace.api_calls, &ApiCall::launches_graph)) return {};
  std::vector<ApiCallId> records;
  for (const auto& [graph, replays] : replays_by_graph(trace, steps)) add_partial(replays, records);
  return transformed(records, [&](ApiCallId record) { return &trace.api_calls[record]; });
}

std::vector<SpanId> ops_past_the_cut(const CallTable& table, const OpTree& ops) {
  const Trace& trace = table.trace;
  if (trace.diagnostics.count(Anomaly::cut_short) == 0 || table.is_host_only()) return {};
  std::map<ThreadId, Nanoseconds> last_launches;
  std::set<StringId> launchers;
  for (const Call& call : table.calls) {
    const ThreadId thread = table.thread_of(call);
    if (thread == absent) continue;
    Nanoseconds& last = last_launches.try_emplace(thread, call.place.time).first->second;
    last = std::max(last, call.place.time);
    if (call.op != absent) launchers.insert(ops[call.op].name);
  }
  std::vector<SpanId> lost;
  for (const SpanId op : trace.spans.ids()) {
    if (ops[op].kind != Span::Kind::op || trace.threads[ops[op].thread].is_copied()) continue;
    const auto last = last_launches.find(ops[op].thread);
    const bool is_matrix = is_matrix_work(ops.family_of(op));
    if (last == last_launches.end()
            ? is_matrix || ops.is_node(op)
            : ops[op].start > last->second && (is_matrix || launchers.contains(ops[op].name)))
      lost.push_back(op);
  }
  return lost;
}

}  // namespace kprof
