#pragma once

#include <string_view>

#include "parsers/input/byte_source.h"
#include "trace/trace.h"

namespace kprof {

/// Of a file's beginning, which may be only Nsight Compute's log and the program's own output.
bool is_ncu_csv(std::string_view head);

/// Reads the details page or the raw page. The kernels have no start times, and are in the order of their
/// launches.
Trace read_ncu_csv(ByteSource& source);

}  // namespace kprof
