#include <map>

#include "analysis/passes.h"
#include "analysis/per_name.h"

namespace kprof {
namespace {

/// A process's own numbering comes first. An id that the trace does not list stands for a GPU like the
/// others, if they are all alike: traces are often cut down, and AMD's number the CPUs first.
Index find_device(std::span<const Device> devices, const Activity& activity) {
  Index found = absent;
  bool all_alike = !devices.empty();
  for (Index i = 0; i < std::ssize(devices); ++i) {
    const Device& device = devices[i];
    if (device.id == activity.device && device.process == activity.process) return i;
    if (device.id == activity.device && device.process == absent) found = i;
    all_alike &= device.name == devices.front().name && device.architecture == devices.front().architecture;
  }
  if (found != absent) return found;
  return all_alike ? 0 : static_cast<Index>(devices.size());
}

}  // namespace

void describe_kernels(Analysis& analysis, const TensorCoreRules& rules) {
  Trace& trace = analysis.trace;
  // The last device stands for any that the trace does not describe.
  const std::size_t described = trace.devices.size();
  trace.devices.push_back({.architecture = {trace.vendor}});
  for (Device& device : trace.devices) {
    if (device.name.empty()) device.name = unnamed_device;
  }

  const PerName<KernelTraits> traits(trace.strings, kernel_traits);
  std::map<std::pair<std::int64_t, std::int64_t>, Index> devices;
  std::map<Index, PerName<TensorCoreUse>> verdicts;  // by device

  for (std::size_t i = 0; i < analysis.launches.size(); ++i) {
    const Activity& activity = trace.activities[i];
    Launch& launch = analysis.launches[i];
    if (activity.kind == Activity::Kind::host) continue;
    const auto [device, is_new] = devices.try_emplace({activity.process, activity.device});
    if (is_new) device->second = find_device(std::span(trace.devices).first(described), activity);
    launch.device = device->second;

    if (activity.kind == Activity::Kind::graph) {
      launch.tensor_core = TensorCoreUse::unknown;
    } else if (activity.kind != Activity::Kind::kernel) {
      launch.traits = {Family::copy, KernelRole::helper};
    } else if (launch.traits = traits[activity.name]; activity.has_matrix_instructions) {
      launch.tensor_core = *activity.has_matrix_instructions ? TensorCoreUse::yes : TensorCoreUse::no;
      launch.evidence = Evidence::instructions;
    } else {
      const Architecture architecture = trace.devices[launch.device].architecture;
      const auto judge = [&rules, architecture](std::string_view name) {
        return rules.judge(name, architecture);
      };
      launch.tensor_core =
          verdicts.try_emplace(launch.device, trace.strings, judge).first->second[activity.name];
      launch.evidence = launch.tensor_core == TensorCoreUse::unknown ? Evidence::none : Evidence::name;
    }
  }
}

}  // namespace kprof
