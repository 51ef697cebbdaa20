#include "load/launch_order.h"

namespace kprof {

void LaunchOrder::arrange(Source& source, bool is_followed) {
  const Analysis& analysis = source.analysis;
  std::multiset<Identity> left_over = std::exchange(put_off_, {});
  source.listed.assign(analysis.launches.size(), false);
  std::optional<std::int64_t> first_id;
  for (const LaunchId id : analysis.launches.ids()) {
    const Activity& activity = analysis.trace.activities[id];
    const Identity identity{activity.correlation, activity.start.value_or(-max_time), activity.stream};
    const Call& call = analysis.call_of(id);
    if (!source.owns(call) && !left_over.extract(identity)) continue;
    if (is_followed && activity.start > analysis.owned.end && !analysis.launches[id].is_garbled) {
      put_off_.insert(identity);
      continue;
    }
    source.listed[id] = true;
    if (id != call.launches.front()) continue;
    // Calls are in the order of their first launches, so one offset numbers them all.
    const auto position = static_cast<std::int64_t>(analysis.launches[id].call);
    if (!first_id) first_id = next_call_id_ - position;
    next_call_id_ = *first_id + position + 1;
  }
  source.first_call_id = first_id.value_or(next_call_id_);
  source.end_call_id = next_call_id_;
}

}  // namespace kprof
