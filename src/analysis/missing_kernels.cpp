#include "analysis/missing_kernels.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/api_calls.h"
#include "core/text.h"

namespace kprof {
namespace {

bool launches_kernels(std::string_view function) {
  return std::ranges::any_of(
      std::array{"LaunchKernel", "LaunchCooperativeKernel", "KernelLaunch", "GraphLaunch"},
      [&](std::string_view word) { return contains(function, word); });
}

/// kprof's recordings do not hold where a capture begins, but the recorder counts what it misses.
bool may_lack_kernels(const Trace& trace) {
  using enum Anomaly;
  return trace.format != "kprof recording" ||
         std::ranges::any_of(
             std::array{missing_kernels, dropped_records, incomplete, takeover, size_cap, damaged_table},
             [&](Anomaly anomaly) { return trace.diagnostics.count(anomaly) > 0; });
}

void drop_captured(const Trace& trace, std::vector<const ApiCall*>& records) {
  const CallsNamed begins(trace, "BeginCapture");
  const CallsNamed ends(trace, "EndCapture");
  std::erase_if(records, [&](const ApiCall* record) {
    const Place place{record->thread, record->start};
    return ends.last_start(place) < begins.last_start(place) ||
           ends.next_return(place) < begins.next_return(place);
  });
}

/// How often a replay runs each kernel, by its name and grid.
using Kernels = std::map<std::pair<StringId, Geometry::Extent>, int>;
using Replays = std::map<Index, Kernels>;  // by launch record

/// Where the trace gives graphs no ids, a replay is likely of the same graph as those at its place in other
/// steps.
std::vector<Replays> replays_by_graph(const Analysis& analysis, const Steps& steps) {
  const Trace& trace = analysis.trace;
  Replays replays;
  std::map<Index, std::int64_t> ids;
  for (std::size_t i = 0; i < trace.activities.size(); ++i) {
    const Activity& kernel = trace.activities[i];
    const Index record = analysis.launches[i].record;
    if (kernel.kind != Activity::Kind::kernel || record == absent ||
        !trace.api_calls[record].launches_graph())
      continue;
    ++replays[record][{kernel.name, kernel.geometry.grid}];
    ids[record] = kernel.graph;
  }
  std::map<std::array<std::int64_t, 3>, Replays> graphs;  // by process, and id or place among so many
  std::map<std::pair<std::int64_t, const Step*>, std::vector<Index>> without_id;
  for (const auto& [record, id] : ids) {
    const ApiCall& call = trace.api_calls[record];
    const std::int64_t process = trace.threads[call.thread].process;
    if (id > 0) {
      graphs[{process, id, 0}].insert(replays.extract(record));
    } else if (const Step* step = steps.at(process, call.start)) {
      without_id[{process, step}].push_back(record);
    }
  }
  for (auto& [where, records] : without_id) {
    std::ranges::sort(records, {}, [&](Index record) { return trace.api_calls[record].start; });
    for (std::int64_t i = 0; i < std::ssize(records); ++i)
      graphs[{where.first, i, std::ssize(records)}].insert(replays.extract(records[i]));
  }
  std::vector<Replays> result;
  result.reserve(graphs.size());
  for (auto& [key, of_graph] : graphs) result.push_back(std::move(of_graph));
  return result;
}

/// Loss is by chance, so a list of kernels that comes twice is a graph of its own. So is one with kernels
/// that no other replay has, as for another batch size.
void add_partial(const Replays& replays, std::vector<Index>& partial) {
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

std::vector<const ApiCall*> launches_without_kernels(const Analysis& analysis) {
  const Trace& trace = analysis.trace;
  std::vector<bool> has_kernel(trace.api_calls.size());
  for (std::size_t i = 0; i < analysis.launches.size(); ++i) {
    for (const Index record : {analysis.launches[i].record, trace.activities[i].capture}) {
      if (record != absent) has_kernel[record] = true;
    }
  }
  const PerName<bool> launches(trace.strings, launches_kernels);
  const bool checks_all = may_lack_kernels(trace);
  const auto is_answered = [&](const ApiCall* call) { return has_kernel[call - trace.api_calls.data()]; };
  std::vector<const ApiCall*> calls;
  for (const ApiCall& call : trace.api_calls) {
    if (launches[call.name] && (checks_all || call.launches_graph())) calls.push_back(&call);
  }
  if (std::ranges::all_of(calls, is_answered)) return {};

  // The driver's call inside the runtime's is the same launch, and so is a second one with its id.
  std::set<std::pair<std::int64_t, std::int64_t>> answered;
  const auto id_of = [&](const ApiCall* call) {
    return std::pair(trace.threads[call->thread].process, call->correlation);
  };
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

std::vector<const ApiCall*> partial_replays(const Analysis& analysis, const Steps& steps) {
  std::vector<Index> records;
  for (const Replays& replays : replays_by_graph(analysis, steps)) add_partial(replays, records);
  std::vector<const ApiCall*> calls;
  calls.reserve(records.size());
  for (const Index record : records) calls.push_back(&analysis.trace.api_calls[record]);
  return calls;
}

std::vector<Index> ops_past_the_cut(const Analysis& analysis, const OpTree& ops) {
  const Trace& trace = analysis.trace;
  if (trace.diagnostics.count(Anomaly::cut_short) == 0 || analysis.is_host_only()) return {};
  std::map<Index, Nanoseconds> last_launches;  // by thread
  std::set<StringId> launchers;
  for (const Call& call : analysis.calls) {
    const Index thread = analysis.thread_of(call);
    if (thread == absent) continue;
    Nanoseconds& last = last_launches.try_emplace(thread, call.place.time).first->second;
    last = std::max(last, call.place.time);
    if (call.op != absent) launchers.insert(ops[call.op].name);
  }
  std::vector<Index> lost;
  for (Index op = 0; op < std::ssize(trace.spans); ++op) {
    if (ops[op].kind != Span::Kind::op) continue;
    const auto last = last_launches.find(ops[op].thread);
    const bool is_matrix = ops.spec_of(op) && is_matrix_work(ops.spec_of(op)->family);
    if (last == last_launches.end()
            ? is_matrix || ops.is_node(op)
            : ops[op].start > last->second && (is_matrix || launchers.contains(ops[op].name)))
      lost.push_back(op);
  }
  return lost;
}

}  // namespace kprof
