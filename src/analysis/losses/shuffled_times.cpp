#include "analysis/losses/shuffled_times.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/lists.h"

namespace kprof {
namespace {

using Times = std::vector<std::pair<Nanoseconds, Nanoseconds>>;  // starts and durations

/// How much the durations of kernels of one name differ, as a sum of squares of logarithms.
double spread_of(const std::vector<Activity*>& kernels, const Times& times) {
  struct Moments {
    double count = 0, sum = 0, squares = 0;
  };
  std::map<StringId, Moments> by_name;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const double value = std::log1p(static_cast<double>(times[i].second));
    auto& [count, sum, squares] = by_name[kernels[i]->name];
    ++count;
    sum += value;
    squares += value * value;
  }
  double spread = 0;
  for (const auto& [name, each] : by_name) spread += each.squares - each.sum * each.sum / each.count;
  return spread;
}

}  // namespace

void mend_shuffled_replays(Trace& trace) {
  constexpr double least_gain = 2;  // in the spread, both as a factor and as a difference
  std::map<ApiCallId, std::vector<Activity*>> replays;
  for (Activity& activity : trace.activities) {
    if (activity.in_graph && activity.record != absent && activity.kind == Activity::Kind::kernel)
      replays[activity.record].push_back(&activity);
  }
  for (const auto& entry : replays) {
    const std::vector<Activity*>& kernels = entry.second;
    // Branches really do run in any order.
    const auto is_in_line = [&](const Activity* each) {
      return each->start && each->stream == kernels.front()->stream;
    };
    if (!std::ranges::all_of(kernels, is_in_line) || std::ranges::is_sorted(kernels, {}, &Activity::start))
      continue;
    const Times given = transformed(
        kernels, [](const Activity* each) { return std::pair(each->start.value_or(0), each->duration); });
    Times sorted = given;
    std::ranges::sort(sorted);
    if (spread_of(kernels, given) < least_gain * spread_of(kernels, sorted) + least_gain) continue;
    for (std::size_t i = 0; i < kernels.size(); ++i)
      std::tie(kernels[i]->start, kernels[i]->duration) = sorted[i];
    trace.diagnostics.note(Anomaly::shuffled_times);
  }
}

}  // namespace kprof
