#include "parsers/record_kinds.h"

#include "core/per_name.h"
#include "core/text.h"

namespace kprof {
namespace {

ApiCall::Kind kind_of_call(std::string_view function) {
  using enum ApiCall::Kind;
  // The first word that the name has decides.
  constexpr auto words = std::to_array<std::pair<std::string_view, ApiCall::Kind>>({
      {"GraphLaunch", graph_launch},
      {"ExtModuleLaunchKernel", launch_by_threads},
      {"HccModuleLaunchKernel", launch_by_threads},
      {"LaunchKernel", launch},
      {"LaunchCooperativeKernel", launch},
      {"KernelLaunch", launch},
      {"BeginCapture", begin_capture},
      {"EndCapture", end_capture},
      {"StreamWaitEvent", stream_wait},
      {"DeviceSynchronize", device_sync},
      {"EventSynchronize", event_sync},
      {"Synchronize", stream_sync},
      {"FreeAsync", allocation},
      {"Free", free},
      {"Malloc", allocation},
      {"HostAlloc", allocation},
      {"MemAlloc", allocation},
      {"MemCreate", allocation},
      {"MemMap", allocation},
  });
  for (const auto& [word, kind] : words) {
    if (contains(function, word)) return kind;
  }
  if (!contains(function, "Memcpy")) return other;
  return contains(function, "Async") ? async_copy : copy;
}

/// "Memcpy HtoD (Pageable -> Device)", or on AMD "CopyDeviceToDevice" and "FillBuffer".
CopyDirection direction_of_copy(std::string_view name) {
  using enum CopyDirection;
  for (const CopyDirection direction : {within_device, to_device, to_host, peer}) {
    if (contains(name, name_of(direction))) return direction;
  }
  if (contains(name, "DeviceToDevice")) return within_device;
  return contains(name, "emset") || contains(name, "Fill") ? none : other;
}

CopyKind kind_of_copy(std::string_view name) { return {direction_of_copy(name), contains(name, "Pageable")}; }

}  // namespace

void classify_records(Trace& trace) {
  const PerName<ApiCall::Kind> call_kinds(trace.strings, kind_of_call);
  for (ApiCall& call : trace.api_calls) {
    if (call.kind == ApiCall::Kind::other) call.kind = call_kinds[call.name];
  }
  const PerName<CopyKind> copy_kinds(trace.strings, kind_of_copy);
  for (Activity& activity : trace.activities) {
    if (activity.kind == Activity::Kind::memcpy) activity.copy = copy_kinds[activity.name];
  }
}

}  // namespace kprof
