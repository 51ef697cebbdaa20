#pragma once

#include <string>
#include <string_view>

namespace kprof::usage {

/// The last section of the help for a command such as "kprof pyprof parse".
std::string examples_of(std::string_view command);

}  // namespace kprof::usage
