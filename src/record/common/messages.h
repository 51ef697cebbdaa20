#pragma once

#include <string_view>

namespace kprof::record {

/// Writes one line to standard error, without touching the program's stdio buffers or raising SIGPIPE.
void tell(std::string_view message);
void warn(std::string_view message);

/// Has this process warned yet?
bool has_warned();

}  // namespace kprof::record
