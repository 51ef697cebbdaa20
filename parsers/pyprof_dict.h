#pragma once

#include "parsers/input/byte_source.h"
#include "trace/trace.h"

namespace kprof {

/// Reads what `python -m pyprof.parse` writes: one Python dict for each kernel. The format has no clock, so
/// its kernels have no start, and its spans get made-up times that say only what encloses what.
Trace read_pyprof_dict(ByteSource& source);

}  // namespace kprof
