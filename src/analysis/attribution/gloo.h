#pragma once

#include <map>
#include <set>
#include <string_view>

#include "trace/span_index.h"

// A collective over gloo has two parts, as a kernel has: an op of c10d queues it and returns, and a range
// such as "gloo:all_reduce", mostly on another thread, lasts until it is done.

namespace kprof {

/// Some versions of the profiler file the second part as an op.
inline bool is_gloo_work(const Trace& trace, const Span& span) {
  const std::string_view name = trace.strings[span.name];
  return span.kind <= Span::Kind::range && name.starts_with("gloo:") && !name.starts_with("gloo::");
}

struct GlooCalls {
  std::map<SpanId, SpanId> queuers;  ///< For each such range, the op that queued it, or `absent`.
  std::set<SpanId> timed_ops;        ///< Those ops, and the ops around them.
};

GlooCalls find_gloo_calls(const Trace& trace, const SpanIndex& ops);

}  // namespace kprof
