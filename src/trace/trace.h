#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/architecture.h"
#include "core/copy_kind.h"
#include "core/device_resources.h"
#include "core/diagnostics.h"
#include "core/id.h"
#include "core/op_call.h"
#include "core/string_pool.h"

namespace kprof {

using Nanoseconds = std::int64_t;

/// Times and durations stay within this (146 years), so the sum or difference of two cannot overflow.
inline constexpr Nanoseconds max_time = INT64_MAX / 2;

// Records refer to each other by their positions in the Trace's lists.
using ThreadId = Id<struct Thread>;
using DeviceId = Id<struct Device>;
using SpanId = Id<struct Span>;
using ApiCallId = Id<struct ApiCall>;
using LaunchId = Id<struct Activity>;
using GeometryId = Id<struct Geometry>;
using ArgumentsId = Id<Arguments>;
using MeasurementId = Id<struct Measurement>;
using CallerId = Id<struct Caller>;

template <typename Item>
using BySpan = ById<SpanId, Item>;
template <typename Item>
using ByLaunch = ById<LaunchId, Item>;

struct Thread {
  // The processes of what the analysis copies from other files: the calls that graphs were captured from, and
  // calls that are only taken to be like those.
  static constexpr std::int64_t capture_process = -2, stand_in_process = -3;

  std::int64_t process = absent;
  std::int64_t id = absent;

  bool is_copied() const { return process == capture_process || process == stand_in_process; }
  friend std::strong_ordering operator<=>(const Thread&, const Thread&) = default;
};

struct Device {
  std::int64_t id = 0;
  std::int64_t process = absent;  ///< Processes can number devices differently. Absent: the id holds for all.
  std::string name;
  Architecture architecture;
  DeviceResources resources;
};

/// A named time on a host thread.
struct Span {
  enum class Kind : std::uint8_t {
    op,      ///< A framework op or an autograd node.
    range,   ///< A label that the user or the training loop put around ops.
    module,  ///< A call of a module, named by its whole path: "GPT.blocks.0.mlp".
    frame,   ///< Part of the user's code, named "file:line".
  };

  Nanoseconds start = 0;
  Nanoseconds end = 0;
  std::int64_t external_id = absent;  ///< The PyTorch profiler's id of this span.
  std::int64_t sequence = absent;     ///< Autograd's number, shared by a forward op and its backward node.
  StringId name{};
  ArgumentsId arguments = absent;
  ThreadId thread{0};
  /// Autograd's number for the thread that ran the forward op. Sequence numbers count per such thread.
  std::int16_t forward_thread = absent;
  Kind kind = Kind::op;
};

struct Geometry {
  using Extent = std::array<std::uint32_t, 3>;  ///< Zeros when unknown.

  Extent grid{};
  Extent block{};
  std::int32_t registers = absent;     ///< Per thread.
  std::int32_t shared_bytes = absent;  ///< Per block, static plus dynamic.
};

/// A call of the CUDA or HIP runtime or driver.
struct ApiCall {
  enum class Kind : std::uint8_t {
    other,
    launch,             ///< Of a kernel.
    launch_by_threads,  ///< The same by one of HIP's calls that count the grid in threads, not in blocks.
    graph_launch,
    begin_capture,
    end_capture,
    async_copy,
    allocation,   ///< Or a free that is queued on a stream.
    stream_wait,  ///< It makes a stream wait for an event.
    // These wait for the device.
    copy,
    free,
    stream_sync,  ///< Or a sync with something that is not listed.
    event_sync,
    device_sync,
  };

  Nanoseconds start = 0;
  Nanoseconds end = 0;
  std::int64_t correlation = absent;  ///< Shared with what it launched. Unique only per process.
  std::int64_t external_id = absent;  ///< Claims to name the op that made the call. Often wrong.
  StringId name{};
  StringId kernel{};  ///< Of a launch that may be captured, where the profiler tells it.
  ThreadId thread{0};
  GeometryId geometry = absent;  ///< On AMD the call, not the kernel, may carry it.
  Kind kind = Kind::other;
  bool is_captured = false;  ///< A graph replays its launch, perhaps only outside this excerpt.

  bool launches_kernel() const { return kind == Kind::launch || kind == Kind::launch_by_threads; }
  bool launches_graph() const { return kind == Kind::graph_launch; }
  bool is_copy() const { return kind == Kind::copy || kind == Kind::async_copy; }
  bool always_waits() const { return kind >= Kind::copy; }
};

/// What the GPU's counters measured of one kernel. Absent: not collected.
struct Measurement {
  std::int64_t scalar_flops = absent;  ///< Outside the tensor cores.
  std::int64_t tensor_flops = absent;
  std::int64_t tensor_instructions = absent;
  std::int64_t dram_bytes = absent;  ///< Read and written.
};

/// A piece of work that gets a row in the report.
struct Activity {
  enum class Kind : std::uint8_t {
    kernel,
    memcpy,
    memset,
    graph,  ///< A whole graph replay whose kernels were not traced one by one.
    host,   ///< An op's own time on the CPU. Analysis makes these for a trace without GPU work.
  };

  std::optional<Nanoseconds> start;
  Nanoseconds duration = 0;
  std::int64_t correlation = absent;
  std::int64_t external_id = absent;
  std::int64_t process = absent;
  std::int64_t device = absent;
  std::int64_t stream = absent;
  std::int64_t bytes = absent;  ///< The size of a copy or memset.
  std::int64_t graph = absent;
  std::int64_t graph_node = absent;  ///< The same in every replay.
  Geometry geometry;
  StringId name{};
  ApiCallId capture = absent;  ///< For a graph's node, the API call that put it into the graph.
  Kind kind = Kind::kernel;
  CopyKind copy;
  bool in_graph = false;
  std::optional<bool> has_matrix_instructions;  ///< From a scan of its machine code.
  ArgumentsId arguments = absent;  ///< A collective's kernel may state its message and its group.
  MeasurementId measurement = absent;

  // Readers leave these to the analysis.
  ApiCallId record = absent;  ///< The call that launched it.
  SpanId span = absent;       ///< What a host row is the time of.

  bool is_transfer() const { return kind == Kind::memcpy || kind == Kind::memset; }
};

constexpr std::string_view name_of(Activity::Kind kind) {
  return std::array{"kernel", "memcpy", "memset", "graph", "host"}[static_cast<std::size_t>(kind)];
}

/// What a call waits for, or makes a stream wait for, where the profiler tells. The call's kind says which.
struct Dependency {
  std::int64_t correlation = absent;  ///< Of the call.
  std::int64_t process = absent;
  std::int64_t stream = absent;  ///< That waits, or that the host waits for.
  // For a wait on an event: the call that recorded it, and on which stream.
  std::int64_t record = absent;
  std::int64_t record_stream = absent;
  bool found_queue_full = false;  ///< The call is a launch that waited for room.
};

/// In a CUDA graph, one node starts only after another. Either may be a node without work.
struct GraphEdge {
  std::int64_t earlier = absent;
  std::int64_t later = absent;
};

/// The part of a program's run that asks for memory.
enum class ProgramStage : std::uint8_t { unknown, set_up, forward, backward, recompute, update };

/// Who asked for a block, or freed it, in a file that has call stacks instead of spans.
struct Caller {
  StringId op{};
  StringId module{};
  StringId source{};
  ProgramStage stage = ProgramStage::unknown;

  friend std::strong_ordering operator<=>(const Caller&, const Caller&) = default;
};

/// The framework's allocator gave out a block, took one back, or failed to find one.
struct MemoryEvent {
  Nanoseconds time = 0;
  std::int64_t device = absent;  ///< Absent for the host.
  // Its totals just afterwards.
  std::int64_t allocated = 0;
  std::int64_t reserved = absent;

  std::int64_t address = absent;  ///< Absent if only the totals are known.
  std::int64_t bytes = 0;         ///< Negative for a free.
  ThreadId thread = absent;
  CallerId caller = absent;
  bool has_failed = false;
};

/// What a device's allocator held when a snapshot of it was taken.
struct AllocatorState {
  std::int64_t device = 0;
  std::int64_t segments = 0;
  std::int64_t reserved = 0;
  std::int64_t allocated = 0;
  std::int64_t largest_free_block = 0;
};

/// What the rest of a long recording is like, for a trace that has only part of it.
struct Excerpt {
  Nanoseconds end = max_time;  ///< It has nothing that the host began after this.
  bool has_gpu_work = false;
  bool has_step_marks = false;
  bool has_profiler_steps = false;
  bool has_updates = false;
  bool has_backward = false;
  std::string main_module;   ///< The one that takes the most time, if only modules can tell the steps.
  bool is_too_long = false;  ///< It must be cut, even if not between two steps.
};

/// What a profiler recorded, whatever its format. Readers may leave its lists in any order.
struct Trace {
  std::string_view format;  ///< For people: "PyTorch profiler".
  std::optional<std::int64_t> rank;
  std::int64_t world_size = 0;        ///< Zero if unknown.
  bool has_no_subgroups = false;      ///< Each process group is known to have one rank, or all.
  std::optional<Nanoseconds> origin;  ///< When the first event began.
  Vendor vendor = Vendor::unknown;    ///< Known even when `devices` is empty.
  bool needs_nvtx_markers = false;    ///< The format knows of ops only what the program marks.
  bool counts_its_losses = false;     ///< Its diagnostics tell if any kernel is missing.
  std::optional<Excerpt> excerpt;

  Nanoseconds epoch = 0;                     ///< The Unix time at which its clock read 0, if the file tells.
  std::optional<Nanoseconds> command_start;  ///< Shared by the recordings that one command made on one host.

  ById<DeviceId, Device> devices;
  ById<ThreadId, Thread> threads;
  BySpan<Span> spans;
  ById<ApiCallId, ApiCall> api_calls;
  ByLaunch<Activity> activities;
  ById<GeometryId, Geometry> geometries;
  std::vector<Dependency> dependencies;
  std::vector<GraphEdge> graph_edges;
  ById<MeasurementId, Measurement> measurements;
  std::vector<MemoryEvent> memory;
  ById<CallerId, Caller> callers;
  std::vector<AllocatorState> allocator_states;
  ById<ArgumentsId, Arguments, std::deque<Arguments>> arguments;  ///< Each distinct list once.
  StringPool strings;
  Diagnostics diagnostics;

  bool goes_on() const { return excerpt && excerpt->end < max_time; }
  bool has_gpu_work() const { return !activities.empty() || (excerpt && excerpt->has_gpu_work); }
  std::string_view name_of(SpanId span) const { return strings[spans[span].name]; }
  std::int64_t process_of(ThreadId thread) const {
    return thread == absent ? absent : threads[thread].process;
  }
  const ApiCall* record_of(const Activity& activity) const {
    return activity.record == absent ? nullptr : &api_calls[activity.record];
  }
  OpCall op_call(const Span& span) const {
    return {strings[span.name], span.arguments == absent ? nullptr : &arguments[span.arguments]};
  }
};

}  // namespace kprof
