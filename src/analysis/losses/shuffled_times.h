#pragma once

#include "trace/trace.h"

namespace kprof {

/// ROCm can list a replay's kernels in the order that they ran, but with each other's times. This gives the
/// nth kernel the nth earliest time, where that makes kernels of one name far more alike. The activities must
/// be in the file's order, and have their launch records.
void mend_shuffled_replays(Trace& trace);

}  // namespace kprof
