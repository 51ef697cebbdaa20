#pragma once

#include <array>
#include <span>
#include <vector>

#include "trace/trace.h"

namespace kprof {

/// A moment on a host thread.
struct Place {
  ThreadId thread = absent;
  Nanoseconds time = 0;
};

/// Where a span or an API call stands. Its middle is inside whatever encloses it, even where a profiler has
/// rounded both to microseconds, while its ends may touch a neighbour or stick out.
template <typename Record>
Place place_of(const Record& record) {
  return {record.thread, record.start + (record.end - record.start) / 2};
}

/// How a trace's spans nest. Each kind of span nests on its own on each thread: a user's range may well
/// overlap an op in part.
class SpanIndex {
 public:
  /// The spans must keep their storage and their times while this lives.
  SpanIndex(const BySpan<Span>& spans, std::size_t thread_count);
  explicit SpanIndex(const Trace& trace) : SpanIndex(trace.spans, trace.threads.size()) {}

  const Span& operator[](SpanId span) const { return spans_[static_cast<std::size_t>(span)]; }

  /// The innermost span of the same kind around this one.
  SpanId parent(SpanId span) const { return parents_[span]; }
  SpanId outermost(SpanId span) const;

  SpanId innermost(Span::Kind kind, Place place) const;
  /// The first span to begin at or after a place.
  SpanId next(Span::Kind kind, Place place) const;

  /// By start, with each span before those inside it.
  std::span<const SpanId> in_order(Span::Kind kind, ThreadId thread) const;
  /// The name of the innermost span of that kind, or none.
  StringId name_around(Span::Kind kind, Place place) const;
  /// The first ops directly inside this one, in order.
  std::vector<SpanId> children(SpanId op, std::size_t most = SIZE_MAX) const;

 private:
  void nest(std::vector<SpanId>& track);

  static constexpr std::size_t kind_count = 4;

  std::span<const Span> spans_;
  ById<ThreadId, std::array<std::vector<SpanId>, kind_count>> tracks_;  // by kind
  BySpan<SpanId> parents_;
};

}  // namespace kprof
