#include "parsers/sqlite/stored_trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "core/lists.h"
#include "core/text.h"
#include "parsers/sqlite/cupti_tables.h"
#include "parsers/sqlite/stored_arguments.h"
#include "parsers/sqlite/stored_records.h"

namespace kprof {
namespace {

using stored::describe;
using stored::Header;
using stored::MeasuredKernel;
using stored::Tally;

constexpr std::int64_t application_id = 0x4B505845;  // "KPXE"
constexpr std::int64_t format_version = 1;

std::string table_prefix(std::size_t trace) { return trace == 0 ? "trace_" : fmt::format("trace{}_", trace); }

Nanoseconds launch_time(const Trace& trace, const Activity& activity) {
  const ApiCall* record = trace.record_of(activity);
  return record ? record->start : activity.start.value_or(-max_time);
}

template <typename Value>
constexpr bool is_optional = requires(Value value) { value.has_value(); };

struct ColumnLister {
  std::string columns = "id INTEGER PRIMARY KEY";
  std::string parameters = "?";

  template <typename Value>
  ColumnLister& operator()(std::string_view name, const Value& /*value*/) {
    columns += fmt::format(", {} {}", name, std::is_same_v<Value, std::string> ? "TEXT" : "INTEGER");
    parameters += ", ?";
    return *this;
  }
};

struct RowWriter {
  Statement& insert;
  int position = 1;

  template <typename Value>
  RowWriter& operator()(std::string_view /*name*/, const Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      insert.bind_one(++position, std::string_view(value));
    } else if constexpr (is_optional<Value>) {
      insert.bind_one(++position, std::optional<std::int64_t>(value));
    } else {
      insert.bind_one(++position, static_cast<std::int64_t>(value));
    }
    return *this;
  }
};

struct RowReader {
  const TableRow& row;

  template <typename Value>
  RowReader& operator()(std::string_view name, Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      value = valid_utf8(row.bytes(name));
    } else if constexpr (is_optional<Value>) {
      if (const auto given = row.integer(name)) value = static_cast<Value::value_type>(*given);
    } else if (const std::optional<std::int64_t> number = row.integer(name)) {
      value = static_cast<Value>(*number);
    }
    return *this;
  }
};

/// Adds rows to a table, which it makes if it is new. Their ids count on from 0.
template <typename Record>
class TableWriter {
 public:
  TableWriter(Database& database, const std::string& table) {
    ColumnLister lister;
    Record blank;
    describe(lister, blank);
    database.execute(fmt::format("CREATE TABLE IF NOT EXISTS {} ({})", table, lister.columns));
    insert_ = database.prepare(fmt::format("INSERT INTO {} VALUES ({})", table, lister.parameters));
    Statement last = database.prepare("SELECT max(id) FROM " + table);
    last.step();
    next_id_ = last.integer(0).value_or(absent) + 1;
  }

  std::int64_t add(Record record) {
    insert_.bind(next_id_);
    RowWriter writer{insert_};
    describe(writer, record);
    insert_.step();
    return next_id_++;
  }

 private:
  Statement insert_;
  std::int64_t next_id_ = 0;
};

template <typename Record>
void write_table(Database& database, const std::string& table, const std::vector<Record>& records) {
  TableWriter<Record> writer(database, table);
  for (const Record& record : records) writer.add(record);
}

/// A user may have deleted rows or changed them, so ids are looked up, and no figure is taken on trust.
class StoredTraceReader {
 public:
  StoredTraceReader(const Database& database, std::string prefix, const ReadProgress& progress)
      : scanner_(database, builder_.trace().diagnostics, progress), prefix_(std::move(prefix)) {}

  Trace read() && {
    read_shared_parts();
    read_events();
    read_measurements();
    read_memory();
    Trace& trace = builder_.trace();
    scan<Header>("header", [&](std::int64_t, const Header& header) {
      trace.format = trace.strings[trace.strings.intern(header.format)];
      trace.rank = header.rank;
      trace.counts_its_losses = header.format == "kprof recording";
      trace.world_size = std::max<std::int64_t>(header.world_size, 0);
      trace.vendor = header.vendor;
      trace.needs_nvtx_markers = header.needs_nvtx_markers;
      trace.epoch = header.epoch;
      trace.command_start = header.command_start;
      if (is_possible(header.origin)) trace.origin = header.origin;  // copies of captures lie before it
    });
    scan<Tally>("warnings", [&](std::int64_t, const Tally& tally) {
      if (const auto anomaly = anomaly_named(tally.counter))
        trace.diagnostics.note(*anomaly, tally.detail, std::clamp<std::int64_t>(tally.count, 1, INT32_MAX));
    });
    return std::move(builder_).finish();
  }

 private:
  template <typename Key>
  using Ids = std::unordered_map<Key, Key>;  // from those in the file

  template <typename Record, typename Use>
  void scan(std::string_view table, Use use) {
    scanner_.scan(prefix_ + std::string(table), [&](const TableRow& row) {
      Record record;
      RowReader reader{row};
      describe(reader, record);
      use(row.natural("id"), std::move(record));
    });
  }

  template <typename Key>
  static Key look_up(const Ids<Key>& ids, Key id) {
    const auto found = ids.find(id);
    return found == ids.end() ? absent : found->second;
  }

  ThreadId thread(ThreadId stored) {
    const ThreadId found = look_up(threads_, stored);
    return found == absent ? builder_.thread({}) : found;
  }

  void read_shared_parts() {
    Trace& trace = builder_.trace();
    scan<std::string>("strings", [&](std::int64_t id, const std::string& text) {
      names_[static_cast<StringId>(id)] = builder_.name(text);
    });
    scan<std::string>("arguments", [&](std::int64_t id, const std::string& text) {
      arguments_[ArgumentsId(id)] = builder_.arguments(text, [&] { return parse_stored_arguments(text); });
    });
    scan<Thread>("threads", [&](std::int64_t id, Thread t) { threads_[ThreadId(id)] = builder_.thread(t); });
    scan<Device>("devices", [&](std::int64_t, Device device) { trace.devices.push_back(std::move(device)); });
    scan<Geometry>("geometries", [&](std::int64_t id, const Geometry& geometry) {
      geometries_[GeometryId(id)] = trace.geometries.add(geometry);
    });
    scan<Dependency>("dependencies", [&](std::int64_t, Dependency d) { trace.dependencies.push_back(d); });
    scan<GraphEdge>("graph_edges", [&](std::int64_t, GraphEdge edge) { trace.graph_edges.push_back(edge); });
  }

  void read_memory() {
    Trace& trace = builder_.trace();
    Ids<CallerId> callers;
    scan<Caller>("callers", [&](std::int64_t id, const Caller& c) {
      if (c.stage <= ProgramStage::update)
        callers[CallerId(id)] =
            trace.callers.add({names_[c.op], names_[c.module], names_[c.source], c.stage});
    });
    scan<MemoryEvent>("memory", [&](std::int64_t, MemoryEvent event) {
      event.thread = look_up(threads_, event.thread);
      event.caller = look_up(callers, event.caller);
      if (is_possible(event.time)) trace.memory.push_back(event);
    });
    scan<AllocatorState>("allocator_states",
                         [&](std::int64_t, AllocatorState s) { trace.allocator_states.push_back(s); });
  }

  void read_events() {
    scan<Span>("spans", [&](std::int64_t, Span span) {
      span.name = names_[span.name];
      span.thread = thread(span.thread);
      span.arguments = look_up(arguments_, span.arguments);
      if (span.kind <= Span::Kind::frame) builder_.add(span, Timing::between(span.start, span.end));
    });
    Ids<ApiCallId> calls;
    scan<ApiCall>("api_calls", [&](std::int64_t id, ApiCall call) {
      call.name = names_[call.name];
      call.thread = thread(call.thread);
      call.geometry = look_up(geometries_, call.geometry);
      const ApiCallId position = builder_.trace().api_calls.ids().last;
      builder_.add(call, Timing::between(call.start, call.end));
      if (position < builder_.trace().api_calls.ids().last) calls[ApiCallId(id)] = position;
    });
    scan<Activity>("activities", [&](std::int64_t, Activity activity) {
      activity.name = names_[activity.name];
      activity.capture = look_up(calls, activity.capture);
      activity.arguments = look_up(arguments_, activity.arguments);
      if (activity.kind > Activity::Kind::graph) activity.kind = Activity::Kind::kernel;
      const Timing timing{std::exchange(activity.start, std::nullopt), activity.duration};
      timing.start ? builder_.add(activity, timing) : builder_.add_untimed(activity, timing.duration);
    });
  }

  void read_measurements() {
    Trace& trace = builder_.trace();
    std::map<decltype(MeasuredKernel::kernel), MeasurementId> by_kernel;
    scan<MeasuredKernel>("measurements", [&](std::int64_t, MeasuredKernel row) {
      auto& [scalar, tensor, instructions, bytes] = row.measurement;
      for (std::int64_t* count : {&scalar, &tensor, &instructions, &bytes})
        *count = std::max<std::int64_t>(*count, absent);
      by_kernel[row.kernel] = trace.measurements.add(row.measurement);
    });
    for (Activity& activity : trace.activities) {
      const auto found = by_kernel.find(MeasuredKernel::key_of(activity));
      if (found != by_kernel.end() && activity.kind == Activity::Kind::kernel)
        activity.measurement = found->second;
    }
  }

  TraceBuilder builder_{"kprof export"};
  TableScanner scanner_;
  std::string prefix_;
  Ids<StringId> names_;
  Ids<ArgumentsId> arguments_;
  Ids<ThreadId> threads_;
  Ids<GeometryId> geometries_;
};

}  // namespace

StoredTraceWriter::StoredTraceWriter(Database& database, const Trace& trace, std::size_t position)
    : database_(database), prefix_(table_prefix(position)) {
  database.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, format_version));
  write_table<Header>(database, prefix_ + "header",
                      {{std::string(trace.format), trace.rank, trace.world_size, trace.origin, trace.vendor,
                        trace.needs_nvtx_markers, trace.epoch, trace.command_start}});
  write_table(database, prefix_ + "devices", trace.devices);
  write_table(database, prefix_ + "geometries", trace.geometries);
  write_table(database, prefix_ + "graph_edges", trace.graph_edges);
  write_table(database, prefix_ + "allocator_states", trace.allocator_states);
}

/// Each excerpt numbers its names, arguments and threads anew, so they are stored by their values.
StoredTraceWriter::Ids StoredTraceWriter::store_shared_parts(const Trace& trace) {
  const auto stored = [](auto& known, const auto& value, auto& table) {
    return cached(known, value, [&] { return table.add(value); });
  };
  Ids ids;
  TableWriter<std::string> strings(database_, prefix_ + "strings");
  for (std::size_t id = 0; id < trace.strings.size(); ++id)
    ids.strings.push_back(static_cast<StringId>(
        stored(strings_, valid_utf8(trace.strings[static_cast<StringId>(id)]), strings)));
  TableWriter<std::string> arguments(database_, prefix_ + "arguments");
  for (const Arguments& list : trace.arguments)
    ids.arguments.emplace_back(stored(arguments_, stored_text(list), arguments));
  TableWriter<Thread> threads(database_, prefix_ + "threads");
  for (const Thread& thread : trace.threads) ids.threads.emplace_back(stored(threads_, thread, threads));
  return ids;
}

void StoredTraceWriter::add(const Trace& trace, Interval time) {
  const Ids ids = store_shared_parts(trace);
  const auto arguments = [&](ArgumentsId id) { return id == absent ? id : ids.arguments[id]; };

  TableWriter<Span> spans(database_, prefix_ + "spans");
  for (Span span : trace.spans) {
    if (!time.holds(span.start)) continue;
    std::tie(span.name, span.thread, span.arguments) =
        std::tuple(ids.strings[span.name], ids.threads[span.thread], arguments(span.arguments));
    spans.add(span);
  }
  TableWriter<ApiCall> calls(database_, prefix_ + "api_calls");
  std::unordered_set<std::int64_t> calls_left_out;
  for (ApiCall call : trace.api_calls) {
    if (!time.holds(call.start)) {
      calls_left_out.insert(call.correlation);
      continue;
    }
    std::tie(call.name, call.thread) = std::pair(ids.strings[call.name], ids.threads[call.thread]);
    const auto id = ApiCallId(calls.add(call));
    if (call.is_captured) captured_calls_[call.correlation] = id;
  }
  TableWriter<Dependency> dependencies(database_, prefix_ + "dependencies");
  for (const Dependency& dependency : trace.dependencies) {
    if (!calls_left_out.contains(dependency.correlation)) dependencies.add(dependency);
  }
  TableWriter<Activity> activities(database_, prefix_ + "activities");
  for (Activity activity : trace.activities) {
    if (activity.kind == Activity::Kind::host || !time.holds(launch_time(trace, activity))) continue;
    std::tie(activity.name, activity.arguments) =
        std::pair(ids.strings[activity.name], arguments(activity.arguments));
    if (trace.excerpt && activity.capture != absent)
      activity.capture =
          captured_calls_.try_emplace(trace.api_calls[activity.capture].correlation, absent).first->second;
    activities.add(activity);
  }

  TableWriter<Caller> callers(database_, prefix_ + "callers");
  for (const Caller& c : trace.callers)
    callers.add({ids.strings[c.op], ids.strings[c.module], ids.strings[c.source], c.stage});
  TableWriter<MemoryEvent> memory(database_, prefix_ + "memory");
  for (MemoryEvent event : trace.memory) {
    if (event.thread != absent) event.thread = ids.threads[event.thread];
    if (time.holds(event.time)) memory.add(event);
  }

  if (trace.goes_on()) return;
  TableWriter<Tally> warnings(database_, prefix_ + "warnings");
  for (const auto& [anomaly, tally] : trace.diagnostics.tallies()) {
    if (anomaly != Anomaly::unfitting_counters)
      warnings.add({std::string(counter_of(anomaly)), tally.count, tally.first_detail});
  }
}

void StoredTraceWriter::add_measurements(const Trace& trace, Interval time) {
  TableWriter<MeasuredKernel> measurements(database_, prefix_ + "measurements");
  for (const Activity& kernel : trace.activities) {
    if (kernel.measurement != absent && time.holds(launch_time(trace, kernel)))
      measurements.add({MeasuredKernel::key_of(kernel), trace.measurements[kernel.measurement]});
  }
  const auto shortfall = trace.diagnostics.tallies().find(Anomaly::unfitting_counters);
  if (shortfall != trace.diagnostics.tallies().end() && !trace.goes_on()) {
    TableWriter<Tally>(database_, prefix_ + "warnings")
        .add({std::string(counter_of(shortfall->first)), 1, shortfall->second.first_detail});
  }
}

bool is_export(std::string_view head) { return application_id_in(head) == application_id; }

std::vector<Trace> read_stored_traces(const Database& database, const ReadProgress& progress) {
  if (const std::int64_t version = database.pragma("user_version"); version != format_version)
    throw FileError("it is an export in format version {}, and this kprof reads version {}", version,
                    format_version);
  std::vector<Trace> traces;
  while (traces.empty() || database.has_table(table_prefix(traces.size()) + "header"))
    traces.push_back(StoredTraceReader(database, table_prefix(traces.size()), progress).read());
  return traces;
}

}  // namespace kprof
