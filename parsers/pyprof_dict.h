#pragma once

#include <functional>

#include "parsers/input/byte_source.h"
#include "parsers/markers/python_literal.h"
#include "trace/trace.h"

namespace kprof {

/// Reads what `python -m pyprof.parse` writes: one Python dict for each kernel. The format has no clock, so
/// its kernels have no start, and its spans get made-up times that say only what encloses what.
/// `see_line` gets each line that is a kernel.
Trace read_pyprof_dict(ByteSource& source, const std::function<void(const Literal&)>& see_line = {});

}  // namespace kprof
