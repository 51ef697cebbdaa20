#include "trace/span_index.h"

#include <algorithm>
#include <tuple>

namespace kprof {

SpanIndex::SpanIndex(const std::vector<Span>& spans, std::size_t thread_count)
    : spans_(spans), tracks_(thread_count), parents_(spans.size(), absent) {
  for (Index i = 0; i < std::ssize(spans_); ++i) {
    tracks_[spans_[i].thread][static_cast<std::size_t>(spans_[i].kind)].push_back(i);
  }
  for (auto& tracks_of_thread : tracks_) {
    for (std::vector<Index>& track : tracks_of_thread) nest(track);
  }
}

void SpanIndex::nest(std::vector<Index>& track) {
  // Of two spans with the same times, the outer one got its id first.
  const auto order = [&](Index i) {
    return std::tuple(spans_[i].start, -spans_[i].end, spans_[i].external_id);
  };
  if (!std::ranges::is_sorted(track, {}, order)) std::ranges::stable_sort(track, {}, order);
  Index open = absent;
  for (const Index span : track) {
    const Nanoseconds middle = place_of(spans_[span]).time;
    while (open != absent && spans_[open].end < middle) open = parents_[open];
    parents_[span] = open;
    open = span;
  }
}

Index SpanIndex::outermost(Index span) const {
  while (parents_[span] != absent) span = parents_[span];
  return span;
}

Index SpanIndex::innermost(Span::Kind kind, Place place) const {
  const std::span<const Index> track = in_order(kind, place.thread);
  const auto later =
      std::ranges::upper_bound(track, place.time, {}, [&](Index i) { return spans_[i].start; });
  Index span = later == track.begin() ? absent : *std::prev(later);
  while (span != absent && spans_[span].end < place.time) span = parents_[span];
  return span;
}

Index SpanIndex::next(Span::Kind kind, Place place) const {
  const std::span<const Index> track = in_order(kind, place.thread);
  const auto found =
      std::ranges::lower_bound(track, place.time, {}, [&](Index i) { return spans_[i].start; });
  return found == track.end() ? absent : *found;
}

std::span<const Index> SpanIndex::in_order(Span::Kind kind, Index thread) const {
  if (thread == absent) return {};
  return tracks_[thread][static_cast<std::size_t>(kind)];
}

}  // namespace kprof
