#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/json_scan.h"
#include "core/text.h"
#include "parsers/rocm/agent_json.h"
#include "parsers/rocm/rocprof.h"
#include "parsers/sqlite/table_scan.h"

namespace kprof {
namespace {

/// Each process has tables of its own, whose names end in its UUID. A suffix goes into SQL, so one with
/// other characters than a UUID's is passed over.
std::vector<std::string> table_suffixes(const Database& database) {
  Statement query = database.prepare(
      "SELECT substr(name, length('rocpd_kernel_dispatch') + 1) FROM sqlite_master WHERE type = 'table' "
      "AND name GLOB 'rocpd_kernel_dispatch*' ORDER BY name");
  const auto is_plain = [](unsigned char c) { return c == '_' || (c < 0x80 && std::isalnum(c) != 0); };
  std::vector<std::string> suffixes;
  while (query.step()) {
    if (std::ranges::all_of(query.bytes(0), is_plain)) suffixes.emplace_back(query.bytes(0));
  }
  return suffixes;
}

/// Where a record ran. Schema 3 has these columns in each record, and later ones in a table of tracks.
struct Track {
  std::int64_t process = absent;
  std::int64_t thread = absent;
  std::int64_t agent = absent;
  std::int64_t queue = absent;
  std::int64_t stream = absent;
};

Track track_in(const TableRow& row) {
  return {row.natural("pid"), row.natural("tid"), row.natural("agent_id"), row.natural("queue_id"),
          row.natural("stream_id")};
}

struct Event {
  std::int64_t correlation = absent;
  StringId domain{};
  StringId message{};  ///< Of a marker.
};

template <typename Value>
using ByRowId = std::unordered_map<std::int64_t, Value>;

/// The value for the id in a column, if there is one.
template <typename Value>
std::optional<Value> look_up(const ByRowId<Value>& values, const TableRow& row, std::string_view column) {
  const std::optional<std::int64_t> id = row.integer(column);
  const auto found = id ? values.find(*id) : values.end();
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

class ProcessReader {
 public:
  ProcessReader(const Database& database, std::string_view suffix, const ReadProgress& progress)
      : suffix_(suffix),
        scanner_(database, damage_, progress),
        strings_(scanner_, table("string"), "id", "string"),
        has_categories_(database.has_table(table("info_category"))) {}

  Trace read() && {
    scan("info_agent", [&](const TableRow& row) { add_agent(row); });
    scan("track", [&](const TableRow& row) { tracks_[row.natural("id")] = track_in(row); });
    scan("timestamp", [&](const TableRow& row) {
      if (const auto time = row.integer("value")) timestamps_[row.natural("id")] = *time;
    });
    read_events();
    read_regions();
    read_dispatches();
    read_copies();
    return std::move(importer_).finish(damage_);
  }

 private:
  std::string table(std::string_view name) const { return fmt::format("rocpd_{}{}", name, suffix_); }
  void scan(std::string_view name, const std::function<void(const TableRow&)>& visit) {
    scanner_.scan(table(name), visit);
  }

  /// The JSON in a row's `extdata`, valid until the next.
  simdjson::simdjson_result<JsonValue> extras_of(const TableRow& row) {
    const std::string_view text = row.bytes("extdata");
    if (!is_json_within_limits(text)) return simdjson::CAPACITY;
    return parser_.parse(simdjson::padded_string(valid_utf8(text)));
  }

  Track track_of(const TableRow& row) const {
    return look_up(tracks_, row, "track_id").value_or(track_in(row));
  }
  Event event_of(const TableRow& row) const { return look_up(events_, row, "event_id").value_or(Event()); }

  Timing timing_of(const TableRow& row) const {
    if (timestamps_.empty()) return Timing::between(row.integer("start"), row.integer("end"));
    return Timing::between(look_up(timestamps_, row, "start_id"), look_up(timestamps_, row, "end_id"));
  }

  GpuRecord gpu_record_of(const TableRow& row) const {
    return {timing_of(row), event_of(row).correlation, track_of(row).stream};
  }

  void add_agent(const TableRow& row) {
    if (row.bytes("type") != "GPU") return;
    importer_.add_gpu(row.natural("id"),
                      device_of_agent(row.natural("type_index"), row.bytes("product_name"), extras_of(row)));
  }

  /// The id that links a call to its work is `stack_id`. That in `correlation_id` is the user's own.
  void read_events() {
    const StringTable categories(scanner_, table("info_category"), "id", "name");
    scan("event", [&](const TableRow& row) {
      const std::string_view domain = (has_categories_ ? categories : strings_)[row.integer("category_id")];
      const std::string_view message =
          domain.starts_with("MARKER") ? json_string(extras_of(row)["message"]) : "";
      events_[row.natural("id")] = {row.natural("stack_id"), texts_.intern(domain), texts_.intern(message)};
    });
  }

  void read_regions() {
    scan("region", [&](const TableRow& row) {
      const Event event = event_of(row);
      const Track track = track_of(row);
      importer_.add(
          HostRecord{timing_of(row), event.correlation, {track.process, track.thread}}, texts_[event.domain],
          event.message == StringId::empty ? strings_[row.integer("name_id")] : texts_[event.message]);
    });
  }

  void read_dispatches() {
    ByRowId<StringId> names;
    scan("info_kernel_symbol", [&](const TableRow& row) {
      const std::string_view name = row.bytes("display_name");
      names[row.natural("id")] = texts_.intern(name.empty() ? row.bytes("kernel_name") : name);
    });
    scan("kernel_dispatch", [&](const TableRow& row) {
      const Track track = track_of(row);
      const Geometry geometry = geometry_of_dispatch(
          {row.integer("grid_size_x"), row.integer("grid_size_y"), row.integer("grid_size_z"),
           row.integer("workgroup_size_x"), row.integer("workgroup_size_y"), row.integer("workgroup_size_z"),
           row.integer("group_segment_size")});
      importer_.add(DispatchRecord{gpu_record_of(row), track.agent, track.queue, geometry},
                    texts_[look_up(names, row, "kernel_id").value_or(StringId::empty)]);
    });
  }

  void read_copies() {
    scan("memory_copy", [&](const TableRow& row) {
      importer_.add(CopyRecord{gpu_record_of(row), row.natural("src_agent_id"), row.natural("dst_agent_id"),
                               row.natural("size")},
                    strings_[row.integer("name_id")]);
    });
  }

  std::string_view suffix_;
  Diagnostics damage_;
  TableScanner scanner_;
  StringTable strings_;
  bool has_categories_;
  RocprofImporter importer_{"rocprofv3 database"};
  simdjson::dom::parser parser_;
  StringPool texts_;
  ByRowId<Track> tracks_;
  ByRowId<Nanoseconds> timestamps_;
  ByRowId<Event> events_;
};

}  // namespace

bool is_rocpd(const Database& database) { return !table_suffixes(database).empty(); }

std::vector<Trace> read_rocpd(const Database& database, const ReadProgress& progress) {
  const std::vector<std::string> suffixes = table_suffixes(database);
  check_process_count(suffixes.size());
  std::vector<Trace> traces;
  traces.reserve(suffixes.size());
  for (const std::string& suffix : suffixes)
    traces.push_back(ProcessReader(database, suffix, progress).read());
  return traces;
}

}  // namespace kprof
