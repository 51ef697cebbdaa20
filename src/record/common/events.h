#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "record/common/clock.h"
#include "record/common/settings.h"
#include "trace/recording_schema.h"

// What libkprof.so tells its writer. Each event is a plain struct, followed by its `Strings`.
// The two programs are built together, so nothing here is a contract.

namespace kprof::record {

using RangeId = std::uint64_t;  ///< Zero for a range that is not recorded.
using ThreadId = std::int32_t;
using Correlation = std::int64_t;  ///< CUPTI's id of a call, widened so that it never wraps.

namespace event {

/// Text: a label or a marker. Detail: the NVTX domain.
struct RangeBegin {
  RangeId id;
  Nanoseconds time;
  ThreadId thread;
};

/// Text: the op, as op_encoding.h lays it out.
struct OpBegin {
  RangeId id;
  Nanoseconds time;
  std::int64_t sequence;  ///< Negative if it has none.
  ThreadId thread;
};

struct RangeEnd {
  RangeId id;
  Nanoseconds time;
  ThreadId thread;
};

/// Text and detail as for RangeBegin.
struct Mark {
  Nanoseconds time;
  ThreadId thread;
};

struct Step {
  std::int64_t number;
  Nanoseconds start;
  Nanoseconds end;
};

/// The window closed. Every open range ends here.
struct Pause {
  Nanoseconds time;
};

/// Text: the name of the CUDA function.
struct Call {
  Correlation correlation;
  Nanoseconds start;
  Nanoseconds end;
  ThreadId thread;
  bool gives_gpu_work;
  bool is_late;  ///< It is told long after, so the ranges that are open now are not around it.
};

/// Follows a call that records an event, or waits for something.
struct Dependency {
  Correlation correlation;
  std::uint64_t event;  ///< Its handle, or zero.
  std::optional<std::uint32_t> device;
  std::optional<std::uint32_t> stream;
  recording::DependencyKind kind;
  bool is_captured;
};

/// Between two nodes of an executable graph.
struct GraphEdge {
  std::uint64_t from;
  std::uint64_t to;
};

/// Text: what the driver was held up by.
struct Overhead {
  Nanoseconds start;
  Nanoseconds end;
  Correlation correlation;
};

/// By PyTorch's allocators. Its totals include it.
struct Allocation {
  Nanoseconds time;
  std::uint64_t address;
  std::int64_t bytes;  ///< Negative for a free.
  std::int64_t allocated;
  std::int64_t reserved;
  std::optional<std::uint32_t> device;  ///< None for the host.
  ThreadId thread;
};

/// A kernel, copy or memset that a GPU ran. Text: the name. Detail: what the scan of a kernel's code found.
struct Activity {
  recording::LaunchKind kind;
  Nanoseconds start;  ///< Zero, like `end`, when CUPTI could not tell.
  Nanoseconds end;
  Correlation correlation;
  Correlation capture;  ///< Zero unless this is a graph's node whose capture was seen.
  std::uint64_t graph_node;
  std::uint32_t graph;
  std::uint32_t device;
  std::uint32_t stream;
  std::array<std::int32_t, 3> grid;
  std::array<std::int32_t, 3> block;
  std::int32_t registers;
  std::int64_t bytes;  ///< Moved by a copy or memset; a kernel's shared memory.
};

/// Text: the name.
struct Device {
  std::int64_t id;
  std::int64_t major;
  std::int64_t minor;
  std::int64_t multiprocessors;
  std::int64_t clock_hz;
  std::int64_t memory_bytes;
  std::int64_t memory_bytes_per_s;
  std::int64_t warp_size;
  std::int64_t max_threads;
  std::int64_t max_blocks;
  std::int64_t registers;
  std::int64_t shared_bytes;
};

/// Text: the name. Detail: the value.
struct Property {};

/// Text: the name. Detail: the words of its first occurrence.
struct Problem {
  std::int64_t count;
};

/// The process has learnt its place in the job.
using Rank = record::Rank;

/// The last event. Text: why recording stopped.
struct Finish {
  Nanoseconds time;
};

/// The last event, in place of Finish: the file is not wanted.
struct Discard {};

}  // namespace event

using Event = std::variant<event::RangeBegin, event::OpBegin, event::RangeEnd, event::Mark, event::Step,
                           event::Pause, event::Call, event::Dependency, event::GraphEdge, event::Overhead,
                           event::Allocation, event::Activity, event::Rank, event::Device, event::Property,
                           event::Problem, event::Finish, event::Discard>;

struct Strings {
  std::string_view text;
  std::string_view detail;
  std::string_view collective;  ///< Of a range: JSON, as the view `collectives` reads it.
};

/// In the channel, this precedes the event and its strings.
struct EventHeader {
  static constexpr std::size_t max_string_bytes = 1 << 20;
  static constexpr std::size_t size_mask = 2 * max_string_bytes - 1;

  std::uint64_t type : 6;  ///< The position in `Event`.
  std::uint64_t text_size : 21;
  std::uint64_t detail_size : 21;
  std::uint64_t collective_size : 16;
};

template <typename Body>
std::string_view bytes_of(const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body>);
  return {reinterpret_cast<const char*>(&body), sizeof body};
}

template <typename Body>
Body take_from(std::string_view& bytes) {
  Body body{};
  bytes.copy(reinterpret_cast<char*>(&body), sizeof body);
  bytes.remove_prefix(sizeof body);
  return body;
}

/// Removes the first event from `bytes`, which holds whole events only, and calls `visit(event, strings)`.
template <typename Visit>
void take_event(std::string_view& bytes, Visit visit) {
  const auto header = take_from<EventHeader>(bytes);
  const auto take_string = [&](std::size_t size) {
    const std::string_view string = bytes.substr(0, size);
    bytes.remove_prefix(string.size());
    return string;
  };
  const auto take = [&]<typename Body>(std::type_identity<Body> /*type*/) {
    const auto body = take_from<Body>(bytes);
    visit(body, Strings{take_string(header.text_size), take_string(header.detail_size),
                        take_string(header.collective_size)});
  };
  [&]<std::size_t... Type>(std::index_sequence<Type...> /*types*/) {
    ((header.type == Type ? take(std::type_identity<std::variant_alternative_t<Type, Event>>()) : void()),
     ...);
  }(std::make_index_sequence<std::variant_size_v<Event>>());
}

}  // namespace kprof::record
