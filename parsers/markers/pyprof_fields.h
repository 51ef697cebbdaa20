#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kprof {

/// The text under `key` in a PyProf marker, found without parsing the rest. Empty if there is none.
std::string_view pyprof_field(std::string_view marker, std::string_view key);

/// The "file:line" frames of a `traceMarker`, outermost first.
std::vector<std::string> stack_frames(std::string_view marker);

}  // namespace kprof
