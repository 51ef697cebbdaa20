#include "parsers/xla/importer.h"

#include <fmt/core.h>

#include "core/error.h"
#include "core/lists.h"

namespace kprof::xla {
namespace {

/// The value of "grid:" in "regs:32 grid:8,1,1 block:128,1,1".
std::string_view detail(std::string_view details, std::string_view key) {
  while (!details.empty()) {
    std::string_view word = details.substr(0, details.find_first_of(" \n"));
    details.remove_prefix(std::min(word.size() + 1, details.size()));
    if (consume_prefix(word, key)) return word;
  }
  return {};
}

Geometry geometry_of(std::string_view details) {
  const auto extent = [&](std::string_view key) {
    Geometry::Extent sizes{};
    const std::vector<std::string_view> parts = split(detail(details, key), ',');
    for (std::size_t i = 0; i < sizes.size() && parts.size() == sizes.size(); ++i)
      sizes[i] = parse_number<std::uint32_t>(parts[i]).value_or(0);
    return sizes;
  };
  const auto number = [&](std::string_view key) { return parse_number<std::uint32_t>(detail(details, key)); };
  constexpr std::uint64_t most = INT32_MAX;
  Geometry geometry{extent("grid:"), extent("block:")};
  if (const auto registers = number("regs:"); registers > 0 && registers < most)
    geometry.registers = static_cast<std::int32_t>(*registers);
  if (const auto fixed = number("static_shared:") ? number("static_shared:") : number("group_mem:")) {
    const std::uint64_t shared = std::uint64_t{*fixed} + number("dynamic_shared:").value_or(0);
    if (shared < most) geometry.shared_bytes = static_cast<std::int32_t>(shared);
  }
  return geometry;
}

/// As other profilers spell it: "Memcpy HtoD (Pageable -> Device)" for "MemcpyH2D".
std::string name_of_copy(std::string_view name, std::string_view details) {
  if (name.size() != std::string_view("MemcpyH2D").size() || name[7] != '2') return std::string(name);
  std::string_view memory;
  if (equal_ignoring_case(detail(details, "kind_src:"), "pageable")) memory = " (Pageable -> Device)";
  if (equal_ignoring_case(detail(details, "kind_dst:"), "pageable")) memory = " (Device -> Pageable)";
  return fmt::format("Memcpy {}to{}{}", name[6], name[8], memory);
}

/// AMD's profiles say 0 where they do not know.
std::int64_t size_in(std::string_view details, std::string_view key) {
  const std::int64_t size = parse_number<std::int64_t>(detail(details, key)).value_or(0);
  return size > 0 ? size : absent;
}

Device device_of(std::int64_t id, const Stats& stats) {
  const auto figure = [&](Stat stat, std::int64_t most = INT64_MAX) {
    return std::clamp<std::int64_t>(stats.integer(stat), 0, most);
  };
  Vendor vendor = Vendor::unknown;
  if (equal_ignoring_case(stats.text(Stat::device_vendor), "nvidia")) vendor = Vendor::nvidia;
  if (equal_ignoring_case(stats.text(Stat::device_vendor), "amd")) vendor = Vendor::amd;
  return {.id = id,
          .name = valid_utf8(stats.text(Stat::gpu_device_name)),
          .architecture = {vendor, static_cast<int>(figure(Stat::compute_cap_major, 99)),
                           static_cast<int>(figure(Stat::compute_cap_minor, 99))},
          .resources = {.multiprocessors = figure(Stat::core_count),
                        .clock_hz = 1000 * figure(Stat::clock_rate, INT32_MAX),
                        // That of an MI300X is half the true one.
                        .memory_bytes_per_s = vendor == Vendor::nvidia ? figure(Stat::memory_bandwidth) : 0,
                        .memory_bytes = figure(Stat::memory_size)}};
}

/// Other lines of a GPU hold counters, or sum up its streams.
bool is_stream(const Line& line) { return line.name.empty() || line.name.starts_with("Stream #"); }

bool is_started_by_xla(const Line& thread) {
  return thread.name.starts_with("tf_") || thread.name.starts_with("py_xla_");
}

Vendor vendor_of(const Trace& trace) {
  if (!trace.devices.empty() && trace.devices.front().architecture.vendor != Vendor::unknown)
    return trace.devices.front().architecture.vendor;
  for (const ApiCall& call : trace.api_calls) {
    if (trace.strings[call.name].starts_with("hip")) return Vendor::amd;
    if (trace.strings[call.name].starts_with("cu")) return Vendor::nvidia;
  }
  return Vendor::unknown;
}

}  // namespace

void Importer::describe(Plane plane, const Stats& stats) {
  if (plane.kind == Plane::Kind::gpu) builder_.trace().devices.push_back(device_of(plane.device, stats));
  process_ = std::max(process_, stats.integer(Stat::process_id));
  profile_start_ = std::max(profile_start_, stats.integer(Stat::profile_start_time));
}

void Importer::add(const Line& line, const Event& event) {
  ran_on_tpu_ |= line.plane.kind == Plane::Kind::tpu;
  if (line.plane.kind == Plane::Kind::gpu && is_stream(line)) return add_activity(line, event);
  // Python's calls begin with a dollar sign. They have no folder to tell the user's from JAX's.
  if (line.plane.kind != Plane::Kind::host || event.name.empty() || event.name.starts_with('$')) return;
  if (event.stats.integer(Stat::correlation_id) != absent) return add_api_call(line, event);
  if (!event.stats.text(Stat::allocator_name).empty()) return add_allocation(line, event);
  add_host_event(line, event);
}

void Importer::add_activity(const Line& line, const Event& event) {
  const Stats& stats = event.stats;
  std::string_view name = event.name;
  if (name == "MemoryAlloc" || name == "MemoryFree" || name == "MemoryResidency") return;
  consume_suffix(name, ".kd");  // on AMD, the symbol of the kernel's descriptor
  Activity activity{.correlation = stats.integer(Stat::correlation_id),
                    .device = line.plane.device,
                    .stream = std::max<std::int64_t>(line.id, absent),
                    .graph = stats.integer(Stat::cuda_graph_id),
                    .graph_node = stats.integer(Stat::cuda_graph_node_id),
                    .geometry = geometry_of(stats.text(Stat::kernel_details))};
  activity.in_graph = activity.graph > 0;
  const std::string_view copy = stats.text(Stat::memcpy_details);
  activity.name = builder_.kernel_name(copy.empty() ? name : name_of_copy(name, copy));
  if (!copy.empty()) {
    activity.kind = Activity::Kind::memcpy;
    activity.bytes = size_in(copy, "size:");
  } else if (const std::string_view fill = stats.text(Stat::memset_details); !fill.empty()) {
    activity.kind = Activity::Kind::memset;
    activity.bytes = size_in(fill, "num_bytes:");
  } else if (stats.integer(Stat::cuda_graph_exec_id) != absent) {
    activity.kind = Activity::Kind::graph;
  }
  builder_.add(activity, event.timing);
  records_.launch_sites.push_back(site_of(event, name));
}

void Importer::add_api_call(const Line& line, const Event& event) {
  std::string_view name = event.name;
  if (name.starts_with("Memcpy"))
    name = detail(event.stats.text(Stat::memcpy_details), "async:") == "0" ? "cuMemcpy" : "cuMemcpyAsync";
  if (name.starts_with("cuGraph")) name = name.substr(0, name.find(' '));  // the graph's id follows
  builder_.add(ApiCall{.correlation = event.stats.integer(Stat::correlation_id),
                       .name = builder_.kernel_name(name),
                       .thread = thread_of(line)},
               event.timing);
}

/// A GPU's allocator has a name like "GPU_3_bfc".
void Importer::add_allocation(const Line& line, const Event& event) {
  std::string_view allocator = event.stats.text(Stat::allocator_name);
  if (!consume_prefix(allocator, "GPU_") || !consume_suffix(allocator, "_bfc")) return;
  const std::optional<std::uint16_t> device = parse_number<std::uint16_t>(allocator);
  const std::int64_t allocated = event.stats.integer(Stat::bytes_allocated);
  const std::int64_t size = std::max<std::int64_t>(event.stats.integer(Stat::allocation_bytes), 0);
  if (!device || allocated == absent || !is_possible(event.timing.start)) return;
  builder_.trace().memory.push_back({.time = *event.timing.start,
                                     .device = *device,
                                     .allocated = allocated,
                                     .address = event.stats.integer(Stat::addr),
                                     .bytes = event.name == "MemoryDeallocation" ? -size : size,
                                     .thread = thread_of(line)});
}

void Importer::add_host_event(const Line& line, const Event& event) {
  const auto [start, duration] = event.timing;
  if (!is_possible(start)) return note(Anomaly::missing_time);
  if (!is_possible(duration) || *duration < 0) return note(Anomaly::negative_duration);
  const std::int64_t step = event.stats.integer(Stat::step_num);
  records_.host_events.push_back({
      .start = *start,
      .end = std::min(*start + *duration, max_time),
      .name = step == absent ? records_.names.intern(event.name)
                             : records_.names.intern(fmt::format("step {}", step)),
      .thread = thread_of(line),
      .site = site_of(event, ""),
      .may_be_users = !is_started_by_xla(line),
  });
}

SiteId Importer::site_of(const Event& event, std::string_view kernel) {
  const auto id_of = [&](Stat stat) { return records_.names.intern(event.stats.text(stat)); };
  if (event.stats.text(Stat::hlo_op).empty() &&
      (kernel.empty() || event.stats.text(Stat::hlo_module).empty()))
    return absent;
  const Site site{id_of(Stat::hlo_module), event.stats.integer(Stat::program_id), id_of(Stat::hlo_op),
                  id_of(Stat::name), records_.names.intern(kernel)};
  return cached(records_.sites, site, [&] { return SiteId(records_.sites.size()); });
}

/// Some ids are hashes of 64 bits. The JSON trace has their lower halves.
ThreadId Importer::thread_of(const Line& line) {
  return builder_.thread({absent, static_cast<std::uint32_t>(line.id)});
}

Trace Importer::finish() && {
  Trace& trace = builder_.trace();
  if (ran_on_tpu_ && !trace.has_gpu_work())
    throw FileError(
        "it is XLA's profile of a TPU; kprof reads those of GPUs and CPUs, and XProf reads this one");
  // Python's main thread launches first, and has the id of its process.
  if (process_ == absent && !trace.api_calls.empty())
    process_ = trace.threads[std::ranges::min(trace.api_calls, {}, &ApiCall::start).thread].id;

  const Ops ops = find_ops(records_, builder_);
  (trace.has_gpu_work() ? add_gpu_calls : add_cpu_calls)(records_, ops, builder_);
  add_ranges(records_, builder_);

  for (Thread& thread : trace.threads) thread.process = thread.is_copied() ? thread.process : process_;
  std::ranges::stable_sort(trace.memory, {}, &MemoryEvent::time);
  trace.vendor = vendor_of(trace);
  // Old versions count from 1970, and new ones from the start of the profile.
  if (is_possible(profile_start_) && trace.origin < profile_start_ / 2) trace.epoch = profile_start_;
  return std::move(builder_).finish();
}

}  // namespace kprof::xla
