#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/op_tree.h"
#include "trace/interval.h"

namespace kprof {

/// One launch of a graph whose kernels have no captured calls yet.
struct Replay {
  std::vector<LaunchId> kernels;       ///< In the order of their capture, as far as the trace tells it.
  std::optional<std::int64_t> tokens;  ///< Of the serving step that it is in.
  bool has_branches = false;           ///< That order is in doubt.

  /// An engine pads a batch to a size that it has captured, which is less than twice the batch.
  bool may_run_as(std::int64_t size) const { return !tokens || (size >= *tokens && size / 2 < *tokens); }
};

/// In order of time.
std::vector<Replay> unexplained_replays(const Trace& trace);

/// The call, of this trace or another, that stands for a replayed kernel's launch.
struct CaptureLink {
  LaunchId kernel = absent;
  const Trace* source = nullptr;
  ApiCallId call = absent;
  bool is_stand_in = false;  ///< It is not known to be the call that the graph captured.
};

struct CaptureMatch {
  std::vector<CaptureLink> links;
  std::string misfit;  ///< What differs, in the first replay that nothing fits.
};

/// A trace that may explain replays.
struct CaptureSource {
  const Trace& trace;
  OpTree ops;

  SpanId op_of(ApiCallId call) const {
    return ops.innermost(Span::Kind::op, place_of(trace.api_calls[call]));
  }
  /// The op around a call. Its name is empty if there is none.
  OpCall op_around(ApiCallId call) const;
};

/// Are they calls of one op with the same arguments?
bool are_alike(const OpCall& a, const OpCall& b);

/// Finds each replay's graph among those that the sources capture. A replay that several fit, which differ in
/// their ops or sizes, gets no links.
CaptureMatch match_graphs(const Trace& trace, const std::vector<Replay>& replays,
                          const std::vector<CaptureSource>& sources);

/// Finds the runs of each replay's kernels among those that the sources launch without a graph.
CaptureMatch match_eager_runs(const Trace& trace, const std::vector<Replay>& replays,
                              const std::vector<CaptureSource>& sources);

/// Copies the linked calls of other traces into this one, with the spans around them, and gives each linked
/// kernel its `capture`.
void graft(const std::vector<CaptureLink>& links, Trace& trace);

}  // namespace kprof
