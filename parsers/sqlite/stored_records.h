#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "trace/trace.h"

// The rows of the tables in which an export stores its trace.

namespace kprof::stored {

// Each of these shows a record's fields to `field`, with their columns' names, for writing and for reading.
// Neither the names nor the numbers of the enums may change.

void describe(auto& field, std::string_view name, Geometry::Extent& extent) {
  for (std::size_t axis = 0; axis < extent.size(); ++axis)
    field(std::string(name) + "xyz"[axis], extent[axis]);
}

void describe(auto& field, Geometry& geometry) {
  describe(field, "grid_", geometry.grid);
  describe(field, "block_", geometry.block);
  field("registers", geometry.registers)("shared_bytes", geometry.shared_bytes);
}

void describe(auto& field, Thread& thread) { field("process", thread.process)("thread", thread.id); }

void describe(auto& field, Device& device) {
  field("device", device.id)("process", device.process)("name", device.name);
  auto& [vendor, major, minor] = device.architecture;
  field("vendor", vendor)("major", major)("minor", minor);
  DeviceResources& r = device.resources;
  field("multiprocessors", r.multiprocessors)("clock_hz", r.clock_hz);
  field("memory_bytes_per_s", r.memory_bytes_per_s)("memory_bytes", r.memory_bytes);
  field("warp_size", r.warp_size)("max_threads", r.max_threads)("max_blocks", r.max_blocks);
  field("registers", r.registers)("shared_bytes", r.shared_bytes);
}

void describe(auto& field, Span& span) {
  field("kind", span.kind)("name", span.name)("thread", span.thread)("start_ns", span.start);
  field("end_ns", span.end)("arguments", span.arguments)("external_id", span.external_id);
  field("sequence", span.sequence)("forward_thread", span.forward_thread);
}

void describe(auto& field, ApiCall& call) {
  field("name", call.name)("thread", call.thread)("start_ns", call.start)("end_ns", call.end);
  field("correlation", call.correlation)("external_id", call.external_id)("geometry", call.geometry);
  bool launches_graph = call.launches_graph();  // other kinds follow from the name
  field("launches_graph", launches_graph);
  if (launches_graph) call.kind = ApiCall::Kind::graph_launch;
}

void describe(auto& field, Activity& a) {
  field("kind", a.kind)("name", a.name)("start_ns", a.start)("duration_ns", a.duration);
  field("correlation", a.correlation)("external_id", a.external_id)("process", a.process);
  field("device", a.device)("stream", a.stream)("bytes", a.bytes);
  field("graph", a.graph)("graph_node", a.graph_node)("capture", a.capture)("in_graph", a.in_graph);
  field("has_matrix_instructions", a.has_matrix_instructions)("arguments", a.arguments);
  describe(field, a.geometry);
}

void describe(auto& field, Dependency& d) {
  field("correlation", d.correlation)("process", d.process)("stream", d.stream)("record", d.record);
  field("record_stream", d.record_stream)("found_queue_full", d.found_queue_full);
}

void describe(auto& field, GraphEdge& edge) { field("earlier", edge.earlier)("later", edge.later); }

void describe(auto& field, MemoryEvent& e) {
  field("time_ns", e.time)("device", e.device)("allocated", e.allocated)("reserved", e.reserved);
  field("address", e.address)("bytes", e.bytes)("thread", e.thread)("caller", e.caller);
  field("has_failed", e.has_failed);
}

void describe(auto& field, Caller& c) {
  field("op", c.op)("module", c.module)("source", c.source)("stage", c.stage);
}

void describe(auto& field, AllocatorState& s) {
  field("device", s.device)("segments", s.segments)("reserved", s.reserved)("allocated", s.allocated);
  field("largest_free_block", s.largest_free_block);
}

/// Counters are joined after the activities have been stored, so a row names its kernel by what is unique to
/// it.
struct MeasuredKernel {
  std::tuple<std::int64_t, std::int64_t, std::int64_t, std::optional<Nanoseconds>> kernel;
  Measurement measurement;

  static auto key_of(const Activity& a) { return std::tuple(a.correlation, a.device, a.stream, a.start); }
};

void describe(auto& field, MeasuredKernel& row) {
  auto& [correlation, device, stream, start] = row.kernel;
  field("correlation", correlation)("device", device)("stream", stream)("start_ns", start);
  Measurement& m = row.measurement;
  field("scalar_flops", m.scalar_flops)("tensor_flops", m.tensor_flops);
  field("tensor_instructions", m.tensor_instructions)("dram_bytes", m.dram_bytes);
}

struct Header {
  std::string format;
  std::optional<std::int64_t> rank;
  std::int64_t world_size = 0;
  std::optional<Nanoseconds> origin;
  Vendor vendor = Vendor::unknown;
  bool needs_nvtx_markers = false;
  Nanoseconds epoch = 0;
  std::optional<Nanoseconds> command_start;
};

void describe(auto& field, Header& header) {
  field("format", header.format)("rank", header.rank)("world_size", header.world_size);
  field("origin_ns", header.origin)("vendor", header.vendor)("needs_nvtx_markers", header.needs_nvtx_markers);
  field("epoch_ns", header.epoch)("command_start_ns", header.command_start);
}

struct Tally {
  std::string counter;
  std::int64_t count = 0;
  std::string detail;
};

void describe(auto& field, Tally& tally) {
  field("counter", tally.counter)("count", tally.count)("detail", tally.detail);
}

void describe(auto& field, std::string& text) { field("value", text); }

}  // namespace kprof::stored
