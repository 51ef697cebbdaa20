#pragma once

#include <cupti_callbacks.h>

#include <cstdint>

#include "record/cupti/api_role.h"

namespace kprof::record {

/// The handles that a call was given. The runtime and the driver have the same ones, in the same order.
struct CallHandles {
  void* event = nullptr;
  void* stream = nullptr;  ///< Null is also the default stream.
  void* exec = nullptr;    ///< An executable graph. One that is being made is known only at the call's exit.
};

inline CallHandles handles_of(ApiRole role, const CUpti_CallbackData& call) {
  const auto* words = static_cast<void* const*>(call.functionParams);
  if (!words) return {};
  switch (role) {
    case ApiRole::record_event: return {.event = words[0], .stream = words[1]};
    case ApiRole::wait_for_event: return {.event = words[1], .stream = words[0]};
    case ApiRole::sync_event: return {.event = words[0]};
    case ApiRole::sync_stream: return {.stream = words[0]};
    case ApiRole::instantiate_graph:
      return {.exec =
                  words[0] && call.callbackSite == CUPTI_API_EXIT ? *static_cast<void**>(words[0]) : nullptr};
    case ApiRole::graph:
    case ApiRole::update_graph:
    case ApiRole::switch_node:
    case ApiRole::destroy_graph: return {.exec = words[0]};
    default: return {};
  }
}

inline std::uint64_t number_of(const void* handle) { return reinterpret_cast<std::uintptr_t>(handle); }

}  // namespace kprof::record
