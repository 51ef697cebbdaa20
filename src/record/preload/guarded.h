#pragma once

#include <fmt/core.h>

#include <exception>
#include <type_traits>

#include "record/common/messages.h"
#include "record/common/reentry.h"
#include "record/preload/session.h"

namespace kprof::record {

/// Wraps whatever the host program calls: runs `action(session)` if there is a session, and lets no exception
/// out. A fault ends the recording. Without a result from `action`, the result is zero.
/// A signal handler that has interrupted the holder of a lock goes unrecorded.
template <typename Action>
std::invoke_result_t<Action, Session&> guarded(Action action) {
  const InsideRecorder inside;
  try {
    if (session() && !Mutex::is_any_held_by_this_thread()) return action(*session());
  } catch (const std::exception& error) {
    if (session()->abandon()) warn(fmt::format("recording has stopped: {}", error.what()));
  }
  return std::invoke_result_t<Action, Session&>();
}

}  // namespace kprof::record
