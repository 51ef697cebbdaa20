#include "trace/span_index.h"

#include <algorithm>
#include <tuple>

namespace kprof {

SpanIndex::SpanIndex(const BySpan<Span>& spans, std::size_t thread_count)
    : spans_(spans), tracks_(thread_count), parents_(spans_.size(), absent) {
  for (const SpanId id : spans.ids())
    tracks_[spans[id].thread][static_cast<std::size_t>(spans[id].kind)].push_back(id);
  for (auto& tracks_of_thread : tracks_) {
    for (std::vector<SpanId>& track : tracks_of_thread) nest(track);
  }
}

void SpanIndex::nest(std::vector<SpanId>& track) {
  // Of two spans with the same times, the outer one got its id first.
  const auto order = [&](SpanId i) {
    return std::tuple((*this)[i].start, -(*this)[i].end, (*this)[i].external_id);
  };
  if (!std::ranges::is_sorted(track, {}, order)) std::ranges::stable_sort(track, {}, order);
  SpanId open = absent;
  for (const SpanId span : track) {
    const Nanoseconds middle = place_of((*this)[span]).time;
    while (open != absent && (*this)[open].end < middle) open = parents_[open];
    parents_[span] = open;
    open = span;
  }
}

SpanId SpanIndex::outermost(SpanId span) const {
  while (parents_[span] != absent) span = parents_[span];
  return span;
}

SpanId SpanIndex::innermost(Span::Kind kind, Place place) const {
  const std::span<const SpanId> track = in_order(kind, place.thread);
  const auto later =
      std::ranges::upper_bound(track, place.time, {}, [&](SpanId i) { return (*this)[i].start; });
  SpanId span = later == track.begin() ? absent : *std::prev(later);
  while (span != absent && (*this)[span].end < place.time) span = parents_[span];
  return span;
}

SpanId SpanIndex::next(Span::Kind kind, Place place) const {
  const std::span<const SpanId> track = in_order(kind, place.thread);
  const auto found =
      std::ranges::lower_bound(track, place.time, {}, [&](SpanId i) { return (*this)[i].start; });
  return found == track.end() ? absent : *found;
}

std::span<const SpanId> SpanIndex::in_order(Span::Kind kind, ThreadId thread) const {
  if (thread == absent) return {};
  return tracks_[thread][static_cast<std::size_t>(kind)];
}

StringId SpanIndex::name_around(Span::Kind kind, Place place) const {
  const SpanId span = innermost(kind, place);
  return span == absent ? StringId::empty : (*this)[span].name;
}

std::vector<SpanId> SpanIndex::children(SpanId op, std::size_t most) const {
  const std::span<const SpanId> track = in_order(Span::Kind::op, (*this)[op].thread);
  std::vector<SpanId> found;
  auto next =
      std::ranges::lower_bound(track, (*this)[op].start, {}, [&](SpanId id) { return (*this)[id].start; });
  for (; next != track.end() && (*this)[*next].start <= (*this)[op].end && found.size() < most; ++next) {
    if (parent(*next) == op) found.push_back(*next);
  }
  return found;
}

}  // namespace kprof
