#pragma once

#include <string>

namespace kprof::usage {

/// `kprof __rows` prints src/python/kprof/rows.py.
inline constexpr const char* python_rows_request = "__rows";

std::string python_rows();

}  // namespace kprof::usage
