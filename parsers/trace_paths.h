#pragma once

#include <span>
#include <string>

#include "trace/trace.h"

namespace kprof {

/// Shortens the absolute paths in a trace's source lines, names and warnings, so that no output has them.
/// Source files are also told from `other_files`.
void shorten_paths(Trace& trace, std::span<const std::string> other_files = {});

}  // namespace kprof
