#include <algorithm>

#include "analysis/captures/replays.h"
#include "analysis/passes.h"
#include "core/error.h"

namespace kprof {
namespace {

bool captures_graphs(const Trace& trace) {
  return std::ranges::count(trace.api_calls, ApiCall::Kind::begin_capture, &ApiCall::kind) > 0;
}

CaptureSource source_of(const Trace& trace, const OpCatalog& catalog) {
  return {trace, OpTree(trace, SpanIndex(trace), catalog)};
}

}  // namespace

Trace with_own_captures(Trace trace, const OpCatalog& catalog) {
  if (!captures_graphs(trace)) return trace;
  std::vector<CaptureSource> own;
  own.push_back(source_of(trace, catalog));
  graft(match_graphs(trace, unexplained_replays(trace), own).links, trace);
  return trace;
}

Trace with_captures(Trace trace, const Captures& captures, const OpCatalog& catalog) {
  if (!captures.read) return trace;
  trace = with_own_captures(in_order(std::move(trace)), catalog);
  const std::vector<Replay> replays = unexplained_replays(trace);
  if (replays.empty()) return trace;

  std::vector<Trace> others = captures.read(trace.rank);
  std::vector<CaptureSource> capturing;
  std::vector<CaptureSource> eager;
  for (Trace& other : others) {
    other = normalised(std::move(other));
    (captures_graphs(other) ? capturing : eager).push_back(source_of(other, catalog));
  }
  CaptureMatch match = match_graphs(trace, replays, capturing);
  if (match.links.empty() && !eager.empty()) match = match_eager_runs(trace, replays, eager);
  if (match.links.empty() && match.misfit.empty())
    match.misfit = "it neither captures a graph nor launches a kernel";
  if (match.links.empty() && captures.were_asked_for)
    throw FileError("--capture does not fit it: {}", match.misfit);
  if (!match.misfit.empty()) trace.diagnostics.note(Anomaly::unfitting_capture, match.misfit);
  graft(match.links, trace);
  return trace;
}

}  // namespace kprof
