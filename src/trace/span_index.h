#pragma once

#include <array>
#include <span>
#include <vector>

#include "trace/trace.h"

namespace kprof {

/// A moment on a host thread.
struct Place {
  Index thread = absent;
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
  /// The spans must stay in place, with the same times, while this lives.
  SpanIndex(const std::vector<Span>& spans, std::size_t thread_count);

  const Span& operator[](Index span) const { return spans_[span]; }

  /// The innermost span of the same kind around this one.
  Index parent(Index span) const { return parents_[span]; }
  Index outermost(Index span) const;

  Index innermost(Span::Kind kind, Place place) const;
  /// The first span to begin at or after a place.
  Index next(Span::Kind kind, Place place) const;

  /// By start, with each span before those inside it.
  std::span<const Index> in_order(Span::Kind kind, Index thread) const;

 private:
  void nest(std::vector<Index>& track);

  static constexpr std::size_t kind_count = 4;

  const std::vector<Span>& spans_;
  std::vector<std::array<std::vector<Index>, kind_count>> tracks_;  // by thread and kind
  std::vector<Index> parents_;
};

}  // namespace kprof
