#pragma once

#include <fmt/core.h>

#include <exception>
#include <type_traits>

#include "record/common/messages.h"
#include "record/preload/session.h"

namespace kprof::record {

/// Wraps whatever the host program calls: runs `action(session)` if there is a session, and lets no exception
/// out. A fault ends the recording. Without a result from `action`, the result is zero.
template <typename Action>
std::invoke_result_t<Action, Session&> guarded(Action action) {
  try {
    if (session()) return action(*session());
  } catch (const std::exception& error) {
    if (session()->abandon()) warn(fmt::format("recording has stopped: {}", error.what()));
  }
  return std::invoke_result_t<Action, Session&>();
}

}  // namespace kprof::record
