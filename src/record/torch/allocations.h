#pragma once

#include "record/preload/session.h"

namespace kprof::record {

/// Has PyTorch's allocators report to the session. It works only before PyTorch is loaded.
void watch_allocators(const Session& session);

/// Is PyTorch loaded, although its allocators have never reported?
bool has_missed_allocators();

}  // namespace kprof::record
