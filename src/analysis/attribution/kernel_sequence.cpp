#include "analysis/attribution/kernel_sequence.h"

#include <algorithm>
#include <tuple>

namespace kprof {

bool lacks_op(const Call& call) {
  const auto* none = std::get_if<NoCost>(call.estimate);
  return none && (none->why == WhyNoCost::no_launch_record || none->why == WhyNoCost::graph_replay);
}

bool has_op(const Call& call) { return call.op_name != StringId::empty && !lacks_op(call); }

KernelSequence::KernelSequence(const CallTable& table) : places(table.launches.size()), trace_(table.trace) {
  std::map<std::array<std::int64_t, 3>, std::vector<LaunchId>> streams;
  std::vector<bool> lacks_geometry(trace_.strings.size());
  for (const LaunchId i : trace_.activities.ids()) {
    const Activity& kernel = trace_.activities[i];
    if (kernel.kind != Activity::Kind::kernel) continue;
    streams[{kernel.process, kernel.device, kernel.in_graph ? INT64_MIN : kernel.stream}].push_back(i);
    if (kernel.geometry.grid[0] == 0) lacks_geometry[static_cast<std::size_t>(kernel.name)] = true;
  }

  std::map<std::tuple<StringId, Geometry::Extent, Geometry::Extent>, std::uint32_t> tokens;
  add(absent, {RunMatcher::edge, false});
  for (const auto& [stream, members] : streams) {
    for (const LaunchId i : members) {
      const Activity& kernel = trace_.activities[i];
      const Geometry geometry =
          lacks_geometry[static_cast<std::size_t>(kernel.name)] ? Geometry() : kernel.geometry;
      const std::uint32_t token =
          tokens.try_emplace({kernel.name, geometry.grid, geometry.block}, tokens.size() + 1).first->second;
      places[i] = items.size();
      add(i, {token, has_op(table.call_of(i))});
      if (items.back().is_known && kernel.start) known_[{token, kernel.process, kernel.device}].push_back(i);
    }
    stream_ends_.push_back(items.size());
    add(absent, {RunMatcher::edge, false});
  }
  for (auto& [key, kernels] : known_) std::ranges::sort(kernels);
}

void KernelSequence::add(LaunchId launch, RunMatcher::Item item) {
  launches.push_back(launch);
  items.push_back(item);
}

bool KernelSequence::in_one_stream(std::size_t a, std::size_t b) const {
  return std::ranges::upper_bound(stream_ends_, a) == std::ranges::upper_bound(stream_ends_, b);
}

LaunchId KernelSequence::known_kernel_near(LaunchId like, const Activity& beside, Total time) const {
  const auto entry = known_.find({items[places[like]].token, beside.process, beside.device});
  if (entry == known_.end()) return absent;
  const std::vector<LaunchId>& kernels = entry->second;
  const auto start_of = [&](LaunchId i) { return Total{*trace_.activities[i].start}; };
  const auto distance = [&](LaunchId i) { return std::max(start_of(i) - time, time - start_of(i)); };

  const auto later = std::ranges::lower_bound(kernels, time, {}, start_of);
  std::vector<LaunchId> nearest(later - std::min<std::ptrdiff_t>(later - kernels.begin(), 2),
                                later + std::min<std::ptrdiff_t>(kernels.end() - later, 2));
  std::ranges::sort(nearest, {}, distance);
  return nearest.size() == 1 || 4 * distance(nearest[0]) < distance(nearest[1]) ? nearest[0] : absent;
}

}  // namespace kprof
