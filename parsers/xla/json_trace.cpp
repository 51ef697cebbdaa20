#include <cmath>
#include <map>

#include "core/json_scan.h"
#include "parsers/input/json_stream.h"
#include "parsers/xla/importer.h"
#include "parsers/xla/readers.h"

namespace kprof::xla {
namespace {

std::optional<Nanoseconds> from_microseconds(simdjson::simdjson_result<JsonValue> value) {
  double time = 0;
  if (value.get(time) != simdjson::SUCCESS) time = parse_number<double>(json_string(value)).value_or(NAN);
  if (std::abs(time) < static_cast<double>(max_time) / 1000) return std::llround(1000.0L * time);
  return std::nullopt;
}

/// Each plane is a process here, and each line a thread. Events that name them come first.
class EventReader {
 public:
  explicit EventReader(Importer& importer) : importer_(importer) {}

  void read(JsonValue json) {
    const std::string_view phase = json_string(json["ph"]);
    const std::string_view name = json_string(json["name"]);
    const std::int64_t process = json_integer(json["pid"]).value_or(0);
    const std::int64_t thread = json_integer(json["tid"]).value_or(0);
    if (phase == "M" && name == "process_name")
      planes_[process] = plane_named(json_string(json["args"]["name"]));
    if (phase == "M" && name == "thread_name") lines_[{process, thread}] = json_string(json["args"]["name"]);
    if (phase != "X") return;

    Event event{name, {from_microseconds(json["ts"]), from_microseconds(json["dur"])}};
    if (simdjson::dom::object stats; json["args"].get(stats) == simdjson::SUCCESS) {
      for (const auto& [key, value] : stats) {
        const simdjson::simdjson_result<JsonValue> result{JsonValue(value)};
        if (const std::optional<Stat> stat = stat_named(key))
          event.stats.set(*stat, {json_string(result), json_integer(result).value_or(absent)});
      }
    }
    const auto line = lines_.find({process, thread});
    importer_.add({plane_of(process), thread, line == lines_.end() ? std::string_view() : line->second},
                  event);
  }

 private:
  /// Where the events were put in another order, XLA's own numbering tells.
  Plane plane_of(std::int64_t process) const {
    constexpr std::int64_t first_device = 1;
    constexpr std::int64_t host = 701;
    if (const auto named = planes_.find(process); named != planes_.end()) return named->second;
    if (process == host) return {Plane::Kind::host};
    return process >= first_device && process < host ? Plane{Plane::Kind::gpu, process - first_device}
                                                     : Plane();
  }

  Importer& importer_;
  std::map<std::int64_t, Plane> planes_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::string> lines_;
};

}  // namespace

// Unlike PyTorch's, its events have no category.
bool is_json_trace(std::string_view head) {
  constexpr std::array signs{R"(/host:CPU")", "/device:GPU:", "/device:TPU:", R"("hlo_op")"};
  return starts_like_json(head) && contains(head, R"("traceEvents")") && !contains(head, R"("cat")") &&
         std::ranges::any_of(signs, [&](std::string_view sign) { return contains(head, sign); });
}

Trace read_json_trace(ByteSource& source) {
  Importer importer("XLA profiler JSON");
  EventReader events(importer);
  JsonStream json(source, importer.diagnostics());
  json.document([&] {
    json.members([&](std::string_view key) {
      if (key == "traceEvents") json.values([&](JsonValue event) { events.read(event); });
    });
  });
  return std::move(importer).finish();
}

}  // namespace kprof::xla
