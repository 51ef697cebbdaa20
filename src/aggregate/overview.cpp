#include "aggregate/overview.h"

#include <fmt/format.h>

#include "core/lists.h"

namespace kprof {

constexpr const char* host_model = "CPU";

void Overview::add(const Selection& selection) {
  const Trace& trace = selection.source.analysis.trace;
  formats.emplace(trace.format);
  is_synthetic |= trace.diagnostics.count(Anomaly::synthetic) > 0;
  merge_into(devices_without_peaks, kprof::devices_without_peaks(selection.source));

  is_filtered |= selection.launches.size() < selection.source.own_launch_count();

  for (const LaunchRef& ref : selection.launches) {
    const Activity& activity = ref.activity();
    totals.add(ref);
    if (is_serving(ref.call().phase)) serving[ref.call().phase].add(ref);
    coverage.add(ref);
    ++counts[activity.kind];
    if (ref.launch().tensor_core == TensorCoreUse::unknown) unknown_tensor_core_duration += activity.duration;
    cached(devices.uncounted, {activity.process, activity.device}, [&] { return add_device(ref); });
  }
}

std::string Overview::add_device(const LaunchRef& ref) {
  const DeviceId index = ref.launch().device;
  if (index == absent) return host_model;
  const Device& device = ref.trace().devices[index];
  if (const std::optional<DevicePeaks>& found = ref.source->analysis.peaks[index]) {
    peaks.emplace(device.name, found->peaks);
    if (!found->basis.empty()) unlisted_devices.emplace(device.name, found->basis);
  }
  const std::string architecture = name_of(device.architecture);
  return architecture.empty() ? device.name : fmt::format("{} ({})", device.name, architecture);
}

void Overview::finish(std::span<const Window> final_windows) {
  totals.finish(final_windows);
  for (auto& [phase, of_phase] : serving) of_phase.finish(final_windows);
  for (const auto& [device, model] : std::exchange(devices.uncounted, {})) {
    Total& count = devices.by_model[model];
    count = model == host_model ? 1 : count + 1;
  }
}

}  // namespace kprof
