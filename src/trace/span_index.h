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
/// overlap an op in part. It is for one thread of kprof at a time.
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
  /// The spans of one kind on one thread.
  struct Track {
    std::vector<SpanId> ids;
    mutable std::size_t last_count = 0;
  };

  const Track& track_of(Span::Kind kind, ThreadId thread) const {
    return tracks_[thread][static_cast<std::size_t>(kind)];
  }
  void nest(std::vector<SpanId>& track);
  std::size_t count_begun(const Track& track, Nanoseconds time) const;
  std::span<const SpanId> from(Span::Kind kind, Place place) const;

  static constexpr std::size_t kind_count = 4;

  std::span<const Span> spans_;
  ById<ThreadId, std::array<Track, kind_count>> tracks_;  // by kind
  BySpan<SpanId> parents_;
};

}  // namespace kprof
