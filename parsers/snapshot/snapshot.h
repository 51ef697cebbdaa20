#pragma once

#include <string_view>

#include "parsers/input/byte_source.h"
#include "trace/trace.h"

// What `torch.cuda.memory._snapshot()` returns, as a pickle or as JSON.

namespace kprof {

/// Throws FileError for a pickle that holds anything but plain data, or no snapshot.
Trace read_pickled_snapshot(ByteSource& source);

/// Of the text that starts with `head`.
bool is_json_snapshot(std::string_view head);
Trace read_json_snapshot(ByteSource& source);

}  // namespace kprof
