#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "trace/trace.h"

namespace kprof {

/// What a device does at an instant. Where streams overlap, the first of these that applies decides.
enum class Use : std::uint8_t {
  compute,
  communication,
  copy,
  // It is idle, because the host...
  launch,  ///< cannot launch kernels as fast as they run,
  sync,    ///< stopped to wait for it, and so let its queue run dry,
  data,    ///< is loading data,
  host,    ///< or is busy with something else.
  other,   ///< The next work was already queued, or its launch is not in the trace.
};

inline constexpr auto use_names = std::to_array<std::string_view>(
    {"compute", "communication", "copy", "launch", "sync", "data", "host", "other"});

constexpr std::string_view name_of(Use use) { return use_names[static_cast<std::size_t>(use)]; }

/// Time by use. The parts do not overlap.
struct WallTime {
  std::array<Total, use_names.size()> parts{};

  Total& operator[](Use use) { return parts[static_cast<std::size_t>(use)]; }
  Total operator[](Use use) const { return parts[static_cast<std::size_t>(use)]; }
  Total busy() const { return (*this)[Use::compute] + (*this)[Use::communication] + (*this)[Use::copy]; }
  Total idle() const { return total() - busy(); }
  Total total() const {
    Total sum = 0;
    for (const Total part : parts) sum += part;
    return sum;
  }
  WallTime& operator+=(const WallTime& other) {
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] += other.parts[i];
    return *this;
  }
};

/// One step on one device, or there all that is in no step. A device's windows do not overlap.
struct Window {
  std::int64_t process = absent;
  std::int64_t device = absent;
  std::int64_t step = absent;
  bool is_warm_up = false;
  /// Per-step figures rest on these: the steps after warm-up, or all of a trace that marks none.
  bool is_steady = false;

  Total length = 0;
  WallTime time;  ///< It adds up to `length`, except in a trace without GPU work, where it is all zeros.
  Total collectives = 0;
  Total collective_duration = 0;  ///< Hidden or not.
  std::int64_t peak_allocated = absent;
  std::int64_t peak_reserved = absent;
};

/// The idle time in one window that has one cause and one culprit.
struct Stall {
  Index window = absent;
  Use cause = Use::other;
  StringId culprit{};  ///< An op, a range or an API call.
  StringId module{};
  StringId source{};
  Total duration = 0;
  Total gaps = 0;
};

}  // namespace kprof
