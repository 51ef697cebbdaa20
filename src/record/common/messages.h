#pragma once

#include <string>
#include <string_view>

namespace kprof::record {

/// Writes one line to standard error, without touching the program's stdio buffers or raising SIGPIPE.
void tell(std::string_view message);
void warn(std::string_view message);

/// Has this process warned yet?
bool has_warned();

/// The system's words for an `errno`.
std::string system_message(int error);

}  // namespace kprof::record
