#include "export/perfetto.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/error.h"
#include "core/json.h"
#include "core/per_name.h"
#include "ops/kernels/kernel_name.h"
#include "reports/tables/columns.h"

namespace kprof {
namespace {

constexpr std::string_view opening = R"({"displayTimeUnit":"ns","traceEvents":[)";
constexpr std::string_view launch_columns =
    "kernel,op,params,direction,module,source,step,phase,flops,bytes,tflops,gbytes_per_s,efficiency,bound,"
    "tensor_core,accuracy,reason,grid,block,occupancy";

std::string json_string(std::string_view text) { return json_text(nlohmann::json(text)); }

/// Through a double, the nanoseconds would be lost.
std::string microseconds(Total ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); }

struct Track {
  std::size_t id;
  std::vector<Nanoseconds> open_ends;
};

/// What the sources in one timeline share.
struct Timeline {
  std::ostream& out;
  Nanoseconds origin = max_time;
  bool is_open = false;
  std::string file;
  std::string prefix;  // of the names of the latest trace's processes
  std::size_t trace_count = 0;
  std::size_t traces_seen = 0;
  std::map<std::string, std::size_t> processes;
  std::map<std::pair<std::size_t, std::string>, std::vector<Track>> tracks;  // by process and name
  std::size_t track_count = 0;
  Nanoseconds written_until = -max_time;  // on the host, by earlier stretches
  std::size_t launch_count = 0;
};

class TimelineWriter {
 public:
  TimelineWriter(const Analysis& analysis, Timeline& timeline)
      : trace_(analysis.trace), owned_(analysis.owned), timeline_(timeline) {}

  void write(const std::vector<LaunchRef>& launches, bool is_whole) {
    Nanoseconds first = is_whole ? owned_.start : max_time;
    Nanoseconds last = is_whole ? owned_.end : -max_time;
    for (const LaunchRef& ref : launches) {
      if (ref.call().place.thread == absent) continue;
      first = std::min(first, ref.call().place.time);
      last = std::max(last, ref.call().place.time);
    }
    if (timeline_.written_until > -max_time) first = std::min(first, timeline_.written_until);
    write_spans({first, last});
    write_api_calls({first, last});
    if (trace_.excerpt) timeline_.written_until = last + 1;
    for (const LaunchRef& ref : launches) write_launch(ref);
    for (const MemoryEvent& change : trace_.memory) {
      if (change.time < std::max(first, origin_) || change.time > std::min(last, max_time)) continue;
      event(R"("ph":"C","name":"Memory","pid":{},"ts":{},"args":{{"allocated":{}}})",
            process(change.device == absent ? "Host" : gpu_name(absent, change.device)), time(change.time),
            change.allocated);
    }
    timeline_.launch_count += trace_.activities.size();
  }

 private:
  struct Slot {
    std::size_t process;
    std::size_t track;
  };

  template <typename... Values>
  void event(fmt::format_string<Values...> fields, Values&&... values) {
    timeline_.out << (std::exchange(timeline_.is_open, true) ? "," : opening) << "\n{"
                  << fmt::format(fields, std::forward<Values>(values)...) << '}';
  }

  std::string time(Nanoseconds moment) const { return microseconds(Total{moment} - origin_); }

  static std::string gpu_name(std::int64_t owner, std::int64_t device) {
    return owner == absent ? fmt::format("GPU {}", device)
                           : fmt::format("GPU {} of process {}", device, owner);
  }

  std::size_t process(const std::string& name) {
    const auto [entry, is_new] =
        timeline_.processes.try_emplace(timeline_.prefix + name, timeline_.processes.size() + 1);
    if (is_new)
      event(R"("ph":"M","name":"process_name","pid":{},"args":{{"name":{}}})", entry->second,
            json_string(entry->first));
    return entry->second;
  }

  /// Perfetto drops a slice that overlaps another without nesting in it, so such a one goes to a further
  /// track. A track's slices must come by start, with each before those inside it.
  Slot slot(const std::string& owner, const std::string& name, Nanoseconds start, Nanoseconds end,
            bool may_nest) {
    const std::size_t pid = process(owner);
    std::vector<Track>& tracks = timeline_.tracks[{pid, name}];
    auto track = std::ranges::find_if(tracks, [&](Track& each) {
      while (!each.open_ends.empty() && each.open_ends.back() <= start) each.open_ends.pop_back();
      return each.open_ends.empty() || (may_nest && end <= each.open_ends.back());
    });
    if (track == tracks.end()) {
      track = tracks.insert(track, {first_track_id + timeline_.track_count++});
      event(R"("ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}})", pid, track->id,
            json_string(name));
    }
    track->open_ends.push_back(end);
    return {pid, track->id};
  }

  Slot write_on_host(const auto& record, std::string_view kind, std::string_view name) {
    const Thread& thread = trace_.threads[record.thread];
    const Slot at = slot(fmt::format("Process {}", thread.process),
                         fmt::format("Thread {} {}s", thread.id, kind), record.start, record.end, true);
    event(R"("ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{},"dur":{})", kind, json_string(name),
          at.process, at.track, time(record.start), microseconds(record.end - record.start));
    return at;
  }

  bool is_due(const auto& record, Interval time) const {
    return record.end >= time.start && record.start <= time.end && record.start >= timeline_.written_until &&
           !trace_.threads[record.thread].is_copied();
  }

  void write_spans(Interval time) {
    constexpr auto kinds = std::to_array<std::pair<Span::Kind, std::string_view>>(
        {{Span::Kind::range, "range"}, {Span::Kind::module, "module"}, {Span::Kind::op, "op"}});
    const SpanIndex spans(trace_);
    for (const ThreadId thread : trace_.threads.ids()) {
      for (const auto& [kind, label] : kinds) {
        for (const SpanId i : spans.in_order(kind, thread)) {
          if (is_due(spans[i], time)) write_on_host(spans[i], label, trace_.strings[spans[i].name]);
        }
      }
    }
  }

  void write_api_calls(Interval time) {
    const auto& all = trace_.api_calls;
    std::vector<ApiCallId> calls;
    for (const ApiCallId i : all.ids()) {
      if (is_due(all[i], time)) calls.push_back(i);
    }
    std::ranges::stable_sort(calls, {}, [&](ApiCallId i) { return std::pair(all[i].start, -all[i].end); });
    for (const ApiCallId i : calls) {
      const std::string_view name = trace_.strings[all[i].name];
      call_slots_[i] = write_on_host(all[i], "API call", name.empty() ? "API call" : name);
    }
  }

  void write_launch(const LaunchRef& ref) {
    const Activity& activity = ref.activity();
    if (!activity.start || activity.kind == Activity::Kind::host) return;
    std::vector<std::string> arguments;
    for (const ReportColumn* column : columns_) {
      const Cell cell = column->cell(ref);
      if (is_empty(cell)) continue;
      arguments.push_back(
          fmt::format("\"{}\":{}", column->heading.name,
                      column->heading.unit == Unit::text ? json_string(plain_text(cell)) : plain_text(cell)));
    }
    const Slot at =
        slot(gpu_name(activity.process, activity.device), fmt::format("Stream {}", activity.stream),
             *activity.start, *activity.start + activity.duration, false);
    event(R"("ph":"X","cat":"launch","name":{},"pid":{},"tid":{},"ts":{},"dur":{},"args":{{{}}})",
          short_names_[activity.name], at.process, at.track, time(*activity.start),
          microseconds(activity.duration), fmt::join(arguments, ","));

    const auto caller = call_slots_.find(activity.record);
    if (caller == call_slots_.end()) return;
    const auto arrow = [&](std::string_view end, Slot place, Nanoseconds moment) {
      event(R"({},"cat":"flow","name":"launch","id":{},"pid":{},"tid":{},"ts":{})", end,
            timeline_.launch_count + static_cast<std::size_t>(ref.index), place.process, place.track,
            time(moment));
    };
    if (trace_.api_calls[caller->first].start > *activity.start) return;  // the clocks disagree
    arrow(R"("ph":"s")", caller->second, trace_.api_calls[caller->first].start);
    arrow(R"("ph":"f","bp":"e")", at, *activity.start);
  }

  static constexpr std::size_t first_track_id = 100'000;  // a thread with its process's id would name it

  const Trace& trace_;
  Interval owned_;
  Timeline& timeline_;
  const Nanoseconds origin_ = timeline_.origin;
  const ReportColumns columns_ = columns_named(launch_columns);
  const PerName<std::string> short_names_{
      trace_.strings, [](std::string_view name) { return json_string(short_kernel_name(name)); }};

  std::unordered_map<ApiCallId, Slot> call_slots_;
};

void add_source(Timeline& timeline, const Filter& filter, const Source& source) {
  const Trace& trace = source.analysis.trace;
  timeline.file = source.file;
  if (source.analysis.owned.start == -max_time && ++timeline.traces_seen == 1 && !trace.origin)
    throw FileError("{}: it has no start times, so it has no timeline", source.file);
  std::vector<LaunchRef> launches = filter.select(source);
  std::ranges::sort(launches, {}, &LaunchRef::index);
  if (launches.empty() && !(trace.activities.empty() && filter.is_empty())) return;  // a snapshot has a curve
  if (timeline.trace_count > 1)
    timeline.prefix =
        trace.rank ? fmt::format("Rank {}: ", *trace.rank) : fmt::format("Trace {}: ", timeline.traces_seen);
  const bool is_whole = (!trace.excerpt || filter.is_empty()) && launches.size() == source.own_launch_count();
  TimelineWriter(source.analysis, timeline).write(launches, is_whole);
}

}  // namespace

void write_perfetto(const SourceFeed& feed, const Filter& filter, std::ostream& out) {
  Timeline timeline{out};
  const auto preview = [&](std::span<const Trace> traces) {
    timeline.trace_count = traces.size();
    for (const Trace& trace : traces)
      timeline.origin = std::min(timeline.origin, trace.origin.value_or(max_time));
  };
  feed({[&](const Source& source) { add_source(timeline, filter, source); }, preview});
  if (timeline.launch_count == 0 && !timeline.is_open)
    throw FileError("{}: no launch passes the filters", timeline.file);
  if (!timeline.is_open) out << opening;
  out << "\n]}\n";
}

}  // namespace kprof
