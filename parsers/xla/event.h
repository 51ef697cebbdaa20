#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "parsers/trace_builder.h"
#include "parsers/whole_number.h"

// XLA's profiler has a plane for the host and for each device, with a line of events for each thread or
// stream. Planes and events carry stats, which are named values. Its JSON trace has the same in other words.

namespace kprof::xla {

/// All that kprof reads. No other stat leaves the file.
enum class Stat : std::uint8_t {
  correlation_id,
  hlo_op,
  hlo_module,
  program_id,
  name,
  kernel_details,
  memcpy_details,
  memset_details,
  cuda_graph_id,
  cuda_graph_node_id,
  cuda_graph_exec_id,
  step_num,
  allocator_name,
  bytes_allocated,
  allocation_bytes,
  addr,
  // Of planes.
  device_vendor,
  gpu_device_name,
  compute_cap_major,
  compute_cap_minor,
  core_count,
  clock_rate,
  memory_bandwidth,
  memory_size,
  process_id,
  profile_start_time,
  hlo_proto,
};

// clang-format off
inline constexpr auto stat_names = std::to_array<std::string_view>({
    "correlation_id", "hlo_op", "hlo_module", "program_id", "name", "kernel_details", "memcpy_details",
    "memset_details", "cuda_graph_id", "cuda_graph_node_id", "cuda_graph_exec_id", "step_num",
    "allocator_name", "bytes_allocated", "allocation_bytes", "addr", "device_vendor", "gpu_device_name",
    "compute_cap_major", "compute_cap_minor", "core_count", "clock_rate", "memory_bandwidth", "memory_size",
    "process_id", "profile_start_time", "Hlo Proto"});
// clang-format on
static_assert(stat_names.size() == static_cast<std::size_t>(Stat::hlo_proto) + 1);

inline std::optional<Stat> stat_named(std::string_view name) {
  const auto* const found = std::ranges::find(stat_names, name);
  return found == stat_names.end() ? std::nullopt : std::optional(Stat(found - stat_names.begin()));
}

/// Its texts borrow from the file.
class Stats {
 public:
  struct Value {
    std::string_view text;
    std::int64_t integer = absent;
  };

  void set(Stat stat, Value value) { values_[static_cast<std::size_t>(stat)] = value; }

  std::string_view text(Stat stat) const { return values_[static_cast<std::size_t>(stat)].text; }
  /// The JSON trace has its numbers as text.
  std::int64_t integer(Stat stat) const {
    const auto& [text, integer] = values_[static_cast<std::size_t>(stat)];
    return std::max<std::int64_t>(text.empty() ? integer : parse_whole_number(text).value_or(absent), absent);
  }

 private:
  std::array<Value, stat_names.size()> values_;
};

struct Plane {
  enum class Kind : std::uint8_t { other, host, gpu, tpu };

  Kind kind = Kind::other;
  std::int64_t device = absent;
};

/// Names are like "/device:GPU:3". Some tools put the host's name in front.
inline Plane plane_named(std::string_view name) {
  name.remove_prefix(std::min(name.find('/'), name.size()));
  if (name.starts_with("/host:CPU")) return {Plane::Kind::host};
  if (name.starts_with("/device:TPU:")) return {Plane::Kind::tpu};
  if (!consume_prefix(name, "/device:GPU:")) return {};
  return {Plane::Kind::gpu, parse_number<std::int32_t>(name.substr(0, name.find(' '))).value_or(0)};
}

struct Line {
  Plane plane;
  std::int64_t id = 0;
  std::string_view name;
};

struct Event {
  std::string_view name;
  Timing timing;
  Stats stats;
};

}  // namespace kprof::xla
