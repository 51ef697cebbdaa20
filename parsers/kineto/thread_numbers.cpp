#include "parsers/kineto/thread_numbers.h"

#include <algorithm>
#include <map>
#include <vector>

namespace kprof {

// Some versions draw a few arrows wrongly, so the most frequent number wins.
void ThreadNumbers::apply(Trace& trace) const {
  if (arrows_.empty()) return;
  std::map<std::pair<Index, Nanoseconds>, Index> tails;  // by the place of the head
  for (const auto& [id, arrow] : arrows_) {
    if (arrow.from != absent) tails[{arrow.to.thread, arrow.to.time}] = arrow.from;
  }
  std::vector<std::map<std::int16_t, int>> votes(trace.threads.size());
  for (const Span& span : trace.spans) {
    if (span.forward_thread == absent) continue;
    if (const auto tail = tails.find({span.thread, span.start}); tail != tails.end())
      ++votes[tail->second][span.forward_thread];
  }
  for (Span& span : trace.spans) {
    if (span.sequence == absent || span.forward_thread != absent || votes[span.thread].empty()) continue;
    span.forward_thread = std::ranges::max_element(votes[span.thread], {}, [](const auto& entry) {
                            return entry.second;
                          })->first;
  }
}

}  // namespace kprof
