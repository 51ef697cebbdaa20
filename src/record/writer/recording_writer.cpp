#include "record/writer/recording_writer.h"

#include "core/text.h"

namespace kprof::record {
namespace {

using recording::LaunchKind;

/// Of events. Their rows are smaller, so a file passes its cap by less than this.
constexpr std::size_t batch_limit = 64 << 10;

/// A rollback journal, since a write-ahead log is unsafe on NFS. Where locks do not work at all, as on Lustre
/// without `flock`, it does without: no other process writes this file.
Database open_for_writing(const std::filesystem::path& path) {
  const auto open = [&](Database::Locking locking) {
    Database database = Database::open(path, Database::Access::write, locking);
    // To spill rows before their commit would lock readers out until then.
    // With a rollback journal, only FULL promises a sound file after a loss of power.
    database.execute("PRAGMA synchronous = FULL; PRAGMA cache_spill = OFF; BEGIN IMMEDIATE");
    return database;
  };
  try {
    return open(Database::Locking::normal);
  } catch (const FileError&) {
    return open(Database::Locking::none);
  }
}

std::optional<std::int64_t> only_if(bool is_known, std::int64_t value) {
  return is_known ? std::optional(value) : std::nullopt;
}

std::optional<std::int64_t> unless_zero(std::int64_t value) { return only_if(value != 0, value); }

std::optional<Nanoseconds> duration_of(const event::Activity& launch) {
  if (launch.start <= 0 || launch.end < launch.start) return std::nullopt;
  return launch.end - launch.start;
}

}  // namespace

RecordingWriter::RecordingWriter(const std::filesystem::path& path, std::int64_t max_bytes)
    : database_(open_for_writing(path)),
      max_bytes_(max_bytes),
      insert_call_(database_.prepare("INSERT OR IGNORE INTO raw_calls VALUES (?, ?, ?, ?, ?, ?, ?)")),
      insert_launch_(database_.prepare("INSERT INTO raw_launches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                                       "?, ?, ?, ?, ?, ?, ?, ?, ?)")),
      insert_dependency_(
          database_.prepare("INSERT OR IGNORE INTO raw_dependencies VALUES (?, ?, ?, ?, ?, ?, ?)")),
      insert_edge_(database_.prepare("INSERT INTO raw_graph_edges VALUES (?, ?)")),
      insert_overhead_(database_.prepare("INSERT INTO raw_overheads VALUES (?, ?, ?, ?)")),
      insert_allocation_(database_.prepare("INSERT INTO raw_allocations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")),
      count_problem_(database_.prepare("INSERT INTO raw_problems VALUES (?, ?, nullif(?, '')) "
                                       "ON CONFLICT (name) DO UPDATE SET count = count + excluded.count")) {}

void RecordingWriter::set_property(std::string_view name, std::string_view value) {
  database_.prepare("INSERT OR REPLACE INTO raw_properties VALUES (?, ?)").run(name, valid_utf8(value));
  if (name == recording::property::torch_arguments)
    lacks_arguments_ = value != recording::torch_arguments::full;
}

void RecordingWriter::set_rank(Rank job) {
  rank_ = job;
  set_property(recording::property::rank, std::to_string(job.rank));
  set_property(recording::property::world_size, std::to_string(job.world_size));
}

void RecordingWriter::write(std::string_view events) {
  while (!events.empty() && stop_reason_.empty() && !is_discarded_) {
    const std::size_t before = events.size();
    take_event(events, [this](const auto& event, Strings strings) { this->add(event, strings); });
    batch_bytes_ += before - events.size();
    if (batch_bytes_ >= batch_limit) end_batch();
  }
}

void RecordingWriter::end_batch() {
  ranges_.flush();
  batch_bytes_ = 0;
  if (max_bytes_ == 0 || !stop_reason_.empty()) return;
  const std::int64_t bytes = database_.pragma("page_count") * database_.pragma("page_size");
  if (bytes + static_cast<std::int64_t>(batch_limit) < max_bytes_) return;
  stop_reason_ = recording::stop_reason::size_cap;
  ranges_.end_all(latest_);
}

bool RecordingWriter::commit() {
  end_batch();
  try {
    database_.execute("COMMIT");
  } catch (const BusyDatabase&) {
    return false;
  }
  database_.execute("BEGIN");
  return true;
}

void RecordingWriter::finish() {
  if (stop_reason_.empty()) stop_reason_ = recording::stop_reason::killed;
  set_property(recording::property::stop_reason, stop_reason_);
  const bool has_ended_as_asked =
      stop_reason_ == recording::stop_reason::exit || stop_reason_ == recording::stop_reason::window;
  if (has_ended_as_asked && !lacks_records_ && !lacks_arguments_)
    set_property(recording::property::status, recording::status::complete);
}

void RecordingWriter::add(const event::RangeBegin& range, Strings strings) {
  latest_ = std::max(latest_, range.time);
  ranges_.begin(range, strings);
}

void RecordingWriter::add(const event::OpBegin& op, Strings strings) {
  latest_ = std::max(latest_, op.time);
  ranges_.begin(op, strings.text);
}

void RecordingWriter::add(const event::Pause& pause, Strings /*strings*/) {
  ranges_.end_all(pause.time);
  for (auto& [handle, event] : events_) event.last_record.reset();  // it may be recorded again, unseen
}

void RecordingWriter::add(const event::RangeEnd& range, Strings /*strings*/) {
  latest_ = std::max(latest_, range.time);
  ranges_.end(range);
}

void RecordingWriter::add(const event::Step& step, Strings /*strings*/) {
  database_.prepare("INSERT INTO raw_steps VALUES (?, ?, ?)")
      .run(step.number, step.start, step.end - step.start);
}

void RecordingWriter::add(const event::Call& call, Strings strings) {
  latest_ = std::max(latest_, call.end);
  if (call.gives_gpu_work) ranges_.keep_only_gpu_ops();
  const auto [range, op] = call.is_late ? RangeTable::Surroundings() : ranges_.hold_call(call.thread);
  insert_call_.run(call.correlation, strings_.id_of(strings.text), call.thread, call.start,
                   call.end - call.start, range, op);
}

/// A wait is for the event's latest record at the time of the call.
void RecordingWriter::add(const event::Dependency& dependency, Strings /*strings*/) {
  RowId number;
  RowId awaited;
  if (dependency.event != 0) {
    CudaEvent& event =
        events_.try_emplace(dependency.event, CudaEvent{std::ssize(events_) + 1}).first->second;
    number = event.number;
    if (dependency.kind == recording::DependencyKind::event_record) {
      event.last_record = dependency.correlation;
    } else {
      awaited = event.last_record;
    }
  }
  insert_dependency_.run(dependency.correlation, static_cast<std::int64_t>(dependency.kind),
                         RowId(dependency.device), RowId(dependency.stream), number, awaited,
                         std::int64_t{dependency.is_captured});
}

void RecordingWriter::add(const event::GraphEdge& edge, Strings /*strings*/) {
  insert_edge_.run(static_cast<std::int64_t>(edge.from), static_cast<std::int64_t>(edge.to));
}

void RecordingWriter::add(const event::Overhead& overhead, Strings strings) {
  insert_overhead_.run(strings_.id_of(strings.text), overhead.start, overhead.end - overhead.start,
                       unless_zero(overhead.correlation));
}

void RecordingWriter::add(const event::Allocation& allocation, Strings /*strings*/) {
  const auto [range, op] = ranges_.hold_call(allocation.thread);
  insert_allocation_.run(allocation.time, allocation.thread, RowId(allocation.device),
                         static_cast<std::int64_t>(allocation.address), allocation.bytes,
                         allocation.allocated, only_if(allocation.device.has_value(), allocation.reserved),
                         range, op);
}

void RecordingWriter::add(const event::Activity& launch, Strings strings) {
  const bool is_kernel = launch.kind == LaunchKind::kernel;
  const auto of_kernel = [&](std::int64_t value) { return only_if(is_kernel, value); };
  insert_launch_.run(++launches_, static_cast<std::int64_t>(launch.kind), strings_.id_of(strings.text),
                     unless_zero(launch.start), duration_of(launch), launch.device, launch.stream,
                     unless_zero(launch.correlation), unless_zero(launch.graph),
                     unless_zero(static_cast<std::int64_t>(launch.graph_node)), unless_zero(launch.capture),
                     only_if(!is_kernel, launch.bytes), of_kernel(launch.grid[0]), of_kernel(launch.grid[1]),
                     of_kernel(launch.grid[2]), of_kernel(launch.block[0]), of_kernel(launch.block[1]),
                     of_kernel(launch.block[2]), of_kernel(launch.registers), of_kernel(launch.bytes),
                     strings_.id_of(strings.detail));
}

void RecordingWriter::add(const event::Device& device, Strings strings) {
  database_.prepare("INSERT OR REPLACE INTO raw_devices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .run(device.id, valid_utf8(strings.text), device.major, device.minor,
           unless_zero(device.multiprocessors), unless_zero(device.clock_hz),
           unless_zero(device.memory_bytes), unless_zero(device.memory_bytes_per_s),
           unless_zero(device.warp_size), unless_zero(device.max_threads), unless_zero(device.max_blocks),
           unless_zero(device.registers), unless_zero(device.shared_bytes));
}

void RecordingWriter::add(const event::Problem& problem, Strings strings) {
  lacks_records_ = true;
  count_problem_.run(strings.text, problem.count, valid_utf8(strings.detail));
}

void RecordingWriter::add(const event::Finish& finish, Strings strings) {
  stop_reason_ = strings.text;
  ranges_.end_all(finish.time);
}

}  // namespace kprof::record
