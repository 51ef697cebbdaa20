#include "record/cupti/activity_switch.h"

#include <array>

namespace kprof::record {
namespace {

using namespace std::chrono_literals;

// The records of API calls are not read, but CUPTI promises correlation ids only while they are on.
constexpr std::array required_kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                    CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME,
                                    CUPTI_ACTIVITY_KIND_DRIVER};
constexpr std::array optional_kinds{CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_OVERHEAD,
                                    CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API};

}  // namespace

void ActivitySwitch::mute(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  auto* const api_switch =
      domain == CUPTI_CB_DOMAIN_DRIVER_API ? cupti_.switch_driver_api : cupti_.switch_runtime_api;
  if (api_switch) muted_.emplace_back(api_switch, id);
}

/// To disable them while the program launches can deadlock. The notes of CUPTI 13.0 Update 1 list the fix.
bool ActivitySwitch::can_disable_kernels() const { return cupti_.version >= 130001; }

void ActivitySwitch::turn_on() {
  // The wait has a limit, since this thread may be inside CUPTI with a lock that the other one needs.
  wait_for(1s, 1ms, [&] { return state_ != State::changing; });
  if (!begin_change(State::off)) return;
  CUptiResult failure = CUPTI_SUCCESS;
  for (const auto kind : required_kinds) {
    if (const CUptiResult result = cupti_.enable_activity(kind); result != CUPTI_SUCCESS) failure = result;
  }
  for (const auto kind : optional_kinds) cupti_.enable_activity(kind);
  for (const auto& [api_switch, id] : muted_) api_switch(id, 0);
  state_ = State::on;
  cupti_.check(failure, "trace the GPU");
}

void ActivitySwitch::pause() {
  if (!can_disable_kernels() || has_graphs_ || !begin_change(State::on)) return;
  // Whoever opens the window or begins a graph from now on waits for this change.
  if (has_graphs_ || session_.was_recording()) {
    state_ = State::on;
    return;
  }
  disable();
  if (session_.was_recording()) turn_on();
}

void ActivitySwitch::turn_off() {
  if (begin_change(State::on)) disable();
}

void ActivitySwitch::disable() {
  for (const auto kind : required_kinds) {
    if (kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || can_disable_kernels()) cupti_.disable_activity(kind);
  }
  for (const auto kind : optional_kinds) cupti_.disable_activity(kind);
  state_ = State::off;
}

}  // namespace kprof::record
