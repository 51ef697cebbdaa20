#pragma once

#include "trace/trace.h"

namespace kprof {

/// Gives each API call and each copy the kind that its name tells. Every format names them as CUDA or HIP do,
/// and nothing after the readers looks at those names for a meaning.
void classify_records(Trace& trace);

}  // namespace kprof
