#pragma once

#include "analysis/calls.h"

namespace kprof {

/// Fills in what each window says of its collectives: kernels, and gloo's work on the host.
ByWindow<Window> with_collective_times(ByWindow<Window> windows, const CallTable& table,
                                       const ByCall<CallStep>& places);

}  // namespace kprof
