#include "parsers/rocm/importer.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/error.h"
#include "core/text.h"
#include "parsers/rocm/names.h"
#include "trace/grid.h"

namespace kprof {
namespace {

/// The analysis does this for the calls that ask for their grid in threads, as in every AMD trace.
void count_grids_in_blocks(Trace& trace) {
  std::unordered_set<std::int64_t> asked_in_threads;
  for (const ApiCall& call : trace.api_calls) {
    if (call.kind == ApiCall::Kind::launch_by_threads) asked_in_threads.insert(call.correlation);
  }
  for (Activity& activity : trace.activities) {
    if (activity.correlation == absent || !asked_in_threads.contains(activity.correlation))
      count_grid_in_blocks(activity.geometry);
  }
}

std::int32_t small_or(std::optional<std::int64_t> number, std::int32_t otherwise) {
  return number >= 0 && number <= INT32_MAX ? static_cast<std::int32_t>(*number) : otherwise;
}

}  // namespace

Device device_of_agent(std::int64_t gpu_index, std::string_view product_name, const FieldLookup& field) {
  const auto figure = [&](std::string_view name) { return small_or(field(name), 0); };
  const int target = figure("gfx_target_version");  // 90402 for gfx942
  return {.id = gpu_index,
          .name = valid_utf8(product_name),
          .architecture = {Vendor::amd, target / 10'000 % 100, target / 100 % 100},
          .resources = {.multiprocessors = figure("cu_count"),
                        .clock_hz = figure("max_engine_clk_fcompute") * std::int64_t{1'000'000},
                        .warp_size = figure("wave_front_size")}};
}

Geometry geometry_of_dispatch(const std::array<std::optional<std::int64_t>, 7>& sizes) {
  const auto axis = [&](std::size_t position) {
    const std::int64_t size = sizes[position].value_or(0);
    return std::in_range<std::uint32_t>(size) ? static_cast<std::uint32_t>(size) : 0;
  };
  return {.grid = {axis(0), axis(1), axis(2)},
          .block = {axis(3), axis(4), axis(5)},
          .shared_bytes = small_or(sizes[6], absent)};
}

void check_process_count(std::size_t count) {
  constexpr std::size_t most = 1024;
  if (count > most) throw FileError("it holds more processes than the limit of {}", most);
}

RocprofImporter::RocprofImporter(std::string_view format) : builder_(format) {
  builder_.trace().vendor = Vendor::amd;
}

void RocprofImporter::add_gpu(std::int64_t agent, const Device& device) {
  if (device.id >= 0 && devices_.emplace(agent, device.id).second) builder_.trace().devices.push_back(device);
}

std::int64_t RocprofImporter::device_of(std::int64_t agent) const {
  if (devices_.empty()) return agent;
  const auto found = devices_.find(agent);
  return found == devices_.end() ? absent : found->second;
}

void RocprofImporter::add(const DispatchRecord& dispatch, std::string_view kernel) {
  queues_.push_back(dispatch.queue);
  builder_.add(Activity{.correlation = dispatch.correlation,
                        .device = device_of(dispatch.agent),
                        .stream = dispatch.stream,
                        .geometry = dispatch.geometry,
                        .name = builder_.kernel_name(without_descriptor_suffix(kernel))},
               dispatch.timing);
}

void RocprofImporter::add(const CopyRecord& copy, std::string_view operation) {
  std::string_view name = copy_name(operation);
  const std::int64_t source = device_of(copy.source_agent);
  const std::int64_t destination = device_of(copy.destination_agent);
  if (name == "Memcpy DtoD" && source != destination && std::min(source, destination) != absent)
    name = "Memcpy PtoP";
  queues_.push_back(absent);
  builder_.add(Activity{.correlation = copy.correlation,
                        .device = name == "Memcpy HtoD" || source == absent ? destination : source,
                        .stream = copy.stream,
                        .bytes = copy.bytes,
                        .name = builder_.name(name),
                        .kind = Activity::Kind::memcpy},
               copy.timing);
}

void RocprofImporter::add(const HostRecord& record, std::string_view domain, std::string_view text) {
  if (domain.starts_with("HIP_RUNTIME_API")) {
    builder_.add(ApiCall{.correlation = record.correlation,
                         .name = builder_.name(text),
                         .thread = builder_.thread(record.thread)},
                 record.timing);
  } else if (domain.starts_with("HSA_") && is_possible(record.timing.start)) {
    hsa_calls_[record.correlation] = {builder_.thread(record.thread), *record.timing.start};
  } else if (domain.starts_with("MARKER_CORE") && record.timing.duration != 0 && !text.starts_with("roctx")) {
    // A range that one thread may begin and another end can have none. The main thread has the process's id.
    const auto [process, thread] = record.thread;
    markers_.add_range(text, builder_.thread({process, thread == 0 ? process : thread}), record.timing);
  }
}

/// GPU work gets the id of the innermost call that is traced, which may be HSA's within HIP's.
void RocprofImporter::link_to_hip_calls() {
  if (hsa_calls_.empty()) return;
  Trace& trace = builder_.trace();
  std::map<std::pair<ThreadId, Nanoseconds>, const ApiCall*, std::greater<>> latest_first;
  for (const ApiCall& call : trace.api_calls) latest_first[{call.thread, call.start}] = &call;
  for (Activity& activity : trace.activities) {
    const auto inner = hsa_calls_.find(activity.correlation);
    if (inner == hsa_calls_.end()) continue;
    const auto [thread, start] = inner->second;
    const auto outer = latest_first.lower_bound(std::pair(thread, start));
    if (outer != latest_first.end() && outer->second->thread == thread && start <= outer->second->end)
      activity.correlation = outer->second->correlation;
  }
}

/// Where the profiler does not know HIP's streams, it writes none, or 0 for all. The hardware queues then
/// tell best what ran in turn.
void RocprofImporter::choose_streams() {
  ByLaunch<Activity>& activities = builder_.trace().activities;
  if (std::ranges::any_of(activities, [](const Activity& each) { return each.stream > 0; })) return;
  std::set<std::int64_t> queues(queues_.begin(), queues_.end());
  queues.erase(absent);
  for (const LaunchId i : activities.ids()) {
    if (queues.size() > 1 || activities[i].stream == absent) activities[i].stream = queues_[i];
  }
}

Trace RocprofImporter::finish(const Diagnostics& damage) && {
  link_to_hip_calls();
  choose_streams();
  markers_.finish();
  builder_.trace().diagnostics.merge(damage);
  Trace trace = std::move(builder_).finish();
  count_grids_in_blocks(trace);
  return trace;
}

}  // namespace kprof
