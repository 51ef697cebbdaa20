#include <algorithm>
#include <set>
#include <span>
#include <unordered_map>

#include "core/text.h"
#include "parsers/xla/records.h"
#include "trace/interval.h"

// Each kernel names its instruction. One instruction may launch several kernels, and may run twice in a row,
// so it takes the host's event of that name to tell where one call ends.

namespace kprof::xla {
namespace {

/// The times in which the host ran each instruction, on any thread. On AMD, launches have another thread id.
class Runs {
 public:
  explicit Runs(const Records& records) : instructions_(records.sites.size()) {
    for (const auto& [site, id] : records.sites) {
      instructions_[id] = site.instruction;
      by_instruction_[site.instruction];
    }
    for (const HostEvent& event : records.host_events) {
      const auto runs = by_instruction_.find(event.site == absent ? event.name : instructions_[event.site]);
      if (runs != by_instruction_.end()) runs->second.push_back({event.start, event.end});
    }
    // Each then ends with the last of all that have begun.
    for (auto& [name, runs] : by_instruction_) {
      std::ranges::sort(runs, {}, &Interval::start);
      for (std::size_t i = 1; i < runs.size(); ++i) runs[i].end = std::max(runs[i].end, runs[i - 1].end);
    }
  }

  /// When the run that was under way at that time ended. Nothing if the trace shows none.
  std::optional<Nanoseconds> end_of(SiteId site, Nanoseconds time) const {
    const Interval* run = last_begun(by_instruction_.at(instructions_[site]), time);
    return run && run->end >= time ? std::optional(run->end) : std::nullopt;
  }

 private:
  ById<SiteId, StringId> instructions_;
  std::unordered_map<StringId, std::vector<Interval>> by_instruction_;
};

struct Launch {
  ThreadId thread = absent;  ///< Absent without a launch of its own. The time is then the kernel's.
  std::int64_t device = 0;
  Interval time;
  LaunchId id = absent;
  OpId op = absent;
};

class CallFinder {
 public:
  CallFinder(const Records& records, const Ops& ops, TraceBuilder& builder)
      : records_(records), ops_(ops), builder_(builder), trace_(builder.trace()), runs_(records) {}

  void run() {
    const std::vector<Launch> all = launches();
    for (auto first = all.begin(); first != all.end();) {
      const auto last =
          std::find_if_not(first + 1, all.end(), [&](const Launch& l) { return joins(*first, l); });
      if (first->thread == absent) {
        add_replayed({first, last});
      } else {
        add_call(ops_.all[first->op], first->thread, first->time.start, std::prev(last)->time.end, builder_);
      }
      first = last;
    }
  }

 private:
  std::vector<Launch> launches() {
    std::unordered_map<std::int64_t, const ApiCall*> by_correlation;
    for (const ApiCall& call : trace_.api_calls) by_correlation[call.correlation] = &call;
    std::vector<Launch> found;
    for (const LaunchId id : trace_.activities.ids()) {
      Activity& activity = trace_.activities[id];
      const auto entry = by_correlation.find(activity.correlation);
      const ApiCall* record = entry == by_correlation.end() ? nullptr : entry->second;
      const std::string_view function = record ? trace_.strings[record->name] : "";
      activity.in_graph |= contains(function, "GraphLaunch");
      if (function == "hipExtModuleLaunchKernel") count_grid_in_threads(activity.geometry);

      const OpId op = ops_.of(records_.launch_sites[id]);
      if (op == absent) continue;
      if (record && !activity.in_graph) {
        found.push_back({record->thread, activity.device, {record->start, record->end}, id, op});
      } else if (activity.start) {
        found.push_back({absent, activity.device, {*activity.start, *activity.start}, id, op});
      }
    }
    std::ranges::stable_sort(found, {},
                             [](const Launch& l) { return std::tuple(l.thread, l.device, l.time.start); });
    return found;
  }

  /// XLA gives blocks, but a trace has what the call itself was given.
  static void count_grid_in_threads(Geometry& geometry) {
    for (std::size_t axis = 0; axis < geometry.grid.size(); ++axis) {
      std::uint32_t& size = geometry.grid[axis];
      if (__builtin_mul_overflow(size, geometry.block[axis], &size)) size = 0;
    }
  }

  /// Without the host's events, a call lasts until its first kernel comes again.
  bool joins(const Launch& first, const Launch& next) const {
    if (next.op != first.op || next.thread != first.thread || next.device != first.device) return false;
    const Activity& a = trace_.activities[first.id];
    const Activity& b = trace_.activities[next.id];
    if (first.thread == absent) return a.name != b.name && (!a.in_graph || a.correlation == b.correlation);
    const std::optional<Nanoseconds> end = runs_.end_of(records_.launch_sites[first.id], first.time.start);
    return end ? next.time.start < *end : a.name != b.name;
  }

  /// The call has no place on the host, so it goes where the ops of a graph's capture do.
  void add_replayed(std::span<const Launch> kernels) {
    const Launch& first = kernels.front();
    const ThreadId thread = builder_.thread({Thread::capture_process, first.device});
    Nanoseconds& time = last_replayed_.try_emplace(thread, -max_time).first->second;
    time = std::min(std::max(time + 1, first.time.start), max_time);
    add_call(ops_.all[first.op], thread, time, time, builder_);
    const ApiCallId capture = trace_.api_calls.add({.start = time, .end = time, .thread = thread});
    for (const Launch& kernel : kernels) trace_.activities[kernel.id].capture = capture;
  }

  const Records& records_;
  const Ops& ops_;
  TraceBuilder& builder_;
  Trace& trace_;
  Runs runs_;
  std::map<ThreadId, Nanoseconds> last_replayed_;
};

/// On NVIDIA's GPUs, the profiler names each launch after its kernel.
void name_launches(TraceBuilder& builder) {
  std::set<StringId> kernels;
  for (const Activity& activity : builder.trace().activities) {
    if (activity.kind == Activity::Kind::kernel) kernels.insert(activity.name);
  }
  for (ApiCall& call : builder.trace().api_calls) {
    if (kernels.contains(call.name)) call.name = builder.name("cuLaunchKernel");
  }
}

}  // namespace

void add_gpu_calls(const Records& records, const Ops& ops, TraceBuilder& builder) {
  name_launches(builder);
  CallFinder(records, ops, builder).run();
}

}  // namespace kprof::xla
