#pragma once

#include <string>

#include "record/preload/session.h"
#include "record/torch/shim_host.h"

namespace kprof::record {

/// Asking counts as work.
inline Intake intake_of(Session& session) {
  if (session.is_recording()) return Intake::recording;
  // For PyTorch to drop its callbacks takes a lock, which a forked helper may have inherited from a thread
  // that it does not have. A worker's own threads take it anyway.
  return session.is_over() && !session.is_helper() ? Intake::over : Intake::paused;
}

/// Has the PyTorch in this process send its ops to the session. Only the first call does anything.
/// Returns why it failed, or an empty string.
const std::string& attach_to_torch(Session& session);

/// For a program in which the Python hooks do not run: `python -I`, or C++ with libtorch.
/// Does nothing if PyTorch is not loaded.
void attach_to_torch_without_hooks(Session& session);

}  // namespace kprof::record
