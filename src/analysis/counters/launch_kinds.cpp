#include "analysis/counters/launch_kinds.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/lists.h"
#include "ops/params.h"

namespace kprof {
namespace {

class KindFinder {
 public:
  explicit KindFinder(const CallTable& table) : table_(table) {}

  LaunchRun run_of(std::vector<LaunchId> launches) {
    std::ranges::stable_sort(launches, {}, [&](LaunchId id) { return launch_time(id); });
    std::map<std::tuple<std::int64_t, StringId, Geometry::Extent, Geometry::Extent>, std::int64_t> in_window;
    std::map<std::pair<CallId, StringId>, std::int64_t> in_call;
    return transformed(launches, [&](LaunchId id) {
      const Activity& kernel = table_.trace.activities[id];
      const Geometry& geometry = kernel.geometry;
      const Call& call = table_.call_of(id);
      LaunchKind kind{std::string(table_.trace.strings[kernel.name]), geometry.grid, geometry.block,
                      fmt::format("{} {} #{}", table_.op_of(call), sizes_of(call),
                                  in_call[{table_.launches[id].call, kernel.name}]++),
                      has_sizes(call)};
      const std::int64_t earlier = in_window[{kernel.device, kernel.name, geometry.grid, geometry.block}]++;
      if (!kind.has_sizes) {
        kind.place = call.step != absent ? std::tuple(call.phase, earlier, std::int64_t{absent})
                                         : std::tuple(call.phase, launch_time(id), kernel.start.value_or(0));
      }
      return std::pair(id, std::move(kind));
    });
  }

 private:
  /// A bound stands for work that depends on the data.
  static bool has_sizes(const Call& call) { return call.cost() && call.accuracy() != Accuracy::upper_bound; }

  Nanoseconds launch_time(LaunchId id) const {
    const Activity& kernel = table_.trace.activities[id];
    const ApiCall* record = table_.trace.record_of(kernel);
    return record ? record->start : kernel.start.value_or(0);
  }

  const std::string& sizes_of(const Call& call) {
    return cached(sizes_, call.cost(), [cost = call.cost()] {
      return cost ? fmt::format("{} {} {} {}", params_text(*cost), output_text(*cost),
                                cost->work.flops.value(), cost->work.bytes.value())
                  : std::string();
    });
  }

  const CallTable& table_;
  std::unordered_map<const Cost*, std::string> sizes_;
};

}  // namespace

void for_each_window(const CallTable& table, const ByWindow<Window>& windows,
                     const std::function<bool(std::string_view)>& wants,
                     const std::function<void(const Window&, const LaunchRun&)>& visit) {
  std::unordered_map<StringId, bool> is_wanted;
  using Part = std::tuple<WindowId, std::int64_t, Phase>;  // a margin has several steps in one window
  std::vector<Part> in_order;
  std::map<Part, std::vector<LaunchId>> launches;
  for (const LaunchId id : table.launches.ids()) {
    const Activity& kernel = table.trace.activities[id];
    if (kernel.kind != Activity::Kind::kernel ||
        !cached(is_wanted, kernel.name, [&] { return wants(table.trace.strings[kernel.name]); }))
      continue;
    const Call& call = table.call_of(id);
    const auto [part, is_new] = launches.try_emplace({call.window, call.step, call.phase});
    if (is_new) in_order.push_back(part->first);
    part->second.push_back(id);
  }
  KindFinder finder(table);
  for (const Part& part : in_order)
    visit(windows[std::get<WindowId>(part)], finder.run_of(std::move(launches[part])));
}

}  // namespace kprof
