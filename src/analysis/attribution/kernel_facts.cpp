#include <map>

#include "analysis/attribution/gloo.h"
#include "analysis/passes.h"
#include "core/lists.h"

namespace kprof {
namespace {

/// A process's own numbering comes first. An id that the trace does not list stands for a GPU like the
/// others, if they are all alike: traces are often cut down, and AMD's number the CPUs first.
DeviceId find_device(const Trace& trace, const Activity& activity) {
  const auto undescribed = DeviceId(trace.devices.size() - 1);
  const Device& first = trace.devices.front();
  DeviceId found = absent;
  bool all_alike = true;
  for (const DeviceId id : IdRange{DeviceId(0), undescribed}) {
    const Device& device = trace.devices[id];
    if (device.id == activity.device && device.process == activity.process) return id;
    if (device.id == activity.device && device.process == absent) found = id;
    all_alike &= device.name == first.name && device.architecture == first.architecture;
  }
  if (found != absent) return found;
  return all_alike ? DeviceId(0) : undescribed;
}

KernelFacts facts_of(const Activity& activity, const Trace& trace, const TensorCoreRules& rules) {
  const std::string_view name = trace.strings[activity.name];
  const DeviceId device = find_device(trace, activity);
  if (activity.kind == Activity::Kind::graph) return {device, {}, TensorCoreUse::unknown};
  if (activity.kind != Activity::Kind::kernel) return {device, {Family::copy, KernelRole::helper}};
  if (activity.has_matrix_instructions) {
    return {device, kernel_traits(name),
            *activity.has_matrix_instructions ? TensorCoreUse::yes : TensorCoreUse::no,
            Evidence::instructions};
  }
  const TensorCoreUse use = rules.judge(name, trace.devices[device].architecture);
  return {device, kernel_traits(name), use, use == TensorCoreUse::unknown ? Evidence::none : Evidence::name};
}

}  // namespace

ByLaunch<KernelFacts> describe_kernels(const Trace& trace, const OpTree& ops, const TensorCoreRules& rules) {
  ByLaunch<KernelFacts> facts(trace.activities.size());
  std::map<std::tuple<StringId, std::int64_t, std::int64_t, Activity::Kind, std::optional<bool>>, KernelFacts>
      known;
  for (const LaunchId id : facts.ids()) {
    const Activity& a = trace.activities[id];
    if (a.kind == Activity::Kind::host) {
      if (ops.family_of(a.span) == Family::communication || is_gloo_work(trace, ops[a.span]))
        facts[id].traits.family = Family::communication;
      continue;
    }
    facts[id] = cached(known, {a.name, a.process, a.device, a.kind, a.has_matrix_instructions},
                       [&] { return facts_of(a, trace, rules); });
  }
  return facts;
}

}  // namespace kprof
