#include "record/cupti/api_role.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace kprof::record {
namespace {

struct Rule {
  std::string_view prefix;
  ApiRole role;
};

constexpr auto rules = std::to_array<Rule>({
    {"LaunchHostFunc", ApiRole::none},
    {"Launch", ApiRole::kernel},
    {"GraphLaunch", ApiRole::graph},
    {"Memcpy", ApiRole::transfer},
    {"Memset", ApiRole::transfer},
    {"EventRecord", ApiRole::record_event},
    {"StreamWaitEvent", ApiRole::wait_for_event},
    {"EventSynchronize", ApiRole::sync_event},
    {"StreamSynchronize", ApiRole::sync_stream},
    {"DeviceSynchronize", ApiRole::sync_device},
    {"CtxSynchronize", ApiRole::sync_device},
    {"Malloc", ApiRole::allocation},
    {"HostAlloc", ApiRole::allocation},
    {"HostRegister", ApiRole::allocation},
    {"MemAlloc", ApiRole::allocation},
    {"MemHostAlloc", ApiRole::allocation},
    {"MemHostRegister", ApiRole::allocation},
    {"MemCreate", ApiRole::allocation},
    {"MemMap", ApiRole::allocation},
    {"MemSetAccess", ApiRole::allocation},
    {"Free", ApiRole::allocation},
    {"HostUnregister", ApiRole::allocation},
    {"MemFree", ApiRole::allocation},
    {"MemHostUnregister", ApiRole::allocation},
    {"MemRelease", ApiRole::allocation},
    {"MemUnmap", ApiRole::allocation},
    {"GraphInstantiate", ApiRole::instantiate_graph},
    {"GraphExecUpdate", ApiRole::update_graph},
    {"GraphNodeSetEnabled", ApiRole::switch_node},
    {"GraphExecDestroy", ApiRole::destroy_graph},
    {"StreamBeginCapture", ApiRole::begin_capture},
    {"StreamEndCapture", ApiRole::end_capture},
    {"ProfilerStart", ApiRole::start_profiler},
    {"ProfilerStop", ApiRole::stop_profiler},
    {"DeviceReset", ApiRole::destroy_context},
    {"DevicePrimaryCtxReset", ApiRole::destroy_context},
    {"DevicePrimaryCtxRelease", ApiRole::destroy_context},  // the last release resets it
    {"CtxDestroy", ApiRole::destroy_context},
});

std::string_view without_library_prefix(std::string_view function) {
  consume_prefix(function, "__");
  if (!consume_prefix(function, "cuda")) consume_prefix(function, "cu");
  return function;
}

}  // namespace

ApiRole role_of(std::string_view function) {
  const std::string_view name = without_library_prefix(function);
  const auto* rule = std::ranges::find_if(rules, [&](const Rule& r) { return name.starts_with(r.prefix); });
  return rule == rules.end() ? ApiRole::none : rule->role;
}

bool is_chatter(std::string_view function) {
  constexpr std::array prefixes{"GetDevice",     "SetDevice",          "GetLastError",
                                "CtxGetCurrent", "KernelGetAttribute", "DevicePrimaryCtxGetState",
                                "EventQuery",    "StreamIsCapturing",  "PeekAtLastError"};
  const std::string_view name = without_library_prefix(function);
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace kprof::record
