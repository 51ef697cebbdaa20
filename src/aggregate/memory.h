#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "aggregate/filter.h"
#include "analysis/memory/checkpoints.h"

namespace kprof {

/// What blocks are added up by.
struct Holder {
  MemoryKind kind = MemoryKind::before_trace;
  std::string module;
  std::string op;
  std::string source;
  KPROF_FIELDS(kind, module, op, source)

  auto operator<=>(const Holder&) const = default;
};

struct Held {
  Total bytes = 0;
  Total blocks = 0;
  KPROF_FIELDS(bytes, blocks)
};

using BytesByKind = std::array<Total, memory_kind_names.size()>;

/// A point of the curve.
struct MemoryLevel {
  Nanoseconds time = 0;  ///< Since the trace began.
  std::int64_t step = absent;
  std::int64_t reserved = absent;
  BytesByKind by_kind{};
  KPROF_FIELDS(time, step, reserved, by_kind)

  Total operator[](MemoryKind kind) const { return by_kind[static_cast<std::size_t>(kind)]; }
  Total allocated() const;
};

/// The peak, or an allocation that failed.
struct MemoryRequest {
  MemoryLevel level;
  Holder holder;
  ProgramStage stage = ProgramStage::unknown;
  Total bytes = 0;
  KPROF_FIELDS(level, holder, stage, bytes)
};

struct StepMemory {
  Total peak = 0;
  Total at_end = 0;
  std::int64_t reserved = absent;  ///< The most.
  bool trains = false;
  KPROF_FIELDS(peak, at_end, reserved, trains)

  void merge(const StepMemory& later);
};

/// What a snapshot found.
struct Segments {
  Total count = 0;
  Total reserved = 0;
  Total allocated = 0;
  Total largest_free_block = 0;
  KPROF_FIELDS(count, reserved, allocated, largest_free_block)
};

/// The memory of one device in one trace.
struct DeviceMemory {
  std::string file;
  std::optional<std::int64_t> rank;
  std::int64_t device = absent;  ///< Absent for the host.
  std::string model;
  std::int64_t capacity = 0;       ///< Zero if unknown.
  bool knows_before_trace = true;  ///< If not, the totals lack most of what was allocated before.
  bool has_clock = true;           ///< If not, times only count the events.

  MemoryRequest peak;  ///< The last, if several are as high.
  std::map<Holder, Held> at_peak;
  std::optional<Checkpoint> checkpoint;  ///< For the peak's step.
  std::int64_t most_reserved = absent;
  bool reserves_more = false;  ///< At some time in the trace.

  std::vector<MemoryLevel> curve;  ///< The lowest, highest and last points of some slices of time.
  std::map<std::int64_t, StepMemory> steps;
  std::map<Holder, Total> leaks;         ///< The bytes that are left at the end from many different steps.
  std::optional<MemoryRequest> failure;  ///< The last.
  Total later_allocations = 0;           ///< Since that, or since the start.
  std::optional<Segments> segments;
  KPROF_FIELDS(file, rank, device, model, capacity, knows_before_trace, has_clock, peak, at_peak, checkpoint,
               most_reserved, reserves_more, curve, steps, leaks, failure, later_allocations, segments)

  /// Takes in the next stretch.
  void merge(const DeviceMemory& later);
  /// A program can catch a failure and go on, as when it tries how large a batch can be.
  bool ran_out() const { return failure && later_allocations < 10; }
  /// What each step leaves behind. The last step of inference may end with its last op, and so is left out.
  std::map<std::int64_t, Total> step_ends() const;
  /// Bytes a step, if what is left at the steps' ends keeps rising.
  std::optional<Total> growth() const;
};

/// The part of a digest. It has the host only for a trace that allocates on no GPU.
struct Memory {
  std::vector<DeviceMemory> devices;
  std::map<AllocatorId, DeviceMemory> unfinished;

  /// Only the moments in steps, and on devices, that pass the filter count.
  void add(const Source& source, const Filter& filter);
  void finish(std::span<const Window> final_windows);
  void merge(const Memory& other);

  /// One that ran out, or else that with the highest peak. There must be a device.
  const DeviceMemory& fullest() const;
};

}  // namespace kprof
