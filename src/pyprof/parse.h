#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "trace/trace.h"

namespace kprof::pyprof {

/// Writes PyProf's `.dict`: one Python literal for each kernel, with the markers around its launch. `trace`
/// comes from `read_marker_texts`. PyProf leaves out copies and memsets.
void write_dict(Trace trace, bool with_copies, std::ostream& out);

/// PyProf's: "void at::native::reduce_kernel<512>(int)" is "reduce_kernel".
std::string short_name(std::string_view kernel);

}  // namespace kprof::pyprof
