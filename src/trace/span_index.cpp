#include "trace/span_index.h"

#include <algorithm>
#include <tuple>

namespace kprof {

SpanIndex::SpanIndex(const BySpan<Span>& spans, std::size_t thread_count)
    : spans_(spans), tracks_(thread_count), parents_(spans_.size(), absent) {
  for (const SpanId id : spans.ids())
    tracks_[spans[id].thread][static_cast<std::size_t>(spans[id].kind)].ids.push_back(id);
  for (auto& tracks_of_thread : tracks_) {
    for (Track& track : tracks_of_thread) nest(track.ids);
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

/// Passes go through time in order, so the answer is mostly the last one or the next.
std::size_t SpanIndex::count_begun(const Track& track, Nanoseconds time) const {
  const auto has_begun = [&](SpanId id) { return (*this)[id].start <= time; };
  const std::vector<SpanId>& ids = track.ids;
  std::size_t& count = track.last_count;
  if (count < ids.size() && has_begun(ids[count])) ++count;
  if ((count > 0 && !has_begun(ids[count - 1])) || (count < ids.size() && has_begun(ids[count])))
    count = std::ranges::partition_point(ids, has_begun) - ids.begin();
  return count;
}

SpanId SpanIndex::innermost(Span::Kind kind, Place place) const {
  if (place.thread == absent) return absent;
  const Track& track = track_of(kind, place.thread);
  const std::size_t count = count_begun(track, place.time);
  SpanId span = count == 0 ? absent : track.ids[count - 1];
  while (span != absent && (*this)[span].end < place.time) span = parents_[span];
  return span;
}

SpanId SpanIndex::next(Span::Kind kind, Place place) const {
  const std::span<const SpanId> later = from(kind, place);
  return later.empty() ? absent : later.front();
}

std::span<const SpanId> SpanIndex::from(Span::Kind kind, Place place) const {
  if (place.thread == absent) return {};
  const Track& track = track_of(kind, place.thread);
  return std::span(track.ids).subspan(count_begun(track, place.time - 1));
}

std::span<const SpanId> SpanIndex::in_order(Span::Kind kind, ThreadId thread) const {
  if (thread == absent) return {};
  return track_of(kind, thread).ids;
}

StringId SpanIndex::name_around(Span::Kind kind, Place place) const {
  const SpanId span = innermost(kind, place);
  return span == absent ? StringId::empty : (*this)[span].name;
}

std::vector<SpanId> SpanIndex::children(SpanId op, std::size_t most) const {
  std::vector<SpanId> found;
  for (const SpanId id : from(Span::Kind::op, {(*this)[op].thread, (*this)[op].start})) {
    if ((*this)[id].start > (*this)[op].end || found.size() == most) break;
    if (parent(id) == op) found.push_back(id);
  }
  return found;
}

}  // namespace kprof
