#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/interval.h"

namespace kprof {

/// A kernel starts within this long of its launch, unless it waits for something on the device.
inline constexpr Nanoseconds launch_latency = 30'000;
/// A framework takes less than this from one launch to the next, even with stacks being recorded.
inline constexpr Nanoseconds longest_dispatch = 500'000;

/// What a device does at an instant. Where streams overlap, the first of these that applies decides.
enum class Use : std::uint8_t {
  compute,
  communication,
  copy,
  // It is idle, because the host...
  launch,  ///< cannot launch kernels as fast as they run,
  sync,    ///< has not yet come back from waiting for it,
  data,    ///< is loading data,
  host,    ///< or is busy with something else.
  other,   ///< The next work was already queued, or its launch is not in the trace.

  unknown,  ///< It may be running work whose records the trace has lost.
};

inline constexpr auto use_names = std::to_array<std::string_view>(
    {"compute", "communication", "copy", "launch", "sync", "data", "host", "other", "unknown"});

constexpr std::string_view name_of(Use use) { return use_names[static_cast<std::size_t>(use)]; }

/// Time by use. The parts do not overlap.
struct WallTime {
  std::array<Total, use_names.size()> parts{};

  Total& operator[](Use use) { return parts[static_cast<std::size_t>(use)]; }
  Total operator[](Use use) const { return parts[static_cast<std::size_t>(use)]; }
  Total busy() const { return (*this)[Use::compute] + (*this)[Use::communication] + (*this)[Use::copy]; }
  Total idle() const { return total() - busy() - (*this)[Use::unknown]; }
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

enum class Phase : std::uint8_t { none, train, eval, start_up, prefill, mixed, decode };

constexpr bool is_serving(Phase phase) { return phase >= Phase::prefill; }

inline constexpr auto phase_names =
    std::to_array<std::string_view>({"", "train", "eval", "start_up", "prefill", "mixed", "decode"});

constexpr std::string_view name_of(Phase phase) { return phase_names[static_cast<std::size_t>(phase)]; }

/// One step on one device, or there all of one phase that is in no step. A device's windows do not overlap.
struct Window {
  std::int64_t process = absent;
  std::int64_t device = absent;
  std::int64_t step = absent;
  Phase phase = Phase::none;
  bool is_margin = false;  ///< It has all that belongs to other stretches of a recording, and counts nowhere.
  bool is_continued = false;  ///< It is outside steps, and an earlier stretch had its beginning.
  bool is_warm_up = false;
  bool is_slow = false;     ///< It takes far longer than the median step.
  bool is_cut_off = false;  ///< The trace begins or ends within it.
  bool speculates = false;  ///< It tries several tokens for a request, of which an unknown number hold.
  /// Per-step figures rest on these: the whole steps after warm-up, less rare slow ones, or in a trace
  /// without steps all but start-up.
  bool is_steady = false;
  Total lost_launches = 0;

  Total length = 0;
  WallTime time;  ///< It adds up to `length`, except in a trace without GPU work, where it is all zeros.
  Total collectives = 0;
  Total collective_duration = 0;  ///< The time in which any of them runs, hidden or not.
  std::int64_t peak_allocated = absent;
  std::int64_t peak_reserved = absent;

  /// Its collectives after the first, cut into runs of about equal number: the time in each.
  std::vector<Total> rounds;
  static constexpr int most_rounds = 4;
  bool has_first_collective = false;  ///< The first of the whole trace on its device.
  bool has_host_collectives = false;  ///< Gloo's, which `time` does not show.

  std::optional<std::int64_t> prefill_tokens, decode_tokens;  ///< Of a serving step, if the trace tells them.
  /// Does the trace hold all of its work?
  bool is_whole() const { return !is_cut_off && lost_launches == 0 && time[Use::unknown] == 0; }
};

using WindowId = Id<Window>;
template <typename Item>
using ByWindow = ById<WindowId, Item>;

/// What it takes, besides its window, to judge a numbered step on one device.
struct DeviceStep {
  WindowId window = absent;
  Interval on_host{};     ///< With the pause before it.
  Nanoseconds start = 0;  ///< Without that.
  Nanoseconds start_on_device = 0;
  bool follows = false;  ///< It comes straight after the step before: no evaluation or wait for requests.
  bool compiles = false;
  bool updates = false;
  std::size_t launches = 0;
  std::vector<std::size_t> names;  ///< Hashes of their names, for the first and last two steps only.
};

/// By `Window::process`: when the host ended each numbered step, margins included, and `DeviceStep::follows`.
using StepEnds = std::map<std::int64_t, std::map<Nanoseconds, bool>>;

/// Why a step is slow.
struct SlowStep {
  std::int64_t step = absent;
  Total length = 0;
  Total length_of_all = 0;   ///< Of all the steps on its device.
  std::optional<Use> cause;  ///< What grew most. Nothing in a trace without GPU work.
  Total excess = 0;          ///< Of that, over the median step's.
  std::string culprit;       ///< The range, op or line that has most of the excess, if one does.
};

/// What the host was doing while a device was idle.
struct Culprit {
  std::string culprit;  ///< An op, a range, an API call, or "cudaFree in checkpoint" outside any op.
  ApiCall::Kind call_kind = ApiCall::Kind::other;  ///< If it is an API call.
  std::string module;
  std::string source;
};

/// The idle time in one window that has one cause and one culprit.
struct Stall : Culprit {
  WindowId window = absent;
  Use cause = Use::other;
  Total duration = 0;
  Total gaps = 0;
  Total host_wait = 0;  ///< How long the host had waited in those syncs when the device ran dry.
};

}  // namespace kprof
