#include "parsers/snapshot/snapshot.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/error.h"
#include "core/json_scan.h"
#include "core/lists.h"
#include "core/text.h"
#include "parsers/input/json_stream.h"
#include "parsers/snapshot/importer.h"
#include "parsers/snapshot/pickle.h"
#include "parsers/snapshot/stacks.h"

namespace kprof {
namespace {

// A `Data` gives the members of a record, which is a dict in either notation.

void import_segment(SnapshotImporter& importer, auto& data, auto segment) {
  importer.add_segment(data.integer(segment, "device"), data.integer(segment, "total_size"));
  data.each(segment, "blocks", [&](auto block) {
    importer.add_block(data.string(block, "state"), data.integer(block, "address"),
                       data.integer(block, "size"), data.caller(block));
  });
}

void import_entry(SnapshotImporter& importer, auto& data, std::int64_t device, auto entry) {
  const std::string_view action = data.string(entry, "action");
  if (action == "free_completed") return;  // a third of all
  importer.add_entry(device, action, data.integer(entry, "addr"), data.integer(entry, "size"),
                     data.integer(entry, "time_us"), data.caller(entry));
}

FrameClue clue_in(SnapshotImporter& importer, auto& data, auto frame) {
  return clue_of(data.string(frame, "filename"), data.integer(frame, "line").value_or(0),
                 data.string(frame, "name"), importer.builder());
}

/// A pickle can refer to one long list many times, so no list is gone through twice.
class PickleData {
 public:
  using Value = Pickle::Value;

  PickleData(const Pickle& pickle, SnapshotImporter& importer) : pickle_(pickle), importer_(importer) {}

  auto integer(Value dict, std::string_view key) const { return pickle_.integer(pickle_.member(dict, key)); }
  auto string(Value dict, std::string_view key) const { return pickle_.string(pickle_.member(dict, key)); }

  void each(Value dict, std::string_view key, auto visit) { each(pickle_.member(dict, key), visit); }
  void each(Value list, auto visit) {
    if (pickle_.items(list).empty()) return;
    if (is_visited_[list.index]) throw FileError("it is a snapshot that holds one list of records twice");
    is_visited_[list.index] = true;
    std::ranges::for_each(pickle_.items(list), visit);
  }

  CallerId caller(Value dict) {
    const Value frames = pickle_.member(dict, "frames");
    if (pickle_.items(frames).empty()) return absent;
    CallerId& known = callers_[frames.index];
    if (known != absent) return known;
    Caller caller;
    for (const Value frame : pickle_.items(frames)) {
      if (frame.kind == Value::Kind::dict)
        add_clue(caller, cached(clues_, frame.index, [&] { return clue_in(importer_, *this, frame); }));
    }
    return known = importer_.id_of(caller);
  }

 private:
  const Pickle& pickle_;
  SnapshotImporter& importer_;
  // By container.
  std::vector<bool> is_visited_ = std::vector<bool>(pickle_.container_count());
  std::vector<CallerId> callers_ = std::vector<CallerId>(pickle_.container_count());
  std::unordered_map<std::uint32_t, FrameClue> clues_;
};

struct JsonData {
  SnapshotImporter& importer;

  static auto integer(JsonValue object, std::string_view key) { return json_integer(object[key]); }
  static auto string(JsonValue object, std::string_view key) { return json_string(object[key]); }

  static void each(JsonValue object, std::string_view key, auto visit) {
    simdjson::dom::array items;
    if (object[key].get(items) != simdjson::SUCCESS) return;
    for (const JsonValue item : items) visit(item);
  }

  CallerId caller(JsonValue object) {
    std::optional<Caller> caller;
    each(object, "frames", [&](JsonValue frame) {
      add_clue(caller ? *caller : caller.emplace(), clue_in(importer, *this, frame));
    });
    return caller ? importer.id_of(*caller) : absent;
  }
};

void import_pickle(SnapshotImporter& importer, ByteSource& source) {
  Diagnostics& diagnostics = importer.builder().trace().diagnostics;
  const Pickle pickle(source, diagnostics);
  const Pickle::Value root = pickle.root();
  // `torch.cuda.memory_snapshot()` gives only the list of segments.
  const Pickle::Value segments = pickle.items(root).empty() ? pickle.member(root, "segments") : root;
  const bool is_snapshot =
      pickle.items(root).empty()
          ? segments.kind == Pickle::Value::Kind::list
          : pickle.integer(pickle.member(pickle.items(root).front(), "total_size")).has_value();
  if (!is_snapshot && diagnostics.tallies().empty())
    throw FileError("it is a pickle, but no memory snapshot of PyTorch");

  PickleData data(pickle, importer);
  data.each(segments, [&](Pickle::Value segment) { import_segment(importer, data, segment); });
  std::int64_t device = 0;
  data.each(root, "device_traces", [&](Pickle::Value history) {
    data.each(history, [&](Pickle::Value entry) { import_entry(importer, data, device, entry); });
    ++device;
  });
}

}  // namespace

Trace read_pickled_snapshot(ByteSource& source) {
  SnapshotImporter importer;
  import_pickle(importer, source);
  return std::move(importer).finish();
}

bool is_json_snapshot(std::string_view head) {
  constexpr std::array first_keys{"segments", "device_traces", "allocator_settings", "external_annotations"};
  return consume_prefix(head, "{") && std::ranges::count(first_keys, leading_key(head)) > 0;
}

Trace read_json_snapshot(ByteSource& source) {
  SnapshotImporter importer;
  JsonData data{importer};
  JsonStream json(source, importer.builder().trace().diagnostics);
  std::int64_t device = 0;
  const auto read_history = [&] {
    json.values([&](JsonValue entry) { import_entry(importer, data, device, entry); });
    ++device;
  };
  json.document([&] {
    json.members([&](std::string_view key) {
      if (key == "segments") json.values([&](JsonValue segment) { import_segment(importer, data, segment); });
      if (key == "device_traces") json.items(read_history);
    });
  });
  return std::move(importer).finish();
}

}  // namespace kprof
