#include <algorithm>
#include <array>
#include <set>

#include "core/lists.h"
#include "core/per_name.h"
#include "core/step_label.h"
#include "parsers/xla/records.h"
#include "trace/span_index.h"

// The user's annotations are events like the runtime's own, on the thread that calls the jitted functions.
// Other threads run the ops, so those get the ranges that were open on it at the time.

namespace kprof::xla {
namespace {

bool calls_function(std::string_view event) { return event.starts_with("PjitFunction("); }

/// Only the outermost need be known.
bool is_of_runtime(std::string_view event) {
  // clang-format off
  constexpr auto beginnings = std::to_array<std::string_view>({
      "PjitFunction(", "PjRt", "CommonPjRt", "PJRT_", "Tfrt", "GpuExecutable::", "PythonRefManager::",
      "PyArray", "PyClient", "ThreadpoolListener::", "ThunkExecutor::", "BufferSequencingEvent::",
      "SlinkyThreadPool::", "Wait for donation", "Wait for usage", "DevicePut", "BatchedDevicePut",
      "batched_device_put", "shard_arg", "np.asarray(jax.Array)", "ArrayImpl.", "ExecuteReplicated.",
      "ThenExecuteCallback"});
  // clang-format on
  return std::ranges::any_of(beginnings, [&](std::string_view start) { return event.starts_with(start); });
}

struct Annotations {
  std::vector<HostEvent> users;
  std::vector<HostEvent> function_calls;
};

Annotations annotations_in(const Records& records) {
  std::vector<const HostEvent*> events;
  for (const HostEvent& event : records.host_events) {
    if (event.may_be_users && event.end > event.start && event.site == absent) events.push_back(&event);
  }
  std::ranges::stable_sort(events, {},
                           [](const HostEvent* e) { return std::tuple(e->thread, e->start, -e->end); });
  std::set<std::string_view> instructions;
  for (const auto& [site, id] : records.sites) instructions.insert(records.names[site.instruction]);
  const PerName<bool> is_runtimes(records.names, [&](std::string_view name) {
    return is_of_runtime(name) || instructions.contains(name);
  });
  Annotations found;
  const HostEvent* in_runtime = nullptr;
  for (const HostEvent* event : events) {
    if (in_runtime && in_runtime->thread == event->thread && event->start < in_runtime->end) continue;
    if (is_runtimes[event->name]) {
      in_runtime = event;
    } else {
      found.users.push_back(*event);
    }
    if (calls_function(records.names[event->name])) found.function_calls.push_back(*event);
  }
  return found;
}

ThreadId most_frequent_thread(const auto& records) {
  std::map<ThreadId, std::size_t> counts;
  for (const auto& record : records) ++counts[record.thread];
  return counts.empty() ? ThreadId() : greatest(counts).first;
}

/// Gives each op's thread the innermost range that is open on `home`. Steps hold for all threads as they are.
void share_ranges(ThreadId home, Trace& trace) {
  const PerName<bool> is_step(trace.strings,
                              [](std::string_view name) { return step_number(name).has_value(); });
  BySpan<Span> ranges;
  std::ranges::copy_if(trace.spans, std::back_inserter(ranges), [&](const Span& span) {
    return span.kind == Span::Kind::range && span.thread == home && !is_step[span.name];
  });
  const SpanIndex index(ranges, trace.threads.size());
  std::set<std::pair<SpanId, ThreadId>> wanted;
  for (const Span& span : trace.spans) {
    if (span.kind != Span::Kind::op || span.thread == home || trace.threads[span.thread].is_copied())
      continue;
    const SpanId range = index.innermost(Span::Kind::range, {home, place_of(span).time});
    if (range != absent) wanted.emplace(range, span.thread);
  }
  for (const auto& [range, thread] : wanted) trace.spans.emplace_back(ranges[range]).thread = thread;
}

}  // namespace

void add_ranges(const Records& records, TraceBuilder& builder) {
  Trace& trace = builder.trace();
  const auto& [users, function_calls] = annotations_in(records);
  // On the CPU a function returns before its ops run.
  const std::vector<HostEvent>& ranges = users.empty() && trace.has_gpu_work() ? function_calls : users;
  const ThreadId caller = most_frequent_thread(function_calls.empty() ? users : function_calls);

  const auto is_own = [&](const ApiCall& call) { return !trace.threads[call.thread].is_copied(); };
  const ThreadId busiest = trace.has_gpu_work()
                               ? most_frequent_thread(filtered<ApiCall>(trace.api_calls, is_own))
                               : most_frequent_thread(trace.spans);
  const ThreadId home = busiest == absent ? caller : busiest;
  for (const HostEvent& event : ranges) {
    builder.add(Span{.name = builder.name(records.names[event.name]),
                     .thread = event.thread == caller ? home : event.thread,
                     .kind = Span::Kind::range},
                Timing::between(event.start, event.end));
  }
  if (!ranges.empty()) share_ranges(home, trace);
}

}  // namespace kprof::xla
