#include <algorithm>
#include <map>

#include "analysis/captures/replays.h"
#include "core/lists.h"
#include "core/step_label.h"
#include "ops/serving/engine.h"

namespace kprof {
namespace {

/// Copies part of one trace into another, on threads of its own and before all that is there.
class Graft {
 public:
  /// `part` is a time in `source`. It moves to just before `earliest`, which then is its start.
  Graft(const Trace& source, Interval part, std::int64_t process, Nanoseconds& earliest, Trace& target)
      : source_(source), part_(part), process_(process), target_(target) {
    start_ = earliest =
        static_cast<Nanoseconds>(std::max<Total>(Total{earliest} - part.length() - 1, -max_time));
    const PerName<bool> marks_step(source.strings, [](std::string_view range) {
      return step_number(range) || read_step_mark(range) || captured_tokens(range);
    });
    for (Span span : source.spans) {
      if (span.end < part.start || span.start > part.end) continue;
      if (span.kind == Span::Kind::range && marks_step[span.name]) continue;
      if (span.arguments != absent) {
        span.arguments = cached(arguments_, span.arguments,
                                [&] { return target.arguments.add(source.arguments[span.arguments]); });
      }
      target.spans.push_back(moved(span));
    }
  }

  ApiCallId copy_of(ApiCallId call) {
    return cached(calls_, call, [&] {
      ApiCall copy = moved(source_.api_calls[call]);
      copy.correlation = absent;
      copy.geometry = absent;
      copy.kernel = StringId::empty;
      copy.is_captured = true;
      return target_.api_calls.add(copy);
    });
  }

 private:
  template <typename Record>
  Record moved(Record record) {
    for (Nanoseconds* time : {&record.start, &record.end})
      *time = start_ + (std::clamp(*time, part_.start, part_.end) - part_.start);
    record.external_id = absent;
    record.name = target_.strings.intern(source_.strings[record.name]);
    record.thread = cached(threads_, record.thread,
                           [&] { return target_.threads.add({process_, std::ssize(target_.threads)}); });
    return record;
  }

  const Trace& source_;
  Interval part_;
  std::int64_t process_;
  Trace& target_;
  Nanoseconds start_ = 0;
  std::map<ThreadId, ThreadId> threads_;
  std::map<ArgumentsId, ArgumentsId> arguments_;
  std::map<ApiCallId, ApiCallId> calls_;
};

/// From the first linked call to the last, with a margin for the neighbours that cost models look at.
Interval time_of(const std::vector<const CaptureLink*>& links) {
  constexpr Nanoseconds margin = 10'000'000;
  Interval time{max_time, -max_time};
  for (const CaptureLink* link : links) {
    const ApiCall& call = link->source->api_calls[link->call];
    time = {std::min(time.start, call.start), std::max(time.end, call.end)};
  }
  return {std::max(time.start - margin, -max_time), std::min(time.end + margin, max_time)};
}

}  // namespace

void graft(const std::vector<CaptureLink>& links, Trace& trace) {
  // In the order of their first links, so that the result does not depend on addresses.
  std::vector<std::vector<const CaptureLink*>> groups;
  std::map<std::pair<const Trace*, bool>, std::size_t> places;
  for (const CaptureLink& link : links) {
    if (link.source == &trace) {
      trace.activities[link.kernel].capture = link.call;
      continue;
    }
    const auto [place, is_new] = places.try_emplace({link.source, link.is_stand_in}, groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(&link);
  }
  Nanoseconds earliest = trace.origin.value_or(0);
  for (const std::vector<const CaptureLink*>& group : groups) {
    const CaptureLink& first = *group.front();
    Graft part(*first.source, time_of(group),
               first.is_stand_in ? Thread::stand_in_process : Thread::capture_process, earliest, trace);
    for (const CaptureLink* link : group) trace.activities[link->kernel].capture = part.copy_of(link->call);
  }
}

}  // namespace kprof
