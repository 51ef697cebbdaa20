#pragma once

#include <string_view>

#include "parsers/input/byte_source.h"
#include "trace/trace.h"

// The two files that XLA's profiler writes, for JAX among others. Only xplane.pb holds the programs' HLO.

namespace kprof::xla {

/// `head` is the file's beginning.
bool is_xplane(std::string_view head);
bool is_json_trace(std::string_view head);

Trace read_xplane(ByteSource& source);
Trace read_json_trace(ByteSource& source);

}  // namespace kprof::xla
