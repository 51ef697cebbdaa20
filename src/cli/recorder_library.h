#pragma once

#include <filesystem>

namespace kprof {

/// The libkprof.so that belongs to this program: beside it in a build, or in the library folder when
/// installed. Throws FileError.
std::filesystem::path recorder_library();

}  // namespace kprof
