#include "parsers/snapshot/importer.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "core/lists.h"

namespace kprof {
namespace {

constexpr std::int64_t most_devices = 1024;
/// Of one block or segment. Sums stop at a thousand times that, far from overflow.
constexpr std::int64_t most_bytes = std::int64_t{1} << 44;

bool is_size(SnapshotImporter::Number bytes) { return bytes >= 0 && bytes <= most_bytes; }

void add_to(std::int64_t& sum, std::int64_t bytes) {
  sum = std::clamp(sum + bytes, -most_bytes << 10, most_bytes << 10);
}

void check_device(std::int64_t device) {
  if (device >= most_devices)
    throw FileError("it is a snapshot of more than the limit of {} devices", most_devices);
}

}  // namespace

CallerId SnapshotImporter::id_of(const Caller& caller) {
  return cached(callers_, caller, [&] { return builder_.trace().callers.add(caller); });
}

void SnapshotImporter::add_segment(Number device, Number reserved) {
  segment_ = nullptr;
  if (device < 0 || !is_size(reserved)) return builder_.note(Anomaly::damaged_text, "a segment");
  check_device(*device);
  segment_ = &devices_[*device];
  ++segment_->state.segments;
  add_to(segment_->state.reserved, *reserved);
}

void SnapshotImporter::add_block(std::string_view state, Number address, Number bytes, CallerId caller) {
  if (!segment_) return;
  if (!is_size(bytes)) return builder_.note(Anomaly::damaged_text, "a block");
  AllocatorState& totals = segment_->state;
  if (state == "inactive") totals.largest_free_block = std::max(totals.largest_free_block, *bytes);
  if (state != "active_allocated") return;
  add_to(totals.allocated, *bytes);
  segment_->blocks.push_back({.address = address.value_or(absent), .bytes = *bytes, .caller = caller});
}

// A block stops counting when its free is asked for, though another stream may delay the end of that.
void SnapshotImporter::add_entry(std::int64_t device, std::string_view action, Number address, Number bytes,
                                 Number time_us, CallerId caller) {
  const bool is_free = action == "free_requested" || action == "free";
  const bool reserves = action == "segment_alloc" || action == "segment_map";
  const bool releases = action == "segment_free" || action == "segment_unmap";
  const bool has_failed = action == "oom";
  if (action != "alloc" && !is_free && !reserves && !releases && !has_failed && !action.empty()) return;
  if (action.empty() || (has_failed ? bytes < 0 : !is_size(bytes) || address < 0))
    return builder_.note(Anomaly::damaged_text, "an entry of the history");
  check_device(device);
  std::int64_t& reserved = devices_[device].reserved_change;
  if (reserves || releases) return add_to(reserved, reserves ? *bytes : -*bytes);
  builder_.trace().memory.push_back({.time = time_us > 0 && time_us < max_time / 1000 ? *time_us * 1000 : 0,
                                     .device = device,
                                     .reserved = reserved,
                                     .address = has_failed ? absent : *address,
                                     .bytes = is_free ? -*bytes : *bytes,
                                     .caller = caller,
                                     .has_failed = has_failed});
}

/// Autograd's threads run no Python, so where only Python's stacks were recorded, theirs are empty.
void SnapshotImporter::mark_backward_threads() {
  std::vector<MemoryEvent>& events = builder_.trace().memory;
  const CallerId backward = id_of({.stage = ProgramStage::backward});
  for (const bool of_frees : {false, true}) {
    const auto is_alike = [&](const MemoryEvent& event) { return (event.bytes < 0) == of_frees; };
    if (std::ranges::none_of(events, [&](const MemoryEvent& e) { return is_alike(e) && e.caller != absent; }))
      continue;
    for (MemoryEvent& event : events) {
      if (is_alike(event) && event.caller == absent) event.caller = backward;
    }
  }
}

/// Times count from the first entry, and rise with each. Old snapshots have none.
void SnapshotImporter::set_times() {
  Trace& trace = builder_.trace();
  if (!trace.memory.empty()) trace.epoch = std::ranges::min(trace.memory, {}, &MemoryEvent::time).time;
  std::map<std::int64_t, Nanoseconds> latest;
  for (MemoryEvent& event : trace.memory) {
    Nanoseconds& time = latest[event.device];
    event.time = time = std::max(trace.epoch == 0 ? 0 : event.time - trace.epoch, time + 1);
  }
  trace.origin = 0;
}

/// The blocks that were live before the history began, as far as the history and the segments tell. Those
/// with a stack are returned. The others only raise the totals.
std::vector<MemoryEvent> SnapshotImporter::older_blocks(OfDevice& device) {
  Trace& trace = builder_.trace();
  const auto history = std::ranges::equal_range(trace.memory, device.state.device, {}, &MemoryEvent::device);
  std::unordered_map<std::int64_t, bool> is_live;  // by each address that the history uses
  std::int64_t allocated = 0;
  for (const MemoryEvent& event : history) {
    if (!event.has_failed && !std::exchange(is_live[event.address], event.bytes > 0) && event.bytes < 0)
      add_to(allocated, -event.bytes);
  }
  // Without the end of the history, there is no way back from the segments.
  const bool is_cut = trace.diagnostics.count(Anomaly::cut_short) > 0 && !history.empty();
  const std::int64_t reserved = device.state.reserved - device.reserved_change;
  std::vector<MemoryEvent> older;
  for (const MemoryEvent& block : device.blocks) {
    if (is_cut || is_live.contains(block.address)) continue;
    block.caller == absent || block.address < 0 ? add_to(allocated, block.bytes) : older.push_back(block);
  }
  // Later stages go first, so that their blocks are seen to outlive them.
  std::ranges::stable_sort(older, std::greater(),
                           [&](const MemoryEvent& e) { return trace.callers[e.caller].stage; });
  older.push_back({});  // so that the curve has a point even without a history
  Nanoseconds time = -std::ssize(older);
  for (MemoryEvent& event : older)
    std::tie(event.time, event.device, event.reserved) = std::tuple(++time, device.state.device, 0);

  for (const std::span<MemoryEvent> events : {std::span(older), std::span(history)}) {
    for (MemoryEvent& event : events) {
      if (!event.has_failed) add_to(allocated, event.bytes);
      event.allocated = allocated;
      event.reserved = is_cut || device.state.segments == 0 ? absent : event.reserved + reserved;
    }
  }
  older.back().address = 0;
  return older;
}

Trace SnapshotImporter::finish() && {
  Trace& trace = builder_.trace();
  if (devices_.empty() && trace.diagnostics.tallies().empty())
    throw FileError("it is a snapshot of an allocator that has no segments and no history");
  mark_backward_threads();
  set_times();
  if (!std::ranges::is_sorted(trace.memory, {}, &MemoryEvent::device))
    std::ranges::stable_sort(trace.memory, {}, &MemoryEvent::device);
  std::vector<MemoryEvent> older;
  for (auto& [id, device] : devices_) {
    device.state.device = id;
    append(older, older_blocks(device));
    if (device.state.segments > 0) trace.allocator_states.push_back(device.state);
  }
  trace.memory.insert(trace.memory.begin(), older.begin(), older.end());
  return std::move(builder_).finish();
}

}  // namespace kprof
