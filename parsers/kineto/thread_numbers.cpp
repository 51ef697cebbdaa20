#include "parsers/kineto/thread_numbers.h"

#include <map>
#include <unordered_map>

#include "core/lists.h"

namespace kprof {

// Some versions draw a few arrows wrongly, so the most frequent number wins.
void number_forward_threads(Trace& trace, std::span<const ArrowEnd> ends) {
  if (ends.empty()) return;
  std::unordered_map<std::int64_t, Thread> tail_of;
  for (const ArrowEnd& end : ends) {
    if (!end.is_head) tail_of[end.arrow] = end.thread;
  }
  std::map<std::pair<Thread, Nanoseconds>, Thread> tails;  // by the place of the head
  for (const ArrowEnd& end : ends) {
    if (end.is_head && tail_of.contains(end.arrow)) tails[{end.thread, end.time}] = tail_of[end.arrow];
  }
  std::map<Thread, std::map<std::int16_t, int>> votes;
  for (const Span& span : trace.spans) {
    if (span.forward_thread == absent) continue;
    if (const auto tail = tails.find({trace.threads[span.thread], span.start}); tail != tails.end())
      ++votes[tail->second][span.forward_thread];
  }
  for (Span& span : trace.spans) {
    if (span.sequence == absent || span.forward_thread != absent) continue;
    const std::map<std::int16_t, int>& numbers = votes[trace.threads[span.thread]];
    if (!numbers.empty()) span.forward_thread = greatest(numbers).first;
  }
}

}  // namespace kprof
