#pragma once

#include <vector>

#include "analysis/calls.h"
#include "analysis/losses/api_calls.h"

// Times that cannot be true.

namespace kprof {

/// It begins long before its launch, or long after later work of its stream or a sync with the device.
ByLaunch<bool> impossible_starts(const Trace& trace, const CallsOfKind& device_syncs);

/// It is too short for its work, or runs on through later kernels of its stream or a sync with the device.
/// Those whose starts are impossible are not judged, and judge no others.
ByLaunch<bool> impossible_durations(const CallTable& table, const CallsOfKind& device_syncs,
                                    const ByLaunch<bool>& is_misplaced);

}  // namespace kprof
