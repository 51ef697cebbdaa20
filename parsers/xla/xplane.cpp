#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <climits>
#include <deque>
#include <unordered_map>

#include "core/error.h"
#include "parsers/xla/importer.h"
#include "parsers/xla/message.h"
#include "parsers/xla/readers.h"

namespace kprof::xla {
namespace {

// The numbers of fields in XLA's xplane.proto.
// clang-format off
namespace space { constexpr int planes = 1, hostnames = 4; }
namespace plane { constexpr int name = 2, lines = 3, event_metadata = 4, stat_metadata = 5, stats = 6; }
namespace line { constexpr int id = 1, name = 2, timestamp_ns = 3, events = 4; }
namespace event { constexpr int metadata_id = 1, offset_ps = 2, duration_ps = 3, stats = 4; }
namespace stat { constexpr int metadata_id = 1, ref = 7; }
namespace metadata { constexpr int name = 2, stats = 5; }
namespace map_entry { constexpr int key = 1, value = 2; }
// clang-format on

constexpr Nanoseconds from_picoseconds(std::int64_t time) { return time / 1000 + time % 1000 / 500; }

/// Events have only the ids of their names and stats. What those stand for comes at the end of their plane.
class PlaneReader {
 public:
  PlaneReader(Message message, Importer& importer) : plane_(message), importer_(importer) {
    is_whole_ = plane_.each_child(plane::stat_metadata, [&](Message entry) {
      const std::string_view name = entry.child(map_entry::value).text(metadata::name);
      if (!name.empty()) stats_[entry.integer(map_entry::key)] = {name, stat_named(name)};
    });
    plane_.each_child(plane::event_metadata, [&](Message entry) {
      const std::string_view name = entry.child(map_entry::value).text(metadata::name);
      if (!name.empty()) event_names_[entry.integer(map_entry::key)] = name;
    });
  }

  /// Says whether the plane was whole.
  bool read() {
    const Plane kind = plane_named(plane_.text(plane::name));
    importer_.describe(kind, stats_of(plane_, plane::stats));
    if (kind.kind != Plane::Kind::other)
      plane_.each_child(plane::lines, [&](Message each) { read_line(kind, each); });
    return is_whole_;
  }

  /// Says whether it had any. The importer then borrows from the plane.
  bool read_programs() {
    bool has_some = false;
    plane_.each_child(plane::event_metadata, [&](Message entry) {
      const Message program = entry.child(map_entry::value);
      const std::string_view hlo = stats_of(program, metadata::stats).text(Stat::hlo_proto);
      if (hlo.empty()) return;
      importer_.add_program(program.text(metadata::name), hlo);
      has_some = true;
    });
    return has_some;
  }

 private:
  struct StatName {
    std::string_view text;
    std::optional<Stat> known;
  };

  const StatName& stat_name(std::int64_t id) const {
    static constexpr StatName none;
    const auto found = stats_.find(id);
    return found == stats_.end() ? none : found->second;
  }

  void read_stat(Message message, Stats& stats) {
    std::int64_t id = 0;
    Stats::Value value;
    is_whole_ &= message.each_field([&](const Message::Field& field) {
      if (field.number == stat::metadata_id) {
        id = field.integer;
      } else if (field.number == stat::ref) {
        value.text = stat_name(field.integer).text;
      } else {
        value = {field.bytes, field.has_bytes ? absent : field.integer};
      }
    });
    if (const std::optional<Stat> known = stat_name(id).known) stats.set(*known, value);
  }

  Stats stats_of(Message owner, int number) {
    Stats stats;
    owner.each_child(number, [&](Message each) { read_stat(each, stats); });
    return stats;
  }

  void read_line(Plane kind, Message message) {
    const Line where{kind, message.integer(line::id), message.text(line::name)};
    const Nanoseconds base = message.integer(line::timestamp_ns);
    is_whole_ &= message.each_child(line::events, [&](Message each) {
      // Each has a name and a time, so one that takes less was never an event.
      constexpr std::size_t least_bytes = 4;
      const bool is_read = each.bytes().size() >= least_bytes && read_event(where, base, each);
      is_whole_ &= is_read;
    });
  }

  bool read_event(const Line& where, Nanoseconds base, Message message) {
    Event parsed{.timing = {.duration = 0}};
    std::int64_t id = 0;
    Nanoseconds offset = 0;
    const bool is_whole = message.each_field([&](const Message::Field& field) {
      if (field.number == event::metadata_id) id = field.integer;
      if (field.number == event::offset_ps) offset = from_picoseconds(field.integer);
      if (field.number == event::duration_ps) parsed.timing.duration = from_picoseconds(field.integer);
      if (field.number == event::stats) read_stat(Message(field.bytes), parsed.stats);
    });
    if (!is_whole) return false;
    if (const auto name = event_names_.find(id); name != event_names_.end()) parsed.name = name->second;
    if (is_possible(base)) parsed.timing.start = base + offset;
    importer_.add(where, parsed);
    return true;
  }

  Message plane_;
  Importer& importer_;
  std::unordered_map<std::int64_t, StatName> stats_;
  std::unordered_map<std::int64_t, std::string_view> event_names_;
  bool is_whole_ = true;
};

/// The outermost message, one field at a time. All its fields are strings or messages.
class SpaceReader : google::protobuf::io::CopyingInputStream {
 public:
  struct Field {
    int number = 0;
    std::string bytes;
    bool is_cut = false;
  };

  SpaceReader(ByteSource& source, Importer& importer) : source_(source), importer_(importer) {}

  std::optional<Field> next() {
    constexpr int length_delimited = 2;
    constexpr std::uint64_t most_reserved = 256 << 20;
    const std::int64_t offset = buffered_.ByteCount();
    google::protobuf::io::CodedInputStream input(&buffered_);
    std::uint8_t tag = 0;
    if (!input.ReadRaw(&tag, 1)) return std::nullopt;
    Field field{tag >> 3};
    if ((tag & 7) != length_delimited || field.number < space::planes || field.number > space::hostnames) {
      importer_.note(Anomaly::damaged_text, fmt::format("all from byte {} on", offset));
      return std::nullopt;
    }
    std::uint64_t size = 0;
    field.is_cut = !input.ReadVarint64(&size);
    if (!field.is_cut && size > INT_MAX)
      throw FileError("the plane at byte {} is longer than protobuf's limit of 2 GiB", offset);
    field.bytes.reserve(std::min(size, most_reserved));
    field.is_cut = field.is_cut || !input.ReadString(&field.bytes, static_cast<int>(size));
    return field;
  }

 private:
  int Read(void* buffer, int size) override {  // NOLINT(readability-identifier-naming): protobuf's name
    return static_cast<int>(source_.read({static_cast<char*>(buffer), static_cast<std::size_t>(size)}));
  }

  ByteSource& source_;
  Importer& importer_;
  google::protobuf::io::CopyingInputStreamAdaptor buffered_{this, 1 << 16};
};

}  // namespace

// The format has no magic number, but begins with a plane, and that with its name.
bool is_xplane(std::string_view head) {
  if (!head.starts_with('\n')) return false;
  std::string_view name;
  Message(head).each_child(space::planes, [&](Message each) {
    if (name.empty()) name = each.text(plane::name);
  });
  return name.starts_with("/host:") || name.starts_with("/device:") || name == "Task Environment";
}

Trace read_xplane(ByteSource& source) {
  Importer importer("XLA profiler");
  std::deque<std::string> planes;  // those with programs, and the one at hand
  SpaceReader space(source, importer);
  bool is_cut = false;
  while (std::optional<SpaceReader::Field> field = space.next()) {
    is_cut |= field->is_cut;
    if (field->number != space::planes) continue;
    PlaneReader reader(Message(planes.emplace_back(std::move(field->bytes))), importer);
    if (!reader.read() && !is_cut) importer.note(Anomaly::damaged_text);
    if (is_cut || !reader.read_programs()) planes.pop_back();
  }
  if (is_cut || !source.fault().empty())
    importer.note(is_cut ? Anomaly::cut_short : Anomaly::damaged_compression, source.fault());
  return std::move(importer).finish();
}

}  // namespace kprof::xla
