#include <algorithm>
#include <unordered_map>

#include "core/lists.h"
#include "parsers/kineto/rank_sorter.h"

namespace kprof {
namespace {

/// Copies records to a trace of their own, with what they refer to.
class PartWriter {
 public:
  PartWriter(const Trace& whole, Trace& part) : whole_(whole), part_(part) {}

  void add(Span span) {
    span.name = name(span.name);
    span.thread = copy(span.thread, whole_.threads, part_.threads, threads_);
    span.arguments = copy(span.arguments, whole_.arguments, part_.arguments, arguments_);
    observe(span.start);
    part_.spans.push_back(span);
  }

  void add(ApiCall call) {
    call.name = name(call.name);
    call.kernel = name(call.kernel);
    call.thread = copy(call.thread, whole_.threads, part_.threads, threads_);
    call.geometry = copy(call.geometry, whole_.geometries, part_.geometries, geometries_);
    observe(call.start);
    part_.api_calls.push_back(call);
  }

  void add(Activity activity) {
    activity.name = name(activity.name);
    activity.arguments = copy(activity.arguments, whole_.arguments, part_.arguments, arguments_);
    if (activity.start) observe(*activity.start);
    part_.activities.push_back(activity);
  }

  void add(const Dependency& dependency) { part_.dependencies.push_back(dependency); }

  void add(MemoryEvent event) {
    event.thread = copy(event.thread, whole_.threads, part_.threads, threads_);
    part_.memory.push_back(event);
  }

 private:
  template <typename Key, typename List>
  static Key copy(Key item, const List& from, List& to, std::unordered_map<Key, Key>& copies) {
    return item == absent ? item : cached(copies, item, [&] { return to.add(from[item]); });
  }

  StringId name(StringId id) { return part_.strings.intern(whole_.strings[id]); }
  void observe(Nanoseconds start) { part_.origin = std::min(start, part_.origin.value_or(start)); }

  const Trace& whole_;
  Trace& part_;
  std::unordered_map<ThreadId, ThreadId> threads_;
  std::unordered_map<ArgumentsId, ArgumentsId> arguments_;
  std::unordered_map<GeometryId, GeometryId> geometries_;
};

}  // namespace

std::vector<Trace> split_trace(const Trace& whole, const FileParts& parts) {
  std::vector<Trace> traces(parts.ranks.size());
  std::vector<PartWriter> writers;
  for (std::size_t i = 0; i < traces.size(); ++i) {
    traces[i] = {.format = whole.format,
                 .rank = parts.ranks[i],
                 .world_size = whole.world_size,
                 .has_no_subgroups = whole.has_no_subgroups,
                 .vendor = whole.vendor,
                 .epoch = whole.epoch,
                 .devices = whole.devices,
                 .diagnostics = whole.diagnostics};
    writers.emplace_back(whole, traces[i]);
  }
  const auto deal_out = [&](const auto& records, RecordList list) {
    for (std::size_t i = 0; i < records.size(); ++i) writers[parts[list][i]].add(records.at(i));
  };
  deal_out(whole.spans, RecordList::spans);
  deal_out(whole.api_calls, RecordList::api_calls);
  deal_out(whole.activities, RecordList::activities);
  deal_out(whole.dependencies, RecordList::dependencies);
  deal_out(whole.memory, RecordList::memory);
  return traces;
}

}  // namespace kprof
