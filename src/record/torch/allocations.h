#pragma once

#include "record/preload/session.h"

namespace kprof::record {

/// Has PyTorch's allocators report to the session. It works only before PyTorch is loaded.
void watch_allocators(const Session& session);

/// Has PyTorch allocated unseen?
bool has_missed_allocators();

}  // namespace kprof::record
