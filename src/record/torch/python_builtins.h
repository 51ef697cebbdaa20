#pragma once

#include <string_view>

namespace kprof::record {

/// A new Python function, for a caller that holds the GIL. Each call of a module makes two calls of these,
/// and ctypes would cost several times what they do.
///
/// `begin_range(marker: bytes)` returns an id for `end_range`, or -1 once nothing more will be recorded.
void* make_builtin(std::string_view name);

}  // namespace kprof::record
