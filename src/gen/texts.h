#pragma once

#include <string_view>

namespace kprof::gen {

/// A file of this folder that was built into the program, such as "ops/matmul.op". CMakeLists.txt lists them.
std::string_view embedded_text(std::string_view path);

}  // namespace kprof::gen
