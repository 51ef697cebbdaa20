#include <fmt/format.h>

#include <algorithm>

#include "advice/rules.h"
#include "core/units.h"

namespace kprof::advice {
namespace {

constexpr Nanoseconds shortest_kernel = 20'000;  // shorter ones are bound by latency, not by their grid
constexpr double most_share_used = 0.5;          // of the multiprocessors

/// The kernels that share a device with compute on another stream, for a tenth of their time or more. Those
/// leave multiprocessors free on purpose, or lose nothing by it.
ByLaunch<bool> find_concurrent(const Workload& work) {
  ByLaunch<Nanoseconds> shared(work.analysis().launches.size());
  // The latest kernel of each stream, by process and device. Launches are in order of time.
  std::map<std::pair<std::int64_t, std::int64_t>, std::map<std::int64_t, LaunchId>> running;
  for (const LaunchId i : shared.ids()) {
    const Activity& kernel = work.activity(i);
    if (kernel.kind != Activity::Kind::kernel || !kernel.start || work.launch(i).is_garbled ||
        work.launch(i).family == Family::communication)
      continue;
    std::map<std::int64_t, LaunchId>& streams = running[{kernel.process, kernel.device}];
    const auto time_left = [&](LaunchId other) {
      return work.activity(other).duration - (*kernel.start - *work.activity(other).start);
    };
    std::erase_if(streams, [&](const auto& entry) {
      return entry.first == kernel.stream || time_left(entry.second) <= 0;
    });
    for (const auto& [stream, other] : streams) {
      const Nanoseconds overlap = std::min(time_left(other), kernel.duration);
      for (const LaunchId each : {i, other}) shared[each] = std::min(shared[each] + overlap, max_time);
    }
    streams[kernel.stream] = i;
  }
  ByLaunch<bool> concurrent(shared.size());
  for (const LaunchId i : shared.ids()) concurrent[i] = shared[i] > work.activity(i).duration / 10;
  return concurrent;
}

using GroupsByOp = std::map<std::string, Group>;

void gather(const Workload& work, Ledger& ledger, GroupsByOp& by_op) {
  ByLaunch<bool> concurrent;  // found when it is first needed
  for (const Call* call : work.calls()) {
    const LaunchId main = work.main_launch(*call);
    const Activity& kernel = work.activity(main);
    const Device& device = work.analysis().trace.devices[work.launch(main).device];
    const double used = share_of(blocks_in(kernel.geometry.grid), device.resources.multiprocessors);
    if (used == 0 || used > most_share_used || kernel.duration < shortest_kernel ||
        work.family(*call) == Family::communication || runs_well(*call))
      continue;
    if (concurrent.empty()) concurrent = find_concurrent(work);
    if (concurrent[main] || !ledger.is_open(*call)) continue;
    Group& group = by_op[work.label(*call)];
    const auto time = static_cast<double>(kernel.duration);
    ledger.claim_launch(group.claim, main);
    group.claim.add_floor(std::max(used * time, least_time(*call)));
    work.offer(group.longest, *call, time);
  }
}

void tell(const GroupsByOp& by_op, Adviser& adviser) {
  for (const auto& [op, group] : by_op) {
    if (!adviser.is_worth_telling(group.claim)) continue;
    adviser.report(
        {"too_few_blocks", op, fmt::format("{} leaves most of the GPU unused", op),
         fmt::format("{}; the longest has {} for {} multiprocessors", adviser.time_in_launches(group.claim),
                     counted(group.longest->blocks, "block", "blocks"), group.longest->multiprocessors),
         "Give each call more work, by a larger batch or by merging calls; in a kernel of your own, "
         "split the longest loop across blocks"},
        group.claim);
  }
}

}  // namespace

const Rule too_few_blocks = rule_of<GroupsByOp, gather, tell>;

}  // namespace kprof::advice
