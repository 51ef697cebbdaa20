#pragma once

#include <compare>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "parsers/trace_builder.h"

// What the importer keeps until the whole file is read, and the passes that then finish the trace.

namespace kprof::xla {

/// What an event says of the instruction that it belongs to.
struct Site {
  StringId program{};
  std::int64_t program_id = absent;
  StringId instruction{};
  StringId op_name{};
  StringId kernel{};

  friend std::strong_ordering operator<=>(const Site&, const Site&) = default;
};
using SiteId = Id<Site>;

/// An event of the host that is no call of the GPU's API.
struct HostEvent {
  Nanoseconds start = 0;
  Nanoseconds end = 0;
  StringId name{};
  ThreadId thread{0};
  SiteId site = absent;
  bool may_be_users = false;  ///< XLA did not start its thread.
};

struct Records {
  StringPool names;  ///< Of sites and host events. The trace gets only those that it shows.
  std::map<Site, SiteId> sites;
  std::map<std::string, std::string_view, std::less<>> programs;  ///< HloProtos, by "jit_train(30)".
  std::deque<HostEvent> host_events;
  ByLaunch<SiteId> launch_sites;
};

/// One instruction of one program, in the trace's terms.
struct Op {
  StringId name{};
  ArgumentsId arguments = absent;
  StringId module{};
  StringId source{};
};
using OpId = Id<Op>;

struct Ops {
  ById<OpId, Op> all;
  ById<SiteId, OpId> by_site;  ///< Absent where the file does not tell the op.

  OpId of(SiteId site) const { return site == absent ? absent : by_site[site]; }
};

/// Looks each site up in its program's HLO.
Ops find_ops(const Records& records, TraceBuilder& builder);

/// Adds a span of the op, and for the same time those of its module and its source line.
void add_call(const Op& op, ThreadId thread, Nanoseconds start, Nanoseconds end, TraceBuilder& builder);

/// Adds a call for each time that an op launched work on a GPU.
void add_gpu_calls(const Records& records, const Ops& ops, TraceBuilder& builder);

/// For a profile without GPU work: adds a call for each time that an op ran on the CPU.
void add_cpu_calls(const Records& records, const Ops& ops, TraceBuilder& builder);

/// Adds the user's annotations, after the calls.
void add_ranges(const Records& records, TraceBuilder& builder);

}  // namespace kprof::xla
